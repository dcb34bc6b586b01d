"""Initializers that a session replaces, or that a run may."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.models.provider import open_session
from tests.onnx.support import assert_same, draw, parse

# ONNX Runtime keeps small and large initializers in different ways.
SIZES = [4, 1 << 15]


def save(folder, size, listed, external):
    inputs = f"float[{size}] x, float[{size}] w" if listed else f"float[{size}] x"
    text = f"({inputs}) => (float[{size}] y) {{ t = Add(x, w) y = Mul(t, v) }}"
    model = parse(text, w=draw(size), v=draw(size, seed=1))
    onnx.save(model, folder / "model.onnx", save_as_external_data=external, size_threshold=0)
    return folder / "model.onnx"


def check(session, w, /, **feeds):
    x = draw(len(w), seed=2)
    assert_same(session.run(None, {"x": x} | feeds), [(x + w) * draw(len(w), seed=1)])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("method", "listed", "external"),
    [
        ("add_initializer", False, False),
        ("add_initializer", False, True),
        ("add_initializer", True, False),
        ("add_external_initializers", False, True),
    ],
)
def test_a_replaced_weight_is_used(devices, tmp_path, size, method, listed, external):
    nines = np.full(size, 9, np.float32)
    value = onnxruntime.OrtValue.ortvalue_from_numpy(nines)
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices, {})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if method == "add_initializer":
        options.add_initializer("w", value)
    else:
        options.add_external_initializers(["w"], [value])
    path = save(tmp_path, size, listed, external)
    session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    check(session, nines)
    if listed:
        check(session, -nines, w=-nines)
    check(session, nines)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("external", [False, True])
def test_a_default_gives_way_to_what_each_run_feeds(devices, tmp_path, size, external):
    """The fed array starts as the default's equal, and then changes in place."""
    session = open_session(devices, save(tmp_path, size, True, external), {})
    default, fed = draw(size), draw(size)
    for _ in range(3):
        check(session, fed, w=fed)
        check(session, default)
        fed[-1] += 1


def test_an_array_may_lie_where_an_ort_files_default_was_shown(devices, tmp_path):
    """That memory is freed after compiling, so one of many new arrays is likely to get it."""
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    for size in [1 << 14, 1 << 15, 1 << 16]:
        default = draw(size)
        onnxruntime.InferenceSession(save(tmp_path, size, True, False), options)
        session = open_session(devices, tmp_path / "model.ort", {})
        for fed in [default.copy() for _ in range(30)]:
            check(session, fed, w=fed)
            fed += 1
            check(session, fed, w=fed)


def test_defaults_are_uploaded_only_when_fed(python, build):
    layer = build / "tests/faults/libfault_layer.so"
    python("-m", "tests.onnxruntime.watched", "defaults", build, OPENCL_LAYERS=layer)


def test_a_default_may_decide_a_shape(devices):
    model = parse("(float[6] x, int64[k] s) => (y) { y = Reshape(x, s) }", s=[2, 3])
    session = open_session(devices, model.SerializeToString(), {})
    for shape in [None, (3, 2), (2, 3, 1), None]:
        (y,) = session.run(None, {"x": draw(6)} | ({"s": np.array(shape)} if shape else {}))
        assert_same([y], [draw(6).reshape(shape or (2, 3))])
