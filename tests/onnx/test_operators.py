"""Operators against ONNX Runtime, in the forms that the conformance cases leave out."""

import itertools

import numpy as np
import pytest

from tests.onnx.support import assert_same, draw, expected_outputs, parse, single_node

HALF, BYTE, INT, LONG = np.float16, np.uint8, np.int32, np.int64
END = np.iinfo(LONG).max
IMAGE = draw(2, 4, 7, 6)
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize"}


def case(operator, *inputs, **attributes):
    label = ",".join(f"{key}={value}" for key, value in attributes.items())
    return pytest.param(operator, inputs, attributes, id=f"{operator}({label})")


def patches():
    ties = draw(2, 3, 7, 6, 5, dtype=INT).astype(np.float32) // 4
    for rank, order in itertools.product([1, 2, 3], [0, 1]):
        x, kernel = ties[(..., *[0] * (3 - rank))], [3, 2, 2][:rank]
        steps = {"strides": [2, 1, 3][:rank], "pads": [1, 0, 1][:rank] + [2, 1, 0][:rank]}
        pool = {"kernel_shape": kernel, "outputs": 2, "storage_order": order}
        yield case("MaxPool", x, dilations=[2, 3, 1][:rank], ceil_mode=order, **steps, **pool)
        yield case("MaxPool", x, auto_pad="SAME_LOWER", strides=[2] * rank, **pool)
    places = np.random.default_rng(0).integers(0, 2 * 4 * 13 * 12, IMAGE.shape)
    yield case("MaxUnpool", IMAGE, places, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0])
    steps = {"strides": [2, 1], "pads": [1, 0, 2, 1], "dilations": [1, 2]}
    yield case("Col2Im", draw(2, 18, 20), [7, 6], [3, 2], **steps)
    yield case("Col2Im", draw(2, 4, 3), [9], [2], strides=[3])
    yield case("Col2Im", draw(2, 14, 4), [14], [7], strides=[3], pads=[2, 1])
    operands = [IMAGE, draw(6, 2, 3, 2), 2 * draw(2, 24, 4, 5), draw(6), draw(2, 12, 4, 5)]
    yield case("DeformConv", *operands, group=2, offset_group=2, **steps)
    yield case("DeformConv", IMAGE, draw(3, 4, 2, 2), draw(2, 8, 6, 5))
    yield case("CenterCropPad", IMAGE, [9, 2, 1], axes=[-1, 2, 1])
    yield case("ReverseSequence", IMAGE, LONG([3, 0]), batch_axis=0, time_axis=1)
    yield case("EyeLike", draw(3, 5), k=-1, dtype=7)
    targets = np.random.default_rng(1).integers(0, 4, (2, 7, 6))
    for reduction in ["none", "mean"]:
        loss = {"reduction": reduction, "ignore_index": 2}
        yield case("SoftmaxCrossEntropyLoss", IMAGE, targets, np.abs(draw(4)), outputs=2, **loss)


def windows():
    for rank, auto_pad in itertools.product([1, 2, 3], ["SAME_UPPER", "SAME_LOWER", "VALID", None]):
        x, kernel = draw(2, 4, *[7, 6, 5][:rank]), [3, 2, 4][:rank]
        shared = {"strides": [2, 1, 3][:rank]}
        if auto_pad:
            shared["auto_pad"] = auto_pad
        else:
            shared["pads"] = [1, 0, 2][:rank] + [2, 1, 0][:rank]
        dilated = shared if auto_pad else shared | {"dilations": [2, 3, 1][:rank]}
        yield case("Conv", x, draw(6, 2, *kernel), draw(6), group=2, **dilated)
        yield case("ConvTranspose", x, draw(4, 3, *kernel), draw(6), group=2, **dilated)
        for ceil_mode in [0] if auto_pad else [0, 1]:
            pool = {"kernel_shape": kernel, "ceil_mode": ceil_mode}
            yield case("MaxPool", x, **pool, **dilated)
            yield case("AveragePool", x, **pool, **dilated)
            yield case("AveragePool", x, count_include_pad=1, **pool, **shared)
            yield case("LpPool", x, p=rank, **pool, **shared)
    weights = draw(4, 1, 3, 3)
    yield case("Conv", IMAGE, weights, group=4, pads=[1, 1, 1, 1])
    yield case("Conv", draw(0, 4, 5, 5), weights, group=4)
    yield case("ConvTranspose", IMAGE, weights, strides=[2, 3], output_padding=[1, 2])
    yield case("ConvTranspose", IMAGE, weights, strides=[2, 2], output_shape=[14, 10])
    yield case("ConvTranspose", IMAGE, weights, strides=[4, 4], auto_pad="SAME_UPPER")
    yield case("MaxPool", draw(1, 2, 4, 5, dtype=np.int8), kernel_shape=[2, 2])
    yield case("GlobalLpPool", IMAGE, p=3, opset=17)
    yield case("GlobalMaxPool", draw(2, 3, 5))


