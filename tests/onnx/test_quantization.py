"""QuantizeLinear and DequantizeLinear in blocks and in 4 and 16 bits, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from ml_dtypes import iinfo, int4, uint4

from tests.onnx.support import assert_same, draw, expected_outputs, parse


def codes(dtype, *shape):
    limits = iinfo(dtype)
    numbers = np.random.default_rng(shape).integers(limits.min, limits.max + 1, shape)
    return np.asarray(numbers).astype(dtype)


def scaling(shape, dtype, axis, block, zeros=True, real=np.float32):
    """Gives a node's attributes and operands, and those as constants. Axis None has one scale."""
    extents = [] if axis is None else [shape[axis]]
    if block:
        extents = list(shape)
        extents[axis] = -(-shape[axis] // block)
    constants = {"s": np.asarray(0.01 + np.abs(draw(*extents)) / 20).astype(real)}
    if zeros:
        constants["z"] = codes(dtype, *extents)
    return f"<axis={axis or 0}, block_size={block}>", ", ".join(constants), constants


def weights_model(nodes, shape, dtype, axis, block, zeros=True, real=np.float32):
    """The nodes read the weights `w`, rows `x` to multiply them with, or indices `i`."""
    attributes, operands, constants = scaling(shape, dtype, axis, block, zeros, real)
    name = "float" if real == np.float32 else "float16"
    text = f"""({name}[3, n] x, int64[4] i) => (y) {{
        w = DequantizeLinear{attributes}(q, {operands}) {nodes} }}"""
    depth = shape["Transpose" in nodes or "transB" in nodes]
    feeds = {"x": draw(3, depth, dtype=real) / real(8), "i": np.int64([2, 0, -1, 2])}
    return parse(text, q=codes(dtype, *shape), **constants), feeds


LAYOUTS = [(None, 0), (0, 0), (1, 0), (0, 32), (1, 32), (0, 64), (0, 128), (0, 16), (-1, 5)]


@pytest.mark.parametrize("dtype", [int4, uint4, np.int8, np.uint8])
def test_constants_in_each_layout(importer, dtype):
    for (axis, block), zeros in itertools.product(LAYOUTS, [False, True]):
        importer.compare(*weights_model("y = Neg(w)", (75, 35), dtype, axis, block, zeros))


@pytest.mark.parametrize("dtype", [int4, uint4, np.int8, np.int16, np.uint16])
@pytest.mark.parametrize(("axis", "block"), [(None, 0), (1, 0), (1, 4), (2, 2)])
def test_there_and_back(importer, dtype, axis, block):
    x = draw(2, 7, 5) * np.float32(iinfo(dtype).max / 20)
    attributes, operands, constants = scaling(x.shape, dtype, axis, block)
    text = f"""(float[2, 7, 5] x) => (y) {{
        q = QuantizeLinear{attributes}(x, {operands})
        y = DequantizeLinear{attributes}(q, {operands}) }}"""
    importer.compare(parse(text, **constants), {"x": x})


@pytest.mark.parametrize("dtype", [int4, np.uint8, np.uint16])
@pytest.mark.parametrize("axis", [None, 1])
def test_onnx_runtimes_own_pair(importer, dtype, axis):
    x = draw(2, 7, 5) * np.float32(iinfo(dtype).max / 20)
    constants = scaling(x.shape, dtype, axis, 0)[2]
    text = """(float[2, 7, 5] x) => (y) {
        q = com.microsoft.QuantizeLinear(x, s, z)
        y = com.microsoft.DequantizeLinear<axis=1>(q, s, z) }"""
    importer.compare(parse(text, **constants), {"x": x})


@pytest.mark.parametrize("dtype", [int4, uint4])
@pytest.mark.parametrize("zeros", [False, True])
def test_onnx_runtimes_gather_from_four_bit_types(importer, dtype, zeros):
    _, operands, constants = scaling((7, 75), dtype, 1, 32, zeros)
    text = f"""(int64[3] i) => (y) {{
        y = com.microsoft.GatherBlockQuantized<block_size=32>(q, i, {operands}) }}"""
    importer.compare(parse(text, q=codes(dtype, 7, 75), **constants), {"i": np.int64([6, -7, 3])})


def test_scales_must_fit_the_blocks(importer):
    model = parse(
        "() => (y) { y = DequantizeLinear<axis=0, block_size=32>(q, s) }",
        q=codes(int4, 96, 4),
        s=draw(4, 3),
    )
    assert "a scale and a zero point for each block of 32" in importer.failure(
        importer.save(model), {}
    )


READERS = {
    "MatMulNBitsQuantizer": ("y = MatMul(x, w)", int4, 0, 32, False, np.float32),
    "genai": ("t = Transpose(w) y = MatMul(x, t)", uint4, 1, 64, True, np.float16),
    "channels": ("y = Gemm<transB=1>(x, w)", int4, 0, 0, True, np.float32),
    "bytes": ("y = MatMul(x, w)", np.int8, 0, 32, False, np.float16),
    "bytes by channel": ("y = MatMul(x, w)", np.int8, 1, 0, False, np.float32),
    "bytes by depth": ("y = MatMul(x, w)", np.int8, 0, 0, True, np.float32),
    "bytes of one scale": ("y = Gemm<transB=1>(x, w)", np.uint8, None, 0, True, np.float32),
    "transposed bytes": ("t = Transpose(w) y = MatMul(x, t)", np.int8, 0, 0, True, np.float16),
    "embedding of bytes": ("y = Gather(w, i)", np.uint8, None, 0, True, np.float32),
    "embedding": ("y = Gather(w, i)", int4, 1, 32, False, np.float16),
}


@pytest.mark.parametrize("reader", READERS)
def test_weights_stay_packed(importer, reader):
    nodes, dtype, *form = READERS[reader]
    model, _ = weights_model(nodes, (512, 512), dtype, *form)
    plan = importer.host.json("plan", importer.save(model), "--shape", "x=3x512")
    assert plan["weight_bytes"] < 512 * 512 * (iinfo(dtype).bits + 3) / 8


def test_bytes_that_meet_bytes_are_left_to_a_product_of_integers(importer):
    nodes = "c = QuantizeLinear(x, unit) d = DequantizeLinear(c, unit) y = MatMul(d, w)"
    model, _ = weights_model(f"unit = Constant<value_float=0.1>() {nodes}", (64, 32), np.int8, 1, 0)
    (lines,) = importer.graphs(model, "3x64,4")
    assert not any("DecodeBlocks" in line for line in lines)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("backend", ["CpuRef", pytest.param("ClFuse", marks=pytest.mark.slow)])
@pytest.mark.parametrize("shape", [(128, 64), (75, 35)])
def test_products_and_gathers(importer, reader, backend, shape):
    nodes, *form = READERS[reader]
    model, feeds = weights_model(nodes, shape, *form)
    actual = importer.run(importer.save(model), feeds, backend=backend)
    assert_same(actual, expected_outputs(model, feeds))
