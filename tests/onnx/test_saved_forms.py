"""Other ways for a file to hold a graph: defaults for inputs, functions and sparse tensors."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.onnx.support import as_array, assert_same, draw, parse

X = {"x": as_array([1.0, 2.0, 3.0])}


def test_an_input_with_a_default_may_be_fed(importer):
    model = parse("(float[3] x, float[3] gain) => (y) { y = Mul(x, gain) }", gain=[5.0, 5.0, 5.0])
    path = importer.save(model)
    assert importer.run(path, X)[0].tolist() == [5, 10, 15]
    assert importer.run(path, X | {"gain": as_array([2.0, 0.0, -1.0])})[0].tolist() == [2, 0, -3]


def test_a_fed_default_may_decide_a_shape(importer):
    model = parse("(float[3] x, int64[2] s) => (y) { y = Reshape(x, s) }", s=[1, 3])
    importer.compare(model, X | {"s": np.array([3, 1])})


def test_a_constant_that_is_no_input_cannot_be_fed(importer):
    path = importer.save(parse("(float[3] x, float[3] z) => (y) { y = Sum(x, z, w) }", w=draw(3)))
    assert "no input named 'w'" in importer.failure(path, X | {"z": draw(3), "w": draw(3)})


def with_functions(body, *functions, outputs="float[3] y"):
    model = parse(f"(float[3] x) => ({outputs}) {{ {body} }}")
    header = '<domain: "com.example", opset_import: ["": 21, "com.example": 1]>'
    model.functions.extend(onnx.parser.parse_function(f"{header} {text}") for text in functions)
    return model


def test_a_function(importer):
    model = with_functions("y = com.example.Twice(x)", "Twice (a) => (b) { b = Add(a, a) }")
    assert importer.run(importer.save(model), X)[0].tolist() == [2, 4, 6]


def test_nested_functions_pass_attributes_and_absent_operands_on(importer):
    model = with_functions(
        """t = Neg(x)
        a = com.example.Outer<slope=0.5>(t)
        b = com.example.Outer(t)
        top = ReduceMin<keepdims=0>(t)
        c = com.example.Inner(t, top)
        y = Sum(a, b, c)""",
        "Outer <slope: float = 3.0> (x) => (y) { y = com.example.Inner<leak: float = @slope>(x) }",
        "Inner <leak> (x, top) => (y) {"
        ' t = LeakyRelu<alpha: float = @leak>(x) y = Clip(t, "", top) }',
    )
    assert_same(importer.run(importer.save(model), X), [X["x"] * np.float32(-0.5 - 3) - 3])


def test_overloads_and_a_name_like_a_generated_one(importer):
    model = with_functions(
        "a = com.example.F(x) y = com.example.F(a)",
        "F (a) => (b) { t = Neg(a) b = Add(t, t) }",
        "F (a) => (b) { b = Mul(a, a) }",
    )
    first, second = model.graph.node
    model.functions[1].overload = second.overload = "square"
    first.output[0] = second.input[0] = "t#1"
    assert importer.run(importer.save(model), X)[0].tolist() == [4, 16, 36]


def test_a_function_that_returns_its_input(importer):
    model = with_functions(
        "y, z = com.example.F(x)", "F (a) => (a, b) { b = Neg(a) }", outputs="y, z"
    )
    assert_same(importer.run(importer.save(model), X), [X["x"], -X["x"]])


def tower(depth, body):
    functions = [f"F{n} (a) => (b) {{ {body.format(n + 1)} }}" for n in range(depth - 1)]
    last = f"F{depth - 1} (a) => (b) {{ b = Neg(a) }}"
    return with_functions("y = com.example.F0(x)", *functions, last)


def test_the_limits_of_functions(importer):
    once, twice = "b = com.example.F{0}(a)", "t = com.example.F{0}(a) b = com.example.F{0}(t)"
    assert_same(importer.run(importer.save(tower(64, once)), X), [-X["x"]])
    for model, words in [
        (tower(65, once), "limit of 64 nested calls"),
        (tower(2, "b = com.example.F0(a)"), "F0 calls itself"),
        (tower(60, twice), "limit of 100000 nodes"),
    ]:
        assert words in importer.failure(importer.save(model), X)


def test_an_unsupported_node_is_named_with_its_call(importer):
    model = with_functions("[call] y = com.example.F(x)", "F (a) => (b) { [odd] b = Det(a) }")
    assert "'call/odd' (Det)" in importer.failure(importer.save(model), X)


def plus_sparse(values, indices, shape, initializer=False):
    parts = [numpy_helper.from_array(as_array(part), "w") for part in (values, indices)]
    sparse = helper.make_sparse_tensor(*parts, shape)
    model = parse("(float[3] x) => (y) { y = Add(x, w) }")
    if initializer:
        model.graph.sparse_initializer.append(sparse)
    else:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    return model


@pytest.mark.parametrize("initializer", [False, True])
@pytest.mark.parametrize(
    ("values", "indices", "dense"),
    [
        ([5.0, 7.0], [0, 2], [5, 0, 7]),
        ([5.0, 7.0], np.array([1, 5], np.int8), [[0, 5, 0], [0, 0, 7]]),
        ([5.0, 7.0], np.array([0, 299], np.int16), [[5, 0, 0], *[[0, 0, 0]] * 98, [0, 0, 7]]),
        ([5.0, 7.0], [[0, 2], [1, 0]], [[0, 0, 5], [7, 0, 0]]),
        ([], np.array([], np.int64), [0, 0, 0]),
    ],
)
def test_a_sparse_tensor(importer, values, indices, dense, initializer):
    path = importer.save(plus_sparse(values, indices, np.shape(dense), initializer))
    assert_same(importer.run(path, X), [X["x"] + np.array(dense, np.float32)])


@pytest.mark.parametrize(
    ("indices", "shape", "words"),
    [
        ([3], [3], "an index is out of range"),
        ([[1, -1]], [2, 3], "an index is out of range"),
        ([0, 1], [3], "its indices do not fit its values"),
        ([0], [2**30, 3], "limit of 2 GiB"),
    ],
)
def test_a_bad_sparse_tensor(importer, indices, shape, words):
    assert words in importer.failure(importer.save(plus_sparse([5.0], indices, shape)), X)
