"""Operators on quantised bytes, against ONNX Runtime's CPU kernels and against NumPy."""

import numpy as np
import pytest

from tests.onnx.support import assert_same, draw, expected_outputs, parse, single_node


def codes(*shape, dtype=np.uint8, seed=0, bits=8):
    low = -(2 ** (bits - 1)) if dtype == np.int8 else 0
    return np.random.default_rng([seed, *shape]).integers(low, low + 2**bits, shape).astype(dtype)


def weights(*shape, dtype=np.int8):
    """Of seven bits: without VNNI, ONNX Runtime's sums of two products saturate in 16."""
    return codes(*shape, dtype=dtype, bits=7)


def case(operator, *inputs, **attributes):
    name = "-".join([operator.rpartition(".")[2], *attributes])
    return pytest.param(operator, inputs, attributes, id=name)


def microsoft(operator, *inputs, **attributes):
    return case(f"com.microsoft.{operator}", *inputs, **attributes)


U, S, F = np.uint8, np.int8, np.float32
X, W, IMAGE, KERNELS = codes(2, 5, 18), weights(18, 6), codes(1, 4, 6, 7), weights(6, 2, 3, 3)
SCALES, SUMS = F(0.01 + np.arange(6) / 900), np.int32(draw(6) * 900)
IN, SIGNED, OUT = (F(0.031), U(119)), (F(0.017), S(-3)), (F(0.37), U(101))
OTHER = codes(2, 1, 18, seed=1), F(0.043), U(7)

EXACT = [
    case("MatMulInteger", X, W),
    case("MatMulInteger", X, weights(18, 6, dtype=U), U(200), codes(6)),
    case("MatMulInteger", X.view(S), W[:, 0].copy(), S(-7), S(3)),
    case("ConvInteger", IMAGE, KERNELS.view(U), U(31), U(99), group=2, pads=[1, 2, 0, 1]),
    case("ConvInteger", IMAGE[:, :2, 0], KERNELS[..., 0].view(U), U(5), auto_pad="SAME_UPPER"),
    *(
        case("DynamicQuantizeLinear", x, outputs=3)
        for x in [draw(3, 4, 9), abs(draw(7)), -abs(draw(2, 3)), np.zeros((2, 2), F)]
    ),
    microsoft("DynamicQuantizeMatMul", draw(2, 5, 18), W, SCALES, None, draw(6)),
    microsoft("DynamicQuantizeMatMul", draw(18), W.view(U) >> 1, F(0.02), U(60)),
    microsoft("MatMulIntegerToFloat", X, W, F(0.03), SCALES, U(9), None, draw(6)),
    # Scales broadcast to the result, whichever operand they are named after.
    microsoft("MatMulIntegerToFloat", codes(6, 18), W, SCALES, F(0.03), U(9), S(2)),
    microsoft("MatMulIntegerToFloat", codes(6, 18), W, SCALES, SCALES[::-1].copy(), U(9)),
    microsoft("MatMulIntegerToFloat", X, W, abs(draw(2, 5, 1)) / 99, SCALES, U(9)),
    microsoft("MatMulIntegerToFloat", codes(6, 6), W[:6], F(0.03), SCALES[:, None], U(9)),
    microsoft("DynamicQuantizeMatMul", draw(6, 6), W[:6], SCALES[:, None]),
    microsoft("QGemm", X[0], *IN, W, SCALES, np.zeros(6, S), SUMS, alpha=0.5),
    microsoft("QGemm", X[0], *IN, W, SCALES, np.zeros(6, S), np.int32(900)),
    microsoft(
        "QAttention",
        *(X, weights(18, 24), draw(24), F(0.01), F(0.005)),
        *(np.int32([3, 5]), U(120), S(0)),
        num_heads=2,
    ),
]

