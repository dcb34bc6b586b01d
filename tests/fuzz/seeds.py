"""Writes each fuzzer's first inputs into DIRECTORY/NAME.

python -m tests.fuzz.seeds DIRECTORY
"""

import io
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from tests.onnx.conformance import CASES
from tests.onnx.support import parse

TESTS = Path(__file__).parents[1]
LARGEST_MODEL = 4096

# Overflows that need several extreme numbers at once, which mutation seldom brings together.
EXTREME_MODELS = [
    "(float[1,1,2,2,2] x) => (y) { y = MaxPool<kernel_shape=[M,M,M], pads=[M,M,M,0,0,0]>(x) }",
    """(float[1,8,2,2,2] x, float[8,8,2,2,2] w) => (y) {
        y = ConvTranspose<strides=[M,M,M], pads=[M,M,M,0,0,0]>(x, w) }""",
    """(float[0,1,1,1] x, float[1,1,100000,1] w) => (y) {
        y = ConvTranspose<strides=[1048576,1], dilations=[M,1]>(x, w) }""",
]
NESTED_FUNCTIONS = """(float[3] x) => (y, z) { y, z = com.example.F<slope=0.5>(x) }
    <domain: "com.example", opset_import: ["": 21, "com.example": 1]>
    F <slope: float = 3.0> (a) => (b, a) { b = com.example.G<leak: float = @slope>(a) }
    <domain: "com.example", opset_import: ["": 21]>
    G <leak> (a, top) => (b) { t = LeakyRelu<alpha: float = @leak>(a) b = Clip(t, "", top) }"""


def with_constant_operands(case: Path) -> onnx.ModelProto:
    """Shapes, axes and scales become part of the file, where they can be changed."""
    model = onnx.load(case / "model.onnx")
    for index, declared in enumerate(model.graph.input):
        data = (case / "test_data_set_0" / f"input_{index}.pb").read_bytes()
        if len(data) < 100 and declared.type.HasField("tensor_type"):
            tensor = onnx.TensorProto.FromString(data)
            if index or tensor.data_type == onnx.TensorProto.INT64:
                tensor.name = declared.name
                model.graph.initializer.append(tensor)
    return model


def onnx_files() -> Iterator[bytes]:
    for text in EXTREME_MODELS:
        yield parse(re.sub(r"\bM\b", str(2**31 - 1), text)).SerializeToString()
    yield parse(NESTED_FUNCTIONS).SerializeToString()
    for case in sorted(CASES.iterdir()):
        if (case / "model.onnx").stat().st_size <= LARGEST_MODEL:
            yield with_constant_operands(case).SerializeToString()
    for kind in ("float32", "float16", "float64", "int8", "int64", "bool"):
        array = np.ones((2, 3), kind)
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        yield onnx.helper.make_tensor("typed", element, array.shape, array).SerializeToString()
        tensor = onnx.numpy_helper.from_array(array)
        yield tensor.SerializeToString()
        onnx.external_data_helper.set_external_data(tensor, "weights", 8, array.nbytes)
        yield tensor.SerializeToString()


def npy_files() -> Iterator[bytes]:
    for kind in ("<f2", "<f4", ">f8", "i1", "u1", ">i2", "<i4", "<i8", "<u8", "?"):
        for version, shape in (((1, 0), (2, 3)), ((2, 0), ()), ((3, 0), (2, 0, 1))):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, kind, order="F"), version)
            yield file.getvalue()


def graph_recipes() -> Iterator[bytes]:
    stream = random.Random(1)
    for _ in range(400):
        yield stream.randbytes(4 * stream.randint(1, 4))
    for part in range(200):  # each kind of late edit, several times
        yield stream.randbytes(4) + bytes([255, stream.randrange(256), part, stream.randrange(256)])


def main(directory: Path) -> None:
    seeds = {
        "onnx": onnx_files(),
        "npy": npy_files(),
        "graph": graph_recipes(),
        "cache": (bytes(length) for length in range(80)),  # one of them is no damage at all
        "tuning": iter([(TESTS / "tuning" / "version-1.txt").read_bytes()]),
    }
    for name, files in seeds.items():
        (directory / name).mkdir(parents=True, exist_ok=True)
        for index, contents in enumerate(files):
            (directory / name / str(index)).write_bytes(contents)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
