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
    legacy_only: bool = False  # is exported only as the benchmark does it
    most_kernels: int | None = None

    def feed(self, sizes: Sizes, seed: int = 0) -> dict[str, Array]:
        """Draws every input. An axis that `sizes` leaves out has its usual extent."""
        extents = {**self.sizes, **sizes}
        return {each.name: each.draw(extents, seed) for each in self.inputs}


def encoder_kernels(layers: int) -> int:
    return 7 * layers + 10


def convolutional(name: str, side: int = 224) -> Model:
    return Model(name, (PICTURE,), {"height": side, "width": side})


def of_noise(name: str, *extents: int) -> Model:
    return Model(name, (Input("input", ("batch", *extents), inputs.noise),))


def of_any_size(name: str, side: int, *operands: Input) -> Model:
    return Model(name, operands, {"height": side, "width": side}, ANY_SIZE)


def of_any_length(name: str, length: int, *operands: Input) -> Model:
    return Model(name, operands, {"length": length}, ("batch", "length"))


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
PICTURE = Input("input", ("batch", 3, "height", "width"), inputs.noise)
LATENT = Input("latent", ("batch", 4, "height", "width"), inputs.noise)
STEP = Input("step", ("batch",), inputs.below_a_thousand)

# Where an axis is open its usual extent is small, so that the export is quick. A row sets its own.
BENCHMARK_ONLY = (
    of_noise("bottlenecks", 256, 56, 56),
    of_noise("encoder-layers", 256, 768),
    convolutional("resnext50"),
    convolutional("regnet-y"),
    convolutional("swin-tiny"),
    convolutional("segformer", 512),
    convolutional("ssdlite", 320),
    of_any_size("edsr", 48, PICTURE),
    of_noise("s3d", 3, 16, 224, 224),
    of_any_length("wav2vec2", 16000, Input("input", ("batch", "length"), inputs.waveform)),
    of_noise("conformer", 1000, 80),
    of_any_length("llama", 64, TOKENS[0]),
    of_any_length("distilgpt2", 64, TOKENS[0]),
    of_any_length("t5", 64, TOKENS[0], Input("decoder_input_ids", ("batch", 64), inputs.token_ids)),
    of_any_size("vae-decoder", 8, LATENT),
    of_any_size(
        "diffusion-unet", 16, LATENT, STEP, Input("text", ("batch", 77, 768), inputs.noise)
    ),
    Model("dit", (LATENT, STEP, replace(STEP, name="label")), {"height": 32, "width": 32}),
)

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
        of_noise("detector", 3, 640, 640),
        replace(convolutional("unet", 128), dynamic=ANY_SIZE),
        of_noise("r3d18", 3, 16, 112, 112),
        Model("resnet50-int8", PHOTOGRAPH, weights=TIMM_RESNET, quantised=True),
        # The benchmark's own. Each of its transformers exports attention in another form.
        replace(convolutional("resnet50-any-size"), dynamic=ANY_SIZE, most_kernels=60),
        replace(convolutional("vit-torchvision"), most_kernels=encoder_kernels(12)),
        replace(convolutional("resnet50-qdq"), quantised=True),
        replace(convolutional("mobilenet-v2-qdq"), quantised=True),
        replace(BERT, name="bert-unmasked", inputs=TOKENS[:1], weights=None),
        *(replace(model, legacy_only=True) for model in BENCHMARK_ONLY),
    )
}
