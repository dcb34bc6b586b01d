"""What is timed: the main models, other architectures, blocks, int8 and single kernels."""

from dataclasses import dataclass

from tests.models.cases import Cache, Case, Export
from tests.models.zoo import MODELS, Sizes

from .kernels import TYPES, Kernel, kernels


@dataclass(frozen=True)
class ModelRow:
    name: str
    export: Export
    sizes: Sizes

    def case(self, cache: Cache) -> Case:
        return cache.case(self.export, self.sizes)


@dataclass(frozen=True)
class KernelRow:
    name: str
    kernel: Kernel

    def case(self, cache: Cache) -> Case:
        return self.kernel.case(cache.directory.resolve() / self.name)


Row = ModelRow | KernelRow


def model_row(title: str, model: str, batch: int, **sizes: int) -> ModelRow:
    export = Export(MODELS[model], "legacy", pretrained=False)
    return ModelRow(f"{title}@{batch}", export, {"batch": batch, **sizes})


MAIN_MODELS = {
    "resnet50": "resnet50",
    "mobilenet-v2": "mobilenet-v2",
    "vit": "vit-torchvision",
    "bert": "bert-unmasked",
}
MAIN = [
    model_row(f"main/{title}", model, batch)
    for title, model in MAIN_MODELS.items()
    for batch in (1, 32)
]
SMALL = [
    model_row(f"other/{model}", model, 1)
    for model in ("convnext-tiny", "efficientnet-b0", "whisper-encoder", "minilm")
]
OTHER = [
    *SMALL,
    model_row("other/resnet50-320x256", "resnet50-any-size", 7, height=320, width=256),
    model_row("other/resnext50", "resnext50", 8),
    model_row("other/shufflenet-v2", "shufflenet-v2", 64),
    model_row("other/swin-tiny", "swin-tiny", 8),
    model_row("other/detector", "detector", 1),
    model_row("other/unet", "unet", 1, height=512, width=512),
    model_row("other/r3d18", "r3d18", 4),
    model_row("other/wav2vec2", "wav2vec2", 1, length=160000),
    model_row("other/llama", "llama", 1, length=1024),
    model_row("other/t5", "t5", 8, length=256),
    model_row("other/diffusion-unet", "diffusion-unet", 2, height=64, width=64),
    model_row("other/vae-decoder", "vae-decoder", 1, height=64, width=64),
]
# Chosen before any was timed. They stand for a user's model only while nothing is fitted to them,
# and no kernel or heuristic is chosen by their times or their plans.
UNSEEN = [
    model_row("unseen/regnet-y", "regnet-y", 32),
    model_row("unseen/segformer", "segformer", 1),
    model_row("unseen/ssdlite", "ssdlite", 8),
    model_row("unseen/edsr", "edsr", 1, height=180, width=320),
    model_row("unseen/s3d", "s3d", 2),
    model_row("unseen/conformer", "conformer", 8),
    model_row("unseen/distilgpt2", "distilgpt2", 4, length=512),
    model_row("unseen/dit", "dit", 16),
]
PORTABLE = [
    model_row("portable/bottlenecks", "bottlenecks", 1),
    model_row("portable/bottlenecks", "bottlenecks", 8),
    model_row("portable/encoder-layers", "encoder-layers", 2),
]
INT8 = [
    model_row(f"int8/{model}", f"{model}-qdq", batch)
    for model in ("resnet50", "mobilenet-v2")
    for batch in (1, 32)
]
KERNELS = [
    KernelRow(f"kernel/{name}-{precision}", kernel)
    for precision in TYPES
    for name, kernel in kernels(precision).items()
]
MODEL_ROWS = MAIN + OTHER + UNSEEN + PORTABLE + INT8
ROWS: dict[str, Row] = {row.name: row for group in (MODEL_ROWS, KERNELS) for row in group}
