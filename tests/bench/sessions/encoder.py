"""A BERT-style sentence encoder with drawn weights, in the plain operators of an export."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from tests.bench.decoder import TYPES, WEIGHTS_FILE, Decoder, Writer

from .graphs import model_of
from .rig import Feed

LONGEST = 512
ENCODERS = {
    "bert-base": Decoder(12, 768, 12, 12, 64, 3072, 30522),
    "minilm": Decoder(6, 384, 12, 12, 32, 1536, 30522),
    "tiny": Decoder(1, 32, 2, 2, 16, 64, 100),
}


class EncoderWriter(Writer):
    def number(self, value: float) -> str:
        return self.constant(value, np.float32)

    def biased(self, x: str, name: str, depth: int, columns: int) -> str:
        bias = self.weight(f"{self.scope}/{name}.bias", (columns,), 0.1)
        return self.node("Add", bias, self.linear(x, name, depth, columns))

    def layer_norm(self, x: str, name: str) -> str:
        gain = self.weight(f"{self.scope}/{name}.weight", (self.sizes.width,), 0.1, mean=1)
        bias = self.weight(f"{self.scope}/{name}.bias", (self.sizes.width,), 0.1)
        return self.node("LayerNormalization", x, gain, bias, epsilon=1e-12)

    def self_attention(self, x: str, mask: str) -> str:
        width, head_width = self.sizes.width, self.sizes.head_width
        batch, length = self.extent(x, 0), self.extent(x, 1)

        def heads(name: str, order: list[int]) -> str:
            split = self.shape(batch, length, self.sizes.heads, head_width)
            flat = self.biased(x, name, width, width)
            return self.node("Transpose", self.node("Reshape", flat, split), perm=order)

        scores = self.node("MatMul", heads("query", [0, 2, 1, 3]), heads("key", [0, 2, 3, 1]))
        scores = self.node("Add", self.node("Div", scores, self.number(head_width**0.5)), mask)
        shares = self.node("Softmax", scores, axis=-1)
        mixed = self.node("MatMul", shares, heads("value", [0, 2, 1, 3]))
        mixed = self.node("Transpose", mixed, perm=[0, 2, 1, 3])
        mixed = self.node("Reshape", mixed, self.shape(batch, length, width))
        return self.biased(mixed, "attention_output", width, width)

    def perceptron(self, x: str) -> str:
        x = self.biased(x, "intermediate", self.sizes.width, self.sizes.hidden)
        curve = self.node("Erf", self.node("Div", x, self.number(2**0.5)))
        x = self.node("Mul", x, self.node("Add", curve, self.number(1)))
        x = self.node("Mul", x, self.number(0.5))
        return self.biased(x, "output", self.sizes.hidden, self.sizes.width)

    def network(self) -> None:
        sizes = self.sizes
        words = self.weight("words", (sizes.vocabulary, sizes.width), 1)
        places = self.weight("places", (LONGEST, sizes.width), 1)
        length = self.unsqueeze(self.extent("input_ids", 1), 0)
        places = self.node("Slice", places, self.constant([0]), length)
        x = self.layer_norm(self.node("Add", self.node("Gather", words, "input_ids"), places), "in")
        seen = self.node("Cast", self.unsqueeze("attention_mask", 1, 2), to=TensorProto.FLOAT)
        lowest = self.number(float(np.finfo(np.float32).min))
        mask = self.node("Mul", self.node("Sub", self.number(1), seen), lowest)
        for layer in range(sizes.layers):
            self.scope = f"/layer.{layer}"
            x = self.layer_norm(self.node("Add", self.self_attention(x, mask), x), "middle")
            x = self.layer_norm(self.node("Add", self.perceptron(x), x), "end")
        # A small output, so that its copy does not hide the kernels' time.
        self.node("ReduceMean", x, axes=[1], keepdims=0, output="embedding")


def write_encoder(directory: Path, sizes: Decoder) -> Path:
    with (directory / WEIGHTS_FILE).open("wb") as weights:
        writer = EncoderWriter(sizes, TYPES["fp32"], weights, seed=0)
        writer.network()
    info = helper.make_tensor_value_info
    names = "input_ids", "attention_mask"
    inputs = [info(name, TensorProto.INT64, ("batch", "length")) for name in names]
    output = info("embedding", TensorProto.FLOAT, ("batch", sizes.width))
    graph = helper.make_graph(writer.nodes, "encoder", inputs, [output], writer.initializers)
    path = directory / "model.onnx"
    path.write_bytes(model_of(graph).SerializeToString())
    return path


def draw_sentences(sizes: Decoder, batch: int, length: int) -> Feed:
    """All but the first are padded."""
    generator = np.random.default_rng([batch, length])
    lengths = np.array([length, *generator.integers(1, length + 1, batch - 1)])
    return {
        "input_ids": generator.integers(sizes.vocabulary, size=(batch, length)),
        "attention_mask": (np.arange(length) < lengths[:, None]).astype(np.int64),
    }
