"""The models that clfuse must run whole, as plain data; networks.py builds them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from . import inputs
from .inputs import Array, Input

Sizes = Mapping[str, int]


@dataclass(frozen=True)
class Model:
    """A network, what it is fed and what clfuse promises for it."""

    name: str
    inputs: tuple[Input, ...]
    sizes: Sizes = field(default_factory=dict)  # the usual extent of each named axis but the batch
    dynamic: tuple[str, ...] = ("batch",)  # the axes that an export leaves open
    weights: str | None = None  # the Hugging Face repository of its pretrained weights
    published: str | None = None  # an ONNX file in that repository, used in place of an export
    buildable: bool = True  # networks.py has it, so it can be exported
    quantised: bool = False
    most_kernels: int | None = None

    def feed(self, sizes: Sizes, seed: int = 0) -> dict[str, Array]:
        """Draws every input. An axis that `sizes` leaves out has its usual extent."""
        extents = {**self.sizes, **sizes}
        return {each.name: each.draw(extents, seed) for each in self.inputs}


def encoder_kernels(layers: int) -> int:
    return 7 * layers + 10


def convolutional(name: str, side: int = 224) -> Model:
    image = Input("input", ("batch", 3, "height", "width"), inputs.noise)
    return Model(name, (image,), {"height": side, "width": side})


def text_encoder(name: str, layers: int, weights: str) -> Model:
    return Model(
        name,
        TOKENS,
        {"length": 128},
        dynamic=("batch", "length"),
        weights=weights,
        most_kernels=encoder_kernels(layers),
    )


PHOTOGRAPH = (Input("input", ("batch", 3, 224, 224), inputs.photographs),)
TOKENS = (
    Input("input_ids", ("batch", "length"), inputs.token_ids),
    Input("attention_mask", ("batch", "length"), inputs.padding_mask),
    Input("token_type_ids", ("batch", "length"), inputs.segment_ids),
)
ANY_SIZE = ("batch", "height", "width")
TIMM_RESNET = "timm/resnet50.a1_in1k"
BERT = text_encoder("bert", 12, "google-bert/bert-base-uncased")

MODELS = {
    model.name: model
    for model in (
        Model("resnet50-timm", PHOTOGRAPH, weights=TIMM_RESNET, most_kernels=60),
        replace(convolutional("resnet50"), most_kernels=60),
        convolutional("mobilenet-v2"),
        replace(text_encoder("minilm", 6, "Xenova/all-MiniLM-L6-v2"), published="onnx/model.onnx"),
        BERT,
        Model(
            "vit",
            PHOTOGRAPH,
            weights="google/vit-base-patch16-224",
            most_kernels=encoder_kernels(12),
        ),
        convolutional("mobilenet-v3"),
        convolutional("efficientnet-b0"),
        convolutional("convnext-tiny"),
        convolutional("densenet121"),
        convolutional("shufflenet-v2"),
        Model(
            "whisper-encoder",
            (Input("input", ("batch", 80, 3000), inputs.noise),),
            weights="openai/whisper-tiny",
            most_kernels=encoder_kernels(4),
        ),
        # Its attention weights are outputs too, so it takes the unfused path and has no bound.
        Model(
            "whisper-published",
            (Input("input_features", ("batch", 80, 3000), inputs.noise),),
            weights="Xenova/whisper-tiny",
            published="onnx/encoder_model.onnx",
            buildable=False,
        ),
        Model("detector", (Input("input", ("batch", 3, 640, 640), inputs.noise),)),
        replace(convolutional("unet", 128), dynamic=ANY_SIZE),
        Model("r3d18", (Input("input", ("batch", 3, 16, 112, 112), inputs.noise),)),
        Model("resnet50-int8", PHOTOGRAPH, weights=TIMM_RESNET, quantised=True),
        # The benchmark's own. Each of its transformers exports attention in another form.
        replace(convolutional("resnet50-any-size"), dynamic=ANY_SIZE, most_kernels=60),
        replace(convolutional("vit-torchvision"), most_kernels=encoder_kernels(12)),
        replace(convolutional("resnet50-qdq"), quantised=True),
        replace(convolutional("mobilenet-v2-qdq"), quantised=True),
        replace(BERT, name="bert-unmasked", inputs=TOKENS[:1], weights=None),
        Model("bottlenecks", (Input("input", ("batch", 256, 56, 56), inputs.noise),)),
        Model("encoder-layers", (Input("input", ("batch", 256, 768), inputs.noise),)),
    )
}
