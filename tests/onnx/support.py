"""Small models written in ONNX's text form, and their results on clfuse and on ONNX Runtime."""

import json
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import ModelProto, numpy_helper

Array = NDArray[Any]
Feeds = dict[str, Array]

onnxruntime.set_default_logger_severity(4)


def parse(text: str, opset: int = 21, **constants: Any) -> ModelProto:
    """`text` is "(inputs) => (outputs) { nodes }", and the constants become initializers."""
    domains = f'"": {opset}, "com.example": 1, "com.microsoft": 1'
    header = f"<ir_version: 10, opset_import: [{domains}]>"
    model = onnx.parser.parse_model(f"{header} graph {text}")
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(as_array(value), name))
    return model


def as_array(value: Any) -> Array:
    """Python's floats become float32."""
    array = np.asarray(value)
    is_plain = not isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if is_plain and array.dtype == np.float64 else array


def draw(*shape: int, dtype: Any = np.float32, seed: int = 0) -> Array:
    """Values of both signs, as far as the type has them."""
    random = np.random.default_rng([seed, *shape])
    if dtype == np.bool_:
        return np.asarray(random.random(shape) < 0.6)
    if np.issubdtype(dtype, np.integer):
        return np.asarray(random.integers(-9, 10, shape)).astype(dtype)
    return np.asarray(random.standard_normal(shape)).astype(dtype)


def single_node(
    operator: str, inputs: Sequence[Any], opset: int = 21, outputs: int = 1, **attributes: Any
) -> tuple[ModelProto, Feeds]:
    """Gives a model and its feeds. Arrays are inputs, lists and numbers constants, None absent.

    The operator's name may start with its domain.
    """
    domain, _, operator = operator.rpartition(".")
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    feeds = {n: value for n, value in zip(names, inputs, strict=True) if type(value) is np.ndarray}
    results = [f"y{i}" for i in range(outputs)]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(operator, names, results, domain=domain, **attributes)],
        "graph",
        [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
            )
            for name, value in feeds.items()
        ],
        [onnx.helper.make_empty_tensor_value_info(name) for name in results],
        [
            numpy_helper.from_array(as_array(value), name)
            for name, value in zip(names, inputs, strict=True)
            if name and name not in feeds
        ],
    )
    opsets = [onnx.helper.make_opsetid(*each) for each in ({domain: 1} | {"": opset}).items()]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def open_reference(model: ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def expected_outputs(model: ModelProto, feeds: Feeds) -> list[Array]:
    return list(open_reference(model).run(None, feeds))


def assert_same(actual: list[Array], expected: list[Array]) -> None:
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind == "f":
            tolerance = 4e-3 if theirs.dtype == np.float16 else 2e-5
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs)


class Importer:
    """Runs models through clfuse-host on CpuRef, so that a difference is the importer's."""

    def __init__(
        self, host: Callable[..., subprocess.CompletedProcess[str]], build: Path, directory: Path
    ) -> None:
        self.host = host
        self.describe = build / "tests" / "onnx" / "describe"
        self.directory = directory

    def save(self, model: ModelProto) -> Path:
        path = self.directory / "model.onnx"
        path.write_bytes(model.SerializeToString())
        return path

    def start(
        self, path: Path, feeds: Feeds, *options: Any, backend: str = "CpuRef", **keywords: Any
    ) -> subprocess.CompletedProcess[str]:
        inputs = []
        for index, (name, value) in enumerate(feeds.items()):
            np.save(self.directory / f"input_{index}.npy", value)
            inputs.append(f"--input={name}={self.directory}/input_{index}.npy")
        return self.host("run", path, f"--backend={backend}", *inputs, *options, **keywords)

    def run(self, path: Path, feeds: Feeds, *options: Any, **keywords: Any) -> list[Array]:
        self.start(path, feeds, "--output-dir", self.directory / "out", *options, **keywords)
        count = len(list(self.directory.glob("out/output_*.npy")))
        return [np.load(self.directory / "out" / f"output_{i}.npy") for i in range(count)]

    def input_files(self, runs: Sequence[Feeds]) -> list[str]:
        """The arguments for several runs."""
        arguments = []
        for run, feeds in enumerate(runs):
            for index, (name, value) in enumerate(feeds.items()):
                np.save(self.directory / f"input_{run}_{index}.npy", value)
                arguments.append(f"--input={name}={self.directory}/input_{run}_{index}.npy")
        return arguments

    def series(
        self, model: ModelProto, runs: Sequence[Feeds], *options: Any
    ) -> list[tuple[bool, list[Array]]]:
        """For each run of one loaded model: whether it needed a plan, and its outputs."""
        out = self.directory / "out"
        files = self.input_files(runs)
        result = self.start(self.save(model), {}, *files, "--output-dir", out, "--json", *options)
        outputs = range(len(model.graph.output))
        return [
            (run["new_plan"], [np.load(out / f"run_{n}" / f"output_{i}.npy") for i in outputs])
            for n, run in enumerate(json.loads(result.stdout)["runs"])
        ]

    def compare(self, model: ModelProto, feeds: Feeds) -> None:
        assert_same(self.run(self.save(model), feeds), expected_outputs(model, feeds))

    def failure(self, path: Path, feeds: Feeds) -> str:
        return self.start(path, feeds, status=1).stderr

    def graphs(self, model: ModelProto, *shapes: str) -> list[list[str]]:
        """The lines of the graph that a backend of ABI 1.0 gets for each of the shapes in turn."""
        text = subprocess.check_output([self.describe, self.save(model), *shapes], text=True)
        return [graph.splitlines() for graph in text.strip().split("\n\n")]
