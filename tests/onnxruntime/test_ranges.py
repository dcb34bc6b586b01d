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
