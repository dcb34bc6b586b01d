"""A model that ONNX Runtime runs alone also runs with the provider, past any of its limits."""

import numpy as np
import onnxruntime
import pytest

from tests.models.provider import fused_nodes, open_session, run_repeatedly
from tests.onnx.support import assert_same, draw, expected_outputs, parse

WARNING = 2
ON_CPU = "running a fused node on the CPU"


def start(devices, model, whole=False, **options):
    return open_session(devices, model.SerializeToString(), options, whole=whole, log_level=WARNING)


def test_a_slice_to_the_longest_row_of_a_large_mask(devices):
    model = parse(
        """(float[n, m] x, int64[n, m] mask) => (float[n, k] y) {
            lengths = ReduceSum<keepdims=0>(mask, one)
            longest = ReduceMax(lengths)
            y = Slice(x, zero, longest, one)
        }""",
        zero=[0],
        one=[1],
    )
    feed = {"x": draw(129, 512), "mask": draw(129, 512, dtype=bool).astype(np.int64)}
    assert_same(start(devices, model, whole=True).run(None, feed), expected_outputs(model, feed))


def test_only_the_runs_past_a_limit_go_to_the_cpu(devices, capfd):
    """It has a weight, two outputs, and attributes of several kinds."""
    model = parse(
        """(float[] x) => (float[] y, int64[] s) {
            s = Shape(x)
            c = ConstantOfShape<value = float[1] {2.5}>(s)
            l = LeakyRelu<alpha = 0.25>(x)
            m = ReduceMean<axes = [0], keepdims = 0>(l)
            y = Sum(m, c, w) }""",
        opset=17,
        w=draw(2),
    )
    session = start(devices, model)
    assert len(fused_nodes(session)) == 1
    within, past = {"x": draw(3, 2)}, {"x": draw(3, *[1] * 7, 2)}
    session.run(None, within)
    assert ON_CPU not in capfd.readouterr().err
    results, repeatable = run_repeatedly(session, [past, within])
    assert repeatable
    assert_same(results[0], expected_outputs(model, past))
    assert_same(results[1], expected_outputs(model, within))
    log = capfd.readouterr().err
    assert log.count(ON_CPU) == 1
    assert '"x" has rank 9, and the limit is 8' in log


@pytest.mark.parametrize(
    ("text", "feed", "options"),
    [
        (
            "(int32 a, int32 b) => (y) { r = Range(a, b, a) y = ReduceMax(r) }",
            {"a": np.array(1, np.int32), "b": np.array(2**24 + 2, np.int32)},
            {},
        ),
        (
            "(float[n, 3] x, int64[m, k] i) => (y) { y = GatherND(x, i) }",
            {"x": draw(2, 3), "i": np.zeros((2, 0), np.int64)},
            {},
        ),
        (
            "(float[2, 3] x, int64[1] s) => (y) { y = Reshape(x, s) }",
            {"x": draw(2, 3), "s": np.array([6])},
            {"disable_layers": "Reshape"},
        ),
        (
            '(float[] x, int64[n] p) => (y) { y = Pad<mode = "edge">(x, p) }',
            {"x": draw(*[1] * 8, 2), "p": np.array([0] * 17 + [3])},
            {},
        ),
    ],
    ids=["a long range", "no indices", "a disabled layer", "a high rank"],
)
def test_a_refusal_that_only_a_run_shows(devices, text, feed, options):
    model = parse(text)
    assert_same(start(devices, model, **options).run(None, feed), expected_outputs(model, feed))


@pytest.mark.parametrize(
    ("text", "layer"),
    [
        ("(float[] x) => (y) { y = Softmax(x) }", "Softmax"),
        ("(float[n, 3] x, int64[4] p) => (y) { y = Pad(x, p) }", "Pad"),
        ('(float[n] x) => (y) <bool t = {1}> { y = Dropout(x, "", t) }', "Pad"),
    ],
    ids=["an unknown rank", "a shape from the run", "training"],
)
def test_a_refusal_that_any_run_would_show_claims_nothing(devices, text, layer):
    assert fused_nodes(start(devices, parse(text), disable_layers=layer)) == []


def test_a_context_model_is_refused(devices, tmp_path):
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices, {})
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", str(tmp_path / "context.onnx"))
    model = parse("(float[n] x) => (y) { y = Relu(x) }").SerializeToString()
    with pytest.raises(Exception, match=r"clfuse: ep\.context_enable is not supported"):
        onnxruntime.InferenceSession(model, options, enable_fallback=False)
