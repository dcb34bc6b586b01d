"""Networks of the real ones' sizes, to be planned but never run. Their weights are one number."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.bench.decoder import DECODERS
from tests.bench.genai_decoder import write_genai_decoder


class Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def weight(self, *shape: int, dtype: Any = np.float32) -> str:
        return self.constant(np.full(shape, 1 + len(self.constants) % 100, dtype))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def convolve(self, x: str, given: int, made: int, side: int, step: int, groups: int = 1) -> str:
        weights = self.weight(made, given // groups, side, side), self.weight(made)
        window = {"pads": [side // 2] * 4, "strides": [step] * 2}
        return self.node("Conv", x, *weights, group=groups, **window)

    def linear(self, x: str, given: int, made: int) -> str:
        return self.node("Add", self.node("MatMul", x, self.weight(given, made)), self.weight(made))

    def classify(self, x: str, channels: int) -> None:
        self.linear(self.node("Flatten", self.node("GlobalAveragePool", x)), channels, 1000)

    def save(self, directory: Path, *shape: int) -> Path:
        given = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
        made = helper.make_empty_tensor_value_info(self.nodes[-1].output[0])
        graph = helper.make_graph(self.nodes, "network", [given], [made], self.constants)
        path = directory / "model.onnx"
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
        return path


def resnet50(directory: Path) -> Path:
    w = Writer()
    x, given = w.node("Relu", w.convolve("x", 3, 64, 7, 2)), 64
    x = w.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(count):
            step = 2 if block == 0 and width > 64 else 1
            y = w.node("Relu", w.convolve(x, given, width, 1, 1))
            y = w.node("Relu", w.convolve(y, width, width, 3, step))
            shortcut = x if block else w.convolve(x, given, 4 * width, 1, step)
            given = 4 * width
            x = w.node("Relu", w.node("Add", w.convolve(y, width, given, 1, 1), shortcut))
    w.classify(x, given)
    return w.save(directory, 1, 3, 224, 224)


def mobilenet_v2(directory: Path) -> Path:
    w = Writer()
    bounds = w.constant(np.float32(0)), w.constant(np.float32(6))
    x, given = w.node("Clip", w.convolve("x", 3, 32, 3, 2), *bounds), 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for made, count, step in stages:
        for block in range(count):
            wide = given if made == 16 else 6 * given
            y = x if made == 16 else w.node("Clip", w.convolve(x, given, wide, 1, 1), *bounds)
            y = w.node("Clip", w.convolve(y, wide, wide, 3, 1 if block else step, wide), *bounds)
            y = w.convolve(y, wide, made, 1, 1)
            x, given = w.node("Add", x, y) if block else y, made
    w.classify(w.node("Clip", w.convolve(x, given, 1280, 1, 1), *bounds), 1280)
    return w.save(directory, 1, 3, 224, 224)


def bert_layer(directory: Path) -> Path:
    """BERT-base's twelve are alike. This one takes 4 sequences of 128 tokens."""
    w = Writer()
    heads, merged = w.constant([4, 128, 12, 64]), w.constant([4, 128, 768])
    queries, keys, values = (
        w.node("Transpose", w.node("Reshape", w.linear("x", 768, 768), heads), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    scores = w.node("Mul", w.node("MatMul", queries, keys), w.constant(np.float32(0.125)))
    shares = w.node("Softmax", w.node("Add", scores, w.weight(4, 1, 1, 128)))
    mixed = w.node("Transpose", w.node("MatMul", shares, values), perm=[0, 2, 1, 3])
    x = w.node("Add", "x", w.linear(w.node("Reshape", mixed, merged), 768, 768))
    x = w.node("LayerNormalization", x, w.weight(768), w.weight(768))
    x = w.node("Add", x, w.linear(w.node("Gelu", w.linear(x, 768, 3072)), 3072, 768))
    w.node("LayerNormalization", x, w.weight(768), w.weight(768))
    return w.save(directory, 4, 128, 768)


def medley(directory: Path) -> Path:
    """The kinds of kernel that the others lack: products of bytes, a recurrence and a sort."""
    w = Writer()
    codes = w.node("Cast", "x", to=TensorProto.UINT8)
    sums = w.node("MatMulInteger", codes, w.weight(512, 512, dtype=np.int8))
    weights = w.weight(1, 512, 512), w.weight(1, 512, 128)
    states = w.node("LSTM", w.node("Cast", sums, to=TensorProto.FLOAT), *weights, hidden_size=128)
    w.node("TopK", states, w.constant([5]))
    w.nodes[-1].output.append("places")
    return w.save(directory, 256, 4, 512)


def deep_product(directory: Path) -> Path:
    """Its few tiles fill a GPU only if their sums are split many ways."""
    w = Writer()
    w.linear("x", 16384, 256)
    return w.save(directory, 256, 16384)


SIZES = replace(DECODERS["llama-1b"], layers=1, vocabulary=8192)


def decoder(directory: Path) -> Path:
    return write_genai_decoder(directory, SIZES, accuracy_level=4)


def decoder_shapes(tokens: int, past: int) -> list[str]:
    cache = f"1x{SIZES.key_heads}x{past}x{SIZES.head_width}"
    pasts = [f"past_key_values.0.{name}={cache}" for name in ("key", "value")]
    shapes = f"input_ids=1x{tokens}", f"attention_mask=1x{tokens + past}", *pasts
    return [f"--shape={shape}" for shape in shapes]


@dataclass(frozen=True)
class Network:
    write: Callable[[Path], Path]
    arguments: tuple[str, ...] = ()
    has_attention: bool = False


NETWORKS = {
    "resnet50": Network(resnet50),
    "mobilenet_v2": Network(mobilenet_v2),
    "bert": Network(bert_layer, has_attention=True),
    "token": Network(decoder, tuple(decoder_shapes(1, 300)), has_attention=True),
    "prompt": Network(decoder, tuple(decoder_shapes(512, 0)), has_attention=True),
    "deep": Network(deep_product),
    "medley": Network(medley),
}