def resizes():
    mappings = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    modes = [{"mode": "linear"}, {"mode": "cubic"}] + [{"nearest_mode": name} for name in roundings]
    for mapping, mode in itertools.product([*mappings, "asymmetric"], modes):
        attributes = mode | {"coordinate_transformation_mode": mapping}
        yield case("Resize", IMAGE, None, [1.0, 1.0, 2.0, 3.0], **attributes)
        yield case("Resize", IMAGE, None, None, [2, 4, 4, 11], **attributes)
        yield case("Resize", IMAGE, None, None, [2, 4, 1, 6], **attributes)
        if mapping != "align_corners":
            yield case("Resize", IMAGE, None, [1.0, 1.0, 1.7, 0.6], **attributes)
    for mode in ["nearest", "linear"]:
        yield case("Resize", draw(1, 2, 3, 4, 5), None, [1.0, 1.0, 2.0, 1.5, 0.5], mode=mode)
        yield case("Resize", draw(1, 2, 9), None, None, [1, 2, 14], mode=mode)
        yield case("Resize", draw(1, 5, 4, 3), None, [1.0, 2.0, 2.0, 1.0], mode=mode)
        yield case("Resize", IMAGE, [1.0, 1.0, 1.5, 2.0], mode=mode, opset=10)
        yield case("Upsample", IMAGE, [1.0, 1.0, 2.0, 3.0], mode=mode, opset=9)
    yield case("Resize", IMAGE, [1.0, 1.0, 0.6, 0.4], opset=10)
    for mode in ["linear", "cubic"]:
        yield case("Resize", IMAGE, None, None, [2, 4, 3, 9], mode=mode, antialias=1)
    floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    for before, after in [(14, 46), (26, 22), (3, 123), (21, 69)]:
        yield case("Resize", draw(1, 1, 2, before), None, None, [1, 1, 2, after], **floor)
    yield case("Resize", draw(1, 1, 3, 3, dtype=BYTE), None, [1.0, 1.0, 2.0, 2.0])


