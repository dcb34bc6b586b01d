"""The option shape_ranges, and how often a fused node makes a plan."""

import numpy as np
import pytest

from tests.models.provider import open_session
from tests.onnx.support import assert_same, draw, expected_outputs, parse

INFO = 1
JOINED = parse(
    """(float[1,length] x, float[1,past] cache, float[1,total] scale) => (float[1,total] y) {
        all = Concat<axis=1>(cache, x) y = Mul(all, scale) }"""
)


def start(devices, model, ranges, **keywords):
    options = {"shape_ranges": ranges, "plan_limit": "1"}
    return open_session(devices, model.SerializeToString(), options, log_level=INFO, **keywords)


def check(session, model, feed):
    assert_same(session.run(None, feed), expected_outputs(model, feed))


def step(length, past):
    return {"x": draw(1, length), "cache": draw(1, past), "scale": draw(1, past + length)}


def test_plans_are_made_with_the_session(devices, capfd):
    session = start(devices, JOINED, "length=1:3,past=2:12,total=length+past")
    assert "made a plan" in capfd.readouterr().err
    for length, past in [(3, 2), (1, 5), (2, 2), (1, 12), (3, 12)]:
        check(session, JOINED, step(length, past))
    assert "made a plan" not in capfd.readouterr().err
    check(session, JOINED, step(1, 0))
    assert capfd.readouterr().err.count("made a plan") == 1


def test_a_default_is_planned_as_a_constant(devices, capfd):
    model = parse("(float[n,3] x, float[3] w) => (float[n,3] y) { y = Mul(x, w) }", w=draw(3))
    session = start(devices, model, "n=4")
    capfd.readouterr()
    check(session, model, {"x": draw(4, 3)})
    assert "made a plan" not in capfd.readouterr().err


def test_a_node_with_other_extents_says_so_once(devices, capfd):
    model = parse(
        "(float[n] x) => (y) { at = NonZero(x) f = Cast<to=1>(at) y = Tanh(f) }",
    )
    session = start(devices, model, "n=1:9", whole=False)
    for length in [3, 4]:
        check(session, model, {"x": np.ones(length, np.float32)})
    assert capfd.readouterr().err.count("may build kernels during runs: no range is declared") == 1


@pytest.mark.parametrize(
    ("ranges", "words"),
    [
        ("length=3:1", "option shape_ranges: 'length': the range is empty"),
        ("lenght=1:3", "option shape_ranges: the model has no open extent named 'lenght'"),
        ("length=2:3,past=2,total=past+1", "option shape_ranges: at length=3: Mul"),
    ],
)
def test_bad_ranges_fail_the_session(devices, ranges, words):
    with pytest.raises(Exception, match=words):
        start(devices, JOINED, ranges)


BRANCHES = parse(
    """(float[n] x, float[p] past, bool c) => (float[?] y) {
        y = If<then_branch = t() => (float[?] a) { a = Add(x, past) },
               else_branch = e() => (float[?] b) { b = Neg(x) }>(c) }"""
)


def test_a_branch_is_planned_where_it_is_valid(devices, capfd):
    session = start(devices, BRANCHES, "n=2:3,p=2:3", whole=False)
    assert "may build kernels during runs: at n=2, p=3: Add" in capfd.readouterr().err
    for n, p, c in [(3, 3, True), (2, 2, True), (2, 3, False)]:
        check(session, BRANCHES, {"x": draw(n), "past": draw(p), "c": np.array(c)})
    assert "made a plan" not in capfd.readouterr().err


def test_a_model_of_branches_refuses_an_unknown_name(devices, capfd):
    with pytest.raises(Exception, match=r"state|no open extent") as failure:
        start(devices, BRANCHES, "n=2,p=2,q=2", whole=False)
    assert "no open extent named 'q'" in str(failure.value) + capfd.readouterr().err


COUNT_COMPILED = """
import sys, pathlib, numpy, onnxruntime_ep_clfuse
from tests.models.provider import open_session
folder = pathlib.Path(sys.argv[1])
options = {"shape_ranges": "n=4:5", "cache_dir": "off"}
session = open_session(onnxruntime_ep_clfuse.register(), folder / "model.onnx", options)
print(len(list(folder.rglob("*.so"))))
for n in 4, 5:
    assert numpy.allclose(session.run(None, {"x": numpy.ones((n, 8), "f")})[0], 1 / n)
print(len(list(folder.rglob("*.so"))))
"""


def test_pocl_compiles_nothing_at_a_first_launch(python, tmp_path):
    model = parse("(float[n,8] x) => (y) { s = Softmax<axis=1>(x) y = Softmax<axis=0>(s) }")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    variables = {"POCL_CACHE_DIR": tmp_path, "POCL_WORK_GROUP_SPECIALIZATION": 1}
    before, after = python("-c", COUNT_COMPILED, tmp_path, **variables).stdout.split()
    assert before == after != "0"
