"""Builds each model of the zoo as a PyTorch module, with pretrained or drawn weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .blocks import bottlenecks, encoder_layers
from .detector import Detector
from .unet import UNet
from .weights import draw_weights
from .zoo import Model

# A builder takes a Hugging Face repository, or None for the bare architecture. Each imports its
# own library, since these take seconds to load and a process exports only one model.
Builder = Callable[[str | None], nn.Module]


class Unwrapped(nn.Module):
    """A transformers model that takes its inputs in order and returns one plain tensor."""

    def __init__(self, inner: nn.Module, keywords: tuple[str, ...]) -> None:
        super().__init__()
        self.inner = inner
        self.keywords = keywords

    def forward(
        self, values: Tensor, mask: Tensor | None = None, segments: Tensor | None = None
    ) -> Any:
        return self.inner(**dict(zip(self.keywords, (values, mask, segments), strict=False)))[0]


def from_torchvision(name: str, _repository: str | None) -> nn.Module:
    import torchvision

    network: nn.Module = torchvision.models.get_model(name)
    return network


def timm_resnet(repository: str | None) -> nn.Module:
    if repository is None:
        return from_torchvision("resnet50", None)  # the same architecture
    import timm

    network: nn.Module = timm.create_model(f"hf_hub:{repository}", pretrained=True)
    return network


def from_transformers(class_name: str, repository: str | None, **configuration: int) -> Any:
    import transformers

    kind = getattr(transformers, class_name)
    if repository is None:
        return kind(kind.config_class(**configuration))
    return kind.from_pretrained(repository)


def bert(repository: str | None, **configuration: int) -> nn.Module:
    inner = from_transformers("BertModel", repository, **configuration)
    inner.pooler = None
    return Unwrapped(inner, ("input_ids", "attention_mask", "token_type_ids"))


def minilm(repository: str | None) -> nn.Module:
    # The published ONNX file is a conversion of these weights.
    source = repository and "sentence-transformers/all-MiniLM-L6-v2"
    return bert(source, hidden_size=384, num_hidden_layers=6, intermediate_size=1536)


def vit(repository: str | None) -> nn.Module:
    inner = from_transformers("ViTForImageClassification", repository, num_labels=1000)
    return Unwrapped(inner, ("pixel_values",))


def whisper_encoder(repository: str | None) -> nn.Module:
    # Whisper's default configuration is the tiny one.
    return Unwrapped(from_transformers("WhisperModel", repository).encoder, ("input_features",))


BUILDERS: dict[str, Builder] = {
    "resnet50-timm": timm_resnet,
    "resnet50-int8": timm_resnet,
    "resnet50": partial(from_torchvision, "resnet50"),
    "resnet50-any-size": partial(from_torchvision, "resnet50"),
    "mobilenet-v2": partial(from_torchvision, "mobilenet_v2"),
    "resnet50-qdq": partial(from_torchvision, "resnet50"),
    "mobilenet-v2-qdq": partial(from_torchvision, "mobilenet_v2"),
    "mobilenet-v3": partial(from_torchvision, "mobilenet_v3_large"),
    "efficientnet-b0": partial(from_torchvision, "efficientnet_b0"),
    "convnext-tiny": partial(from_torchvision, "convnext_tiny"),
    "densenet121": partial(from_torchvision, "densenet121"),
    "shufflenet-v2": partial(from_torchvision, "shufflenet_v2_x1_0"),
    "r3d18": partial(from_torchvision, "r3d_18"),
    "vit-torchvision": partial(from_torchvision, "vit_b_16"),
    "vit": vit,
    "bert": bert,
    "bert-unmasked": bert,
    "minilm": minilm,
    "whisper-encoder": whisper_encoder,
    "detector": lambda _: Detector(),
    "unet": lambda _: UNet(),
    "bottlenecks": lambda _: bottlenecks(),
    "encoder-layers": lambda _: encoder_layers(),
}


def build(model: Model, pretrained: bool) -> nn.Module:
    """The network, ready for inference. Drawn weights are the same in every process."""
    torch.manual_seed(0)
    network = BUILDERS[model.name](model.weights if pretrained else None)
    if not pretrained:
        calibration = model.feed({"batch": 4}, seed=100)
        draw_weights(network, [torch.from_numpy(each) for each in calibration.values()])
    return network.eval()


def output_list(result: Tensor | tuple[Tensor, ...]) -> list[Tensor]:
    return [result] if isinstance(result, Tensor) else list(result)