def old_opsets():
    yield case("Clip", IMAGE, min=-0.5, max=0.25, opset=10)
    yield case("Slice", IMAGE, starts=[1, -3], ends=[3, 100], axes=[1, 3], opset=9)
    yield case("Pad", IMAGE, pads=[0, 0, 1, 2, 0, 0, 3, 0], value=1.5, opset=10)
    yield case("Split", IMAGE, axis=2, split=[2, 5], outputs=2, opset=11)
    yield case("Squeeze", draw(1, 3, 1), axes=[-1], opset=11)
    yield case("Unsqueeze", draw(3, 2), axes=[3, 0], opset=11)
    yield case("ReduceSum", IMAGE, axes=[-1, 1], keepdims=0, opset=11)
    yield case("ReduceMean", IMAGE, axes=[2, 3], opset=17)
    yield case("Upsample", draw(1, 1, 5, 5), scales=[1.0, 1.0, 2.0, 1.5], opset=7)
    yield case("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode="linear", opset=8)
    yield case("OneHot", np.array([0, 2, 5]), 3, [1.0, 2.0], opset=9)
    statistics = [np.abs(draw(3, 2, seed=seed)) for seed in range(4)]
    yield case("BatchNormalization", draw(2, 3, 2), *statistics, spatial=0, opset=7)
    yield case("Dropout", IMAGE, ratio=0.3, opset=11)
    yield case("GroupNormalization", IMAGE, draw(4), draw(4, seed=1), num_groups=2, opset=21)
    for operator in ["Softmax", "LogSoftmax", "Hardmax"]:
        yield case(operator, IMAGE, opset=11)
        yield case(operator, IMAGE, axis=2, opset=12)


def edges():
    for start, end, step in [
        (-100, 100, 3),
        (5, -100, -2),
        (END, -END, -1),
        (3, 1, 1),
        (1, 5, END),
    ]:
        yield case("Slice", IMAGE, [start], [end], [2], [step])
    for mode in ["constant", "reflect", "edge", "wrap"]:
        yield case("Pad", IMAGE, [0, 0, 2, 1, 0, 1, 0, 3], mode=mode)
    yield case("Pad", IMAGE, [-2, 1, 1, -3], 7.0, [2, -1])
    yield case("Reshape", draw(2, 0, 3), [-1, 3])
    yield case("Concat", draw(2, 0), draw(2, 3), axis=1)
    yield case("Expand", draw(3, 1), [2, 1, 0])
    yield case("Tile", draw(2, 3, dtype=INT), [0, 2])
    yield case("Transpose", draw())
    yield case("MatMul", draw(5), draw(2, 5, 3))
    yield case("MatMul", draw(2, 3, 5), draw(5))
    yield case("MatMul", draw(3, 0), draw(0, 2))
    yield case("Clip", IMAGE, 0.0, 6.0)
    yield case("Clip", IMAGE, 1.0, -1.0)
    yield case("Clip", IMAGE, -np.inf, 0.5)
    yield case("Clip", draw(9, dtype=LONG), -2)
    yield case("Relu", draw(9, dtype=INT))
    yield case("ReduceMean", draw(3, 4, dtype=INT), [1])
    yield case("Pow", np.abs(IMAGE).astype(HALF), 0.3)
    yield case("Trilu", draw(2, 3, 4, dtype=np.bool_), -1, upper=0)
    yield case("LpNormalization", np.array([[0, 0], [3, 4]], np.float32))
    yield case("InstanceNormalization", draw(2, 3, 5), draw(3), draw(3, seed=1))
    yield case("LayerNormalization", draw(3, 8, dtype=HALF) * 200, draw(8, dtype=HALF))
    yield case("Softmax", draw(3, 8, dtype=HALF), axis=0)
    scales = [0.01, 0.02, 0.5, 0.04]
    yield case("QuantizeLinear", IMAGE, scales, draw(4, dtype=np.int8))
    yield case("QuantizeLinear", draw(9), 0.01)
    yield case("DequantizeLinear", draw(4, 3, dtype=np.int8), scales, axis=0)
    yield case("DequantizeLinear", draw(4, dtype=INT) * 9999, scales, axis=0)


def beyond_the_specification():
    """ONNX leaves these invalid or undefined, and ONNX Runtime gives a result."""
    row = draw(2, 1, 3)
    for ceil_mode, kernel in itertools.product([0, 1], [4, 7]):
        pool = {"kernel_shape": [kernel], "strides": [4], "ceil_mode": ceil_mode}
        yield case("MaxPool", row, **pool)
        yield case("LpPool", row, **pool)
        for opset, counts in [(11, 1), (19, 0), (19, 1)]:
            yield case("AveragePool", row, count_include_pad=counts, opset=opset, **pool)
    yield case("AveragePool", IMAGE, kernel_shape=[2, 4], dilations=[1, 2], strides=[1, 2])
    yield case("MaxPool", draw(1, 2, 2), kernel_shape=[2], dilations=[3], pads=[1, 1])
    yield case("Conv", IMAGE, draw(2, 4, 2, 2), pads=[-1, 1, 2, -2])
    yield case("Pad", draw(2, 3), [0, -4, 1, 3], 7.0)
    yield case("Pad", draw(2, 3), np.array([[1, 3, 0, -4]]))
    yield case("Concat", draw(0, 5), draw(2, 3), axis=0)
    yield case("Hardmax", draw(2, 0))
    yield case("ReduceSum", draw(), np.array([0]))
    yield case("MeanVarianceNormalization", draw(4, 3))
    yield case("Einsum", draw(2, 1), draw(5, 3), equation="ij,jk->ik")
    yield case("Resize", IMAGE, None, None, [2, 4, 5, 9], mode="linear", **CROP)


def einsums():
    for equation, *shapes in [
        ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("bqc, bchw -> bqhw", (2, 3, 4), (2, 4, 5, 6)),
        ("bhwc,hkc->bhwk", (2, 3, 4, 5), (3, 6, 5)),
        ("...ij,...jk->...ki", (2, 1, 3, 4), (1, 5, 4, 2)),
        ("ij,jk,kl", (2, 3), (3, 4), (4, 5)),
        ("ab,cb->c", (2, 3), (4, 3)),
        ("i,j->ji", (3,), (4,)),
        ("i,i", (3,), (3,)),
        ("b...a", (2, 3, 4)),
        ("ijk->ki", (2, 3, 4)),
        (",i->i", (), (3,)),
    ]:
        inputs = [draw(*shape, seed=seed) for seed, shape in enumerate(shapes)]
        yield case("Einsum", *inputs, equation=equation)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [*patches(), *windows(), *resizes(), *old_opsets(), *edges(), *einsums()],
)
def test_an_operator_matches_onnx_runtime(importer, operator, inputs, attributes):
    importer.compare(*single_node(operator, inputs, **attributes))


