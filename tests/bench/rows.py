"""What is timed: the main models, others that the cost model has not seen, int8, single kernels."""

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
OTHER = [
    *(
        model_row(f"other/{model}", model, 1)
        for model in ("convnext-tiny", "efficientnet-b0", "whisper-encoder", "minilm")
    ),
    model_row("other/resnet50-320x256", "resnet50-any-size", 7, height=320, width=256),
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
MODEL_ROWS = MAIN + OTHER + PORTABLE + INT8
ROWS: dict[str, Row] = {row.name: row for group in (MODEL_ROWS, KERNELS) for row in group}
