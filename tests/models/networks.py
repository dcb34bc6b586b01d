"""Builds each model of the zoo as a PyTorch module, with pretrained or drawn weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .blocks import bottlenecks, encoder_layers
from .detector import Detector
from .diffusion import DiffusionUNet, DiT, vae_decoder
from .unet import UNet
from .upscaler import upscaler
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


def from_transformers(class_name: str, repository: str | None, **configuration: Any) -> Any:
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


def drawn(class_name: str, *keywords: str, **configuration: Any) -> Builder:
    """A transformers model in its default configuration, but for what is given."""
    return lambda _: Unwrapped(from_transformers(class_name, None, **configuration), keywords)


def causal_attention(
    _layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, **options: Any
) -> tuple[Tensor, None]:
    """In place of transformers' own, whose explicit mask keeps PyTorch from flash attention."""
    from transformers.integrations.sdpa_attention import repeat_kv

    groups = int(query.shape[1] // key.shape[1])
    # Only the kernels for halves take grouped heads, and the legacy exporter does not.
    grouped = groups > 1 and query.dtype == torch.float16
    if not grouped:
        key, value = repeat_kv(key, groups), repeat_kv(value, groups)
    mixed = nn.functional.scaled_dot_product_attention(
        query, key, value, is_causal=True, scale=options["scaling"], enable_gqa=grouped
    )
    return mixed.transpose(1, 2), None


def causal(class_name: str, **configuration: Any) -> Builder:
    """A decoder that reads a prompt, with no padding and no KV cache."""

    def builder(_repository: str | None) -> nn.Module:
        from transformers import AttentionInterface

        AttentionInterface.register("causal", causal_attention)
        fixed = {"attn_implementation": "causal", "use_cache": False}
        return drawn(class_name, "input_ids", **fixed, **configuration)(None)

    return builder


def conformer(_repository: str | None) -> nn.Module:
    """Six layers of FastConformer-Large."""
    sizes = {"hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 6}
    inner = from_transformers("ParakeetEncoder", None, **sizes)
    for layer in inner.subsampling.modules():
        if isinstance(layer, nn.Conv2d):  # as first drawn, they let little of the input through
            nn.init.kaiming_normal_(layer.weight)
    return Unwrapped(inner, ("input_features",))


def wav2vec2(_repository: str | None) -> nn.Module:
    inner = from_transformers("Wav2Vec2ForCTC", None)
    # Its weight norm serves training, and would be computed again in every run.
    positions = inner.wav2vec2.encoder.pos_conv_embed.conv
    nn.utils.parametrize.remove_parametrizations(positions, "weight")
    return Unwrapped(inner, ("input_values",))


class DetectionHeads(nn.Module):
    """One of torchvision's detectors, without its resizing and its choice of boxes."""

    def __init__(self, name: str) -> None:
        import torchvision

        super().__init__()
        whole = torchvision.models.get_model(name, weights_backbone=None)
        self.backbone, self.head = whole.backbone, whole.head

    def forward(self, image: Tensor) -> Any:
        return tuple(self.head(list(self.backbone(image).values())).values())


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
    "resnext50": partial(from_torchvision, "resnext50_32x4d"),
    "regnet-y": partial(from_torchvision, "regnet_y_800mf"),
    "swin-tiny": partial(from_torchvision, "swin_t"),
    "segformer": drawn("SegformerForSemanticSegmentation", "pixel_values", num_labels=150),
    "ssdlite": lambda _: DetectionHeads("ssdlite320_mobilenet_v3_large"),
    "edsr": lambda _: upscaler(),
    "s3d": partial(from_torchvision, "s3d"),
    "wav2vec2": wav2vec2,
    "conformer": conformer,
    # Two of Llama 3.2 1B's sixteen layers, and a smaller vocabulary.
    "llama": causal(
        "LlamaModel",
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=2,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=20000,
    ),
    "distilgpt2": causal("GPT2Model", n_layer=6),
    "t5": drawn("T5Model", "input_ids", "decoder_input_ids", use_cache=False),
    "vae-decoder": lambda _: vae_decoder(),
    "diffusion-unet": lambda _: DiffusionUNet(),
    "dit": lambda _: DiT(),
}


def build(model: Model, pretrained: bool) -> nn.Module:
    """The network, ready for inference. Drawn weights are the same in every process."""
    torch.manual_seed(0)
    network = BUILDERS[model.name](model.weights if pretrained else None)
    if not pretrained:
        calibration = model.feed({"batch": 4}, seed=100)
        draw_weights(network, [torch.from_numpy(each) for each in calibration.values()])
    return network.eval()


def convert(network: nn.Module, device: str, element: torch.dtype) -> nn.Module:
    """As `to`, but the frequencies of positions stay in fp32, as transformers loads them."""
    kept = [(each, each.inv_freq) for each in network.modules() if hasattr(each, "inv_freq")]
    network.to(device, element)
    for module, frequencies in kept:
        module.inv_freq = frequencies.to(device)
    return network


def output_list(result: Tensor | tuple[Tensor, ...]) -> list[Tensor]:
    return [result] if isinstance(result, Tensor) else list(result)