@pytest.mark.parametrize(("operator", "inputs", "attributes"), list(beyond_the_specification()))
def test_what_only_onnx_runtime_accepts(importer, operator, inputs, attributes):
    """Its kernels accept more than its shape inference, so the shapes are left out."""
    model, feeds = single_node(operator, inputs, **attributes)
    for value in model.graph.input:
        value.type.tensor_type.ClearField("shape")
    importer.compare(model, feeds)


@pytest.mark.parametrize(("mode", "radius"), [("linear", 1), ("cubic", 2)])
def test_an_infinite_pixel_reaches_only_the_windows_that_hold_it(importer, mode, radius):
    x = np.where(np.eye(16, dtype=bool), np.float32(np.inf), np.float32(1))
    model, feeds = single_node("Resize", [x, None, None, [16, 6]], mode=mode, antialias=1)
    (result,) = importer.run(importer.save(model), feeds)
    distances = np.abs((np.arange(16)[:, None] + 0.5) * 6 / 16 - (np.arange(6) + 0.5))
    np.testing.assert_allclose(result[distances > radius], 1, rtol=1e-6)
    assert not np.isfinite(result[distances < radius]).any()


@pytest.mark.parametrize(
    ("operator", "operands"),
    [("LayerNormalization", 2), ("RMSNormalization", 1), ("InstanceNormalization", 2)],
)
def test_a_variance_has_the_range_of_a_float(importer, operator, operands):
    """The last two rows' squares overflow, and that leaves the others alone."""
    x = draw(1, 4, 4) * np.float32([[1], [1e17], [1e21], [1e30]])
    model, feeds = single_node(operator, [x, *[draw(4, seed=1)] * operands], opset=23)
    result = importer.run(importer.save(model), feeds, backend="ClFuse")
    assert_same(result, expected_outputs(model, feeds))


@pytest.mark.parametrize("kind", ["bool", "float"])
def test_a_query_that_sees_no_key_gives_zeros(importer, kind):
    mask = np.array([[1, 0, 1], [0, 0, 0], [1, 1, 1]], bool)
    given = mask if kind == "bool" else np.where(mask, 0, -np.inf).astype(np.float32)
    q, k, v = (draw(1, 2, 3, 4, seed=seed) for seed in range(3))
    model, feeds = single_node("Attention", [q, k, v, given], opset=23)
    (result,) = importer.run(importer.save(model), feeds)
    weights = np.exp(q @ k.swapaxes(2, 3) / 2) * mask
    expected = weights / np.maximum(weights.sum(-1, keepdims=True), 1e-30) @ v
    np.testing.assert_allclose(result, expected, atol=1e-6)


def test_an_empty_batch_keeps_its_other_extents(importer):
    model, feeds = single_node("Reshape", [draw(0, 4, 6), [0, 0, -1, 2]])
    assert importer.run(importer.save(model), feeds)[0].shape == (0, 4, 3, 2)