ROUNDED = [
    case("QLinearMatMul", X, *IN, W, *SIGNED, *OUT),
    case("QLinearMatMul", X, *IN, W, SCALES, np.zeros(6, S), *OUT),
    case(
        "QLinearConv",
        *(IMAGE, *IN, KERNELS, SCALES, np.zeros(6, S), *OUT, SUMS),
        group=2,
        pads=[1] * 4,
    ),
    microsoft("QGemm", X[0].T.copy(), *IN, W.T.copy(), *SIGNED, SUMS, *OUT, transA=1, transB=1),
    microsoft("QLinearAdd", X, *IN, *OTHER, F(0.11), U(50)),
    microsoft("QLinearMul", X, F(0.01), U(0), *OTHER, F(0.11), U(3)),
    microsoft("QLinearSigmoid", X, *IN, F(1 / 256), U(0)),
    microsoft("QLinearLeakyRelu", X.view(S), *SIGNED, F(0.011), S(-90), alpha=0.2),
    microsoft("QLinearAveragePool", IMAGE, *IN, F(0.023), U(99), kernel_shape=[3, 3], pads=[1] * 4),
    microsoft(
        *("QLinearAveragePool", IMAGE, *IN, F(0.0231), U(99)),
        kernel_shape=[3, 3],
        strides=[2, 3],
        pads=[1, 0, 1, 0],
        ceil_mode=1,
        count_include_pad=1,
    ),
    microsoft("QLinearGlobalAveragePool", IMAGE, *IN, F(0.0071), U(99)),
    microsoft("QLinearConcat", *OUT, X, *IN, *OTHER, X, *OUT, axis=-2),
    microsoft("QLinearSoftmax", X, *IN, F(1 / 256), U(0), axis=1, named_opset=13),
    microsoft("QLinearSoftmax", X, *IN, F(1 / 256), U(0), axis=1, named_opset=11),
    microsoft("QLinearSoftmax", X, *IN, F(1 / 256), U(0), named_opset=11),
    microsoft("QLinearWhere", draw(5, 1, dtype=bool), X, *IN, *OTHER, *OUT),
]


@pytest.mark.parametrize(("operator", "inputs", "attributes"), EXACT)
def test_operator(importer, operator, inputs, attributes):
    importer.compare(*single_node(operator, inputs, **attributes))


@pytest.mark.parametrize(("operator", "inputs", "attributes"), ROUNDED)
def test_operator_that_gives_codes(importer, operator, inputs, attributes):
    """A value that lies almost half way between two codes may get either."""
    model, feeds = single_node(operator, inputs, **attributes)
    for attribute in model.graph.node[0].attribute:  # single_node has an opset of its own
        attribute.name = attribute.name.removeprefix("named_")
    (ours,), (theirs,) = importer.run(importer.save(model), feeds), expected_outputs(model, feeds)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert len(np.unique(theirs)) > 3
    apart = abs(np.int32(ours) - theirs)
    assert apart.max() <= 1
    assert apart.mean() < 0.02


def test_sums_that_no_float_holds_are_exact_on_the_device(importer, host):
    x, w = codes(3, 4099) | 128, codes(4099, 5, seed=1) | 128
    expected = (np.int64(x) - [[1], [2], [3]]) @ (np.int64(w) - 2)
    assert (F(expected) != expected).any()
    text = "(uint8[3,4099] x) => (y) { y = MatMulInteger(x, w, p, q) }"
    model = parse(text, w=w, p=U([1, 2, 3]), q=U(2))
    np.save(source := importer.directory / "x.npy", x)
    out = importer.directory / "out"
    host("run", importer.save(model), "--backend=ClFuse", f"--input={source}", "--output-dir", out)
    assert_same([np.load(out / "output_0.npy")], [np.int32(expected)])


def test_padding_before_the_zero_point_is_not_zero_on_the_device(importer, host):
    model = parse(
        """(uint8[5,16] x) => (y, z) {
            wide = Cast<to=6>(x) padded = Pad(wide, pads) steps = Sub(padded, zero)
            real = Cast<to=1>(steps) v = Cast<to=1>(w) y = MatMul(real, v) z = Neg(real) }""",
        pads=[0, 1, 0, 1],
        zero=np.int32(100),
        w=weights(18, 20),  # too many to be folded
    )
    feeds, out = {"x": codes(5, 16)}, importer.directory / "out"
    files = importer.input_files([feeds])
    host("run", importer.save(model), "--backend=ClFuse", *files, "--output-dir", out)
    outputs = [np.load(out / f"output_{i}.npy") for i in range(2)]
    assert_same(outputs, expected_outputs(model, feeds))


def test_padding_meets_no_weights_past_a_depth_of_one_chunk(importer):
    """Hopper's instruction takes two chunks, and padding fills both with the zero point."""
    text = "(uint8[1,16,8,9] x) => (y) { y = ConvInteger<pads=[0,0,0,1]>(x, w, p) }"
    model, feeds = parse(text, w=weights(64, 16, 1, 1, dtype=U), p=U(99)), {"x": codes(1, 16, 8, 9)}
    schedule = "--option=schedule=wgmma-emulated"
    (output,) = importer.run(importer.save(model), feeds, schedule, backend="ClFuse")
    np.testing.assert_array_equal(output, *expected_outputs(model, feeds))
