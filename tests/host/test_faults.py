"""The host and the real plugin, on drivers that the fault layer makes broken or small."""

from pathlib import Path

import pytest

from tests.host.graphs import (
    DIGITS,
    assert_outputs_are_right,
    diamond,
    node,
    save_model,
    save_random,
)


@pytest.fixture
def on(host, build):
    def run(role, *arguments, status=0):
        layer = build / "tests/faults/libfault_layer.so"
        variables = {"OPENCL_LAYERS": layer, "FAULT_LAYER": role, "CLFUSE_CACHE_DIR": "off"}
        return host(*arguments, env=variables, status=status)

    return run


RUN = ("--input", "x.npy", "--output-dir", "out")


def test_a_failed_build_leads_to_a_plainer_schedule_and_then_the_next_backend(on):
    x = save_random("x.npy", 3, 5)
    notes = on("broken-compiler", "run", diamond(), *RUN).stderr
    assert_outputs_are_right("model.onnx", "out", x=x)
    _, later = notes.split("planning again with the schedule registers")
    assert "a planted mistake" in later
    assert "CpuRef" in later


def test_a_failed_build_with_no_next_backend_gives_the_log(on):
    save_random("x.npy", 3, 5)
    result = on("broken-compiler", "run", diamond(), *RUN, "--backend", "ClFuse", status=1)
    assert "a planted mistake" in result.stderr.rsplit("clfuse-host:", 1)[1]


def test_a_device_that_is_lost_in_a_run_is_an_error_with_no_fallback(on):
    save_random("x.npy", 3, 5)
    assert "the device failed" in on("lost-device", "run", diamond(), *RUN, status=1).stderr
    assert not list(Path().glob("out/*"))


def test_a_model_is_right_on_a_small_gpu(on):
    image = save_random("x.npy", 2, 1, 8, 8)
    assert not on("small-gpu", "run", DIGITS, *RUN, "--backend", "ClFuse").stderr
    assert_outputs_are_right(DIGITS, "out", image=image)


def test_a_tensor_that_cannot_fit_is_refused_by_name(on):
    model = save_model([node("Mul", "x y", "outer")], {"x": [4096, 1], "y": [1, 2049]}, ["outer"])
    message = on("small-gpu", "plan", model, "--backend", "ClFuse", status=1).stderr
    assert "'outer'" in message
    assert "33570816 bytes, which does not fit" in message