def host_operations():
    """Each has only small constants, so the importer evaluates it and no backend sees it."""
    integers, divisors = [7, -7, 9, -9, 0, 2**40], [2, 2, -4, -4, 3, -1]
    reals = [2.5, -2.5, 3.5, -0.25, 7.0, 0.0]
    grid = np.arange(24).reshape(2, 3, 4).tolist()
    for operator in ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "GreaterOrEqual"]:
        yield case(operator, integers, divisors)
        yield case(operator, reals, [[2.5], [-3.0]])
    for operator in ["Abs", "Neg", "Ceil", "Floor", "Round", "Exp", "Log", "Sqrt", "Reciprocal"]:
        yield case(operator, reals)
    for operator in ["And", "Or", "Xor"]:
        yield case(operator, [True, False], [[True], [False]])
    for operator in ["ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin"]:
        yield case(operator, grid, [0, 2], keepdims=0)
    for fmod in [0, 1]:
        yield case("Mod", integers, divisors, fmod=fmod)
    for to in [3, 6, 9, 10]:
        yield case("Cast", reals, to=to)
    yield case("Cast", integers, to=6)
    yield case("Abs", integers)
    yield case("Pow", [2, -3, 5], [10, 3, 0])
    yield case("Where", [True, False], [[1], [2]], 3)
    yield case("Gather", grid, [[2, -1], [0, 1]], axis=1)
    yield case("Transpose", grid, perm=[2, 0, 1])
    yield case("Slice", grid, [-1, 1], [0, 3], [2, 1], [-2, 1])
    yield case("Concat", grid, grid, axis=1)
    yield case("Tile", grid, [1, 2, 3])
    yield case("Range", 10, -3, -4)
    yield case("Range", 0.5, 2.0, 0.25)


@pytest.mark.parametrize(("operator", "inputs", "attributes"), list(host_operations()))
def test_the_host_evaluates_as_onnx_runtime_does(importer, operator, inputs, attributes):
    model, feeds = single_node(operator, inputs, **attributes)
    importer.compare(model, feeds)
    assert [line.split()[0] for line in importer.graphs(model, "")[0]] == ["Constant", "Output"]


def test_shape_arithmetic_keeps_double_precision(importer):
    """100 * 0.29 is just under 29 in float64, and 29 in float32."""
    model = parse(
        """(float[n] x) => (float[m] y) {
            size = Shape(x)
            wide = Cast<to=11>(size)
            part = Mul(wide, share)
            end = Cast<to=7>(part)
            y = Slice(x, start, end)
        }""",
        share=np.float64(0.29),
        start=[0],
    )
    importer.compare(model, {"x": draw(100)})


def test_a_shape_from_a_large_input(importer):
    model = parse(
        """(float[n, m] x, int64[n, m] mask) => (float[n, k] y) {
            lengths = ReduceSum<keepdims=0>(mask, one)
            longest = ReduceMax(lengths)
            y = Slice(x, zero, longest, one)
        }""",
        zero=[0],
        one=[1],
    )
    importer.compare(model, {"x": draw(129, 512), "mask": draw(129, 512, dtype=bool).astype(LONG)})


SMALL, COLUMN = draw(2, 3, 4), np.abs(draw(3))
ALONG = {"broadcast": 1, "axis": 1}


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "expected"),
    [
        ("Sub", [SMALL, COLUMN], ALONG | {"opset": 6}, SMALL - COLUMN[:, None]),
        ("Less", [SMALL, draw(4)], {"broadcast": 1}, np.less(SMALL, draw(4))),
        ("Pow", [np.abs(SMALL), COLUMN], ALONG, np.abs(SMALL) ** COLUMN[:, None]),
        ("PRelu", [SMALL, COLUMN], {}, np.where(SMALL < 0, SMALL * COLUMN[:, None], SMALL)),
        ("Relu", [SMALL], {"consumed_inputs": [0]}, np.maximum(SMALL, 0)),
        ("Reshape", [SMALL], {"shape": [0, -1]}, SMALL.reshape(2, 12)),
        ("Cast", [SMALL * 9], {"to": "INT32"}, (SMALL * 9).astype(INT)),
        ("Concat", [SMALL, -SMALL], {}, np.concatenate([SMALL, -SMALL], 1)),
        ("Pad", [COLUMN], {"paddings": [1, 2]}, np.pad(COLUMN, (1, 2))),
        ("Tile", [SMALL, 2.0, 1.0], {}, np.tile(SMALL, (1, 2, 1))),
        ("GlobalLpPool", [SMALL], {"p": 1.0}, np.abs(SMALL).sum(2, keepdims=True)),
        ("Upsample", [IMAGE], {"height_scale": 2.0, "width_scale": 1.0}, IMAGE.repeat(2, 2)),
    ],
)
def test_a_form_too_old_for_onnx_runtime(importer, operator, inputs, attributes, expected):
    model, feeds = single_node(operator, inputs, **{"opset": 1} | attributes)
    assert_same(importer.run(importer.save(model), feeds), [expected])


