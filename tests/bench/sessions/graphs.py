"""Models that are large in one way only."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def model_of(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_products(path: Path, count: int, width: int, external: bool, seed: int = 0) -> Path:
    """x, of any number of rows, times `count` square matrices in turn."""
    block = np.random.default_rng(seed).standard_normal(width * width + count, np.float32)
    block *= width**-0.5
    names = ["x", *(f"y{n}" for n in range(count))]
    nodes = [helper.make_node("MatMul", [names[n], f"w{n}"], [names[n + 1]]) for n in range(count)]
    weights = [
        numpy_helper.from_array(block[n : n + width * width].reshape(width, width), f"w{n}")
        for n in range(count)
    ]
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])
        for name in (names[0], names[-1])
    )
    model = model_of(helper.make_graph(nodes, "products", [x], [y], weights))
    onnx.save(model, path, save_as_external_data=external, location=f"{path.name}_data")
    return path


def alternation(count: int, defaults: bool = False) -> bytes:
    """`count` fused nodes, parted by an operator that the provider leaves to the CPU.

    With `defaults`, the weights are also listed as inputs.
    """
    info = helper.make_tensor_value_info
    names = ["x", *(f"y{n}" for n in range(count))]
    nodes, weights = [], []
    for n in range(count):
        matrix = np.array([[1, n / count], [-0.5, 0]], np.float32) / 4
        weights.append(numpy_helper.from_array(matrix, f"w{n}"))
        nodes.append(helper.make_node("Add", [names[n], f"w{n}"], [f"sum{n}"]))
        nodes.append(helper.make_node("Det", [f"sum{n}"], [names[n + 1]]))
    inputs = [info("x", TensorProto.FLOAT, [])]
    inputs += [info(each.name, TensorProto.FLOAT, [2, 2]) for each in weights if defaults]
    outputs = [info(names[-1], TensorProto.FLOAT, [])]
    graph = helper.make_graph(nodes, "alternation", inputs, outputs, weights)
    return bytes(model_of(graph).SerializeToString())