def test_all_unsupported_nodes_are_listed_at_once(importer):
    model = parse(
        """(float[2,3,4,4] x) => (float[] a, float[] b, float[] c, float[] d, float[] e) {
            [solver] a = Det(x)
            [custom] b = com.example.Relu(a)
            [future] c = Relu<leak=0.5>(b)
            [skipper] normal, d = com.microsoft.SkipLayerNormalization(row, row, row)
            [padder] e = Pad<mode="mirror">(x, k)
        }""",
        k=[2],
        row=draw(1, 1, 4),
    )
    message = importer.failure(importer.save(model), {"x": draw(2, 3, 4, 4)})
    for words in [
        "'solver' (Det): this operator is not supported",
        "'custom' (Relu): operators of the domain com.example",
        "'future' (Relu): its attribute leak",
        "'skipper' (SkipLayerNormalization): its output 1",
        "'padder' (Pad): mode=mirror is not supported, only constant|reflect|edge|wrap",
    ]:
        assert words in message


def test_refusals_that_need_shapes_or_types_are_listed_at_once(importer):
    model = parse(
        """(int32[2,2] x) => (int32[] a, int32[] b) {
            y = Abs(x)
            [product] a = MatMul(y, y)
            [deep] b = Unsqueeze(y, axes)
        }""",
        axes=list(range(7)),
    )
    message = importer.failure(importer.save(model), {"x": draw(2, 2, dtype=INT)})
    assert "'product' (MatMul): it is not supported on int32" in message
    assert "'deep' (Unsqueeze): it needs a rank above 8" in message


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "words"),
    [
        ("Reshape", [IMAGE, [5, -1]], {}, "cannot be divided by 5"),
        ("Reshape", [IMAGE, [2**62, 2**62, -1]], {}, "overflows"),
        ("Add", [IMAGE, draw(5)], {}, "do not broadcast"),
        ("Softmax", [IMAGE], {"axis": 4}, "no axis 4"),
        ("Slice", [IMAGE, [0], [1], [0], [0]], {}, "a step is 0"),
        ("Split", [IMAGE, [1, 2]], {"outputs": 2}, "do not fit"),
        ("Gather", [[1, 2], 2], {}, "index 2 is outside"),
        ("MaxPool", [IMAGE], {"kernel_shape": [2, 2], "strides": [0, 1]}, "out of range"),
        ("Einsum", [draw(2, 2)], {"equation": "ii->i"}, "diagonals are not supported"),
        ("Einsum", [draw(2, 2)], {"equation": "ijk->i"}, "does not fit"),
        ("Einsum", [draw(2, 2)], {"equation": "ij->k"}, "does not fit"),
        ("Range", [0, 2**40, 1], {}, "more than 16777216 elements"),
    ],
)
def test_an_invalid_node_is_named(importer, operator, inputs, attributes, words):
    model, feeds = single_node(operator, inputs, **attributes)
    message = importer.failure(importer.save(model), feeds)
    assert all(part in message for part in [operator, "y0", words]), message


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [
        ("MaxPool", [draw(2, 64, 20, 20)], {"kernel_shape": [3, 3], "outputs": 2}),
        ("MaxPool", [draw(1, 1, 200, 200)], {"kernel_shape": [5, 5], "outputs": 2}),
        ("Col2Im", [draw(4, 512, 40), [39 * 128 + 512], [512]], {"strides": [128]}),
        ("RandomNormalLike", [draw(200, 200)], {}),
    ],
)
def test_tables_that_follow_from_shapes_stay_small(importer, host, operator, inputs, attributes):
    """A backend keeps them as weights."""
    model, _ = single_node(operator, inputs, **attributes)
    plan = host.json("plan", importer.save(model), "--backend=ClFuse")
    assert plan["weight_bytes"] < inputs[0].nbytes
