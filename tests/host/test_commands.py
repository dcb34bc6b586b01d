"""What each command prints and writes when all is well, and what --check and verify catch."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.host.graphs import (
    DEMO,
    DIGITS,
    assert_outputs_are_right,
    diamond,
    node,
    save_model,
    save_random,
)

ONE_DIGIT = (DIGITS, "--shape", "image=1x1x8x8")
QUICKLY = ("--runs", 3, "--warm-up", 0)


def test_backends_are_found_with_no_configuration(host, monkeypatch):
    monkeypatch.delenv("CLFUSE_PLUGIN_PATH")
    report = host.json("backends")
    assert [plugin["id"] for plugin in report["backends"]] == ["ClFuse", "CpuRef"]
    assert all(Path(plugin["path"]).is_file() for plugin in report["backends"])
    assert report["backends"][0]["devices"][0]["name"]
    assert report["skipped"] == []


@pytest.mark.parametrize("backend", ["CpuRef", "ClFuse"])
def test_the_demo_reads_its_digits(host, backend):
    inputs = [f"--input={DEMO}/samples/{digit}.png" for digit in range(10)]
    runs = host.json("run", DIGITS, *inputs, "--top", 1, "--check", "--backend", backend)["runs"]
    assert [run["top"][0][0]["class"] for run in runs] == list(range(10))
    assert all(run["check"]["passed"] for run in runs)
    assert not any(run["programs_built"] for run in runs[1:])


@pytest.mark.parametrize("backend", ["CpuRef", "ClFuse"])
def test_one_model_runs_at_many_shapes(host, backend):
    nodes = [node("MatMul", "x w", "product"), node("Softmax", "product", "y")]
    model = save_model(nodes, {"x": ["length", 8], "w": [8, 6]}, ["y"])
    lengths = [3, 5, 7, 9, 11, 13, 15, 17, 3]
    w = save_random("w.npy", 8, 6)
    xs = [save_random(f"{length}.npy", length, 8) for length in lengths]
    inputs = ["--input=w=w.npy", *[f"--input=x={length}.npy" for length in lengths]]
    report = host.json("run", model, *inputs, "--output-dir", "out", "--backend", backend)
    for index, x in enumerate(xs):
        assert_outputs_are_right(model, f"out/run_{index}", x=x, w=w)
    built = [run["programs_built"] for run in report["runs"]]
    assert sum(built) == report["programs_built"]
    assert bool(built[0]) == (backend == "ClFuse")
    assert sum(map(bool, built)) <= 4


def test_inputs_of_several_runs_must_pair_up(host):
    model = save_model([node("Add", "a b", "y")], {"a": [1], "b": [1]}, ["y"])
    message = host("run", model, *["--input=a=f"] * 2, *["--input=b=f"] * 3, status=1).stderr
    assert "'a' has 2 files and another has 3" in message


@pytest.mark.parametrize("position", [0, 3, 6])
def test_check_names_the_first_layer_that_differs(host, position):
    names = ["x", *[f"layer{index}" for index in range(7)]]
    nodes = [
        node("Relu" if index in (position, 6) else "Tanh", names[index], names[index + 1])
        for index in range(7)
    ]
    save_random("x.npy", 3, 5)
    line = ["run", save_model(nodes, {"x": [3, 5]}, names[-1:]), "--input", "x.npy", "--check"]
    line += ["--backend", "Proxy", "--option", "fault=wrong_relu", "--json"]
    result = host(*line, status=1)
    assert f"the first layer that differs is 'layer{position}' (Activation)" in result.stderr
    assert json.loads(result.stdout)["runs"][0]["check"]["first_layer"] == f"layer{position}"
    host(*line, "--tolerance", 100)


def test_plan_shows_the_fused_kernels(host):
    report = host.json("plan", *ONE_DIGIT)
    [workload] = report["workloads"]
    assert workload["backend"] == "ClFuse"
    assert 0 < workload["launches"] <= workload["kernels"] == len(report["kernels"]) <= 8
    assert report["scratch_bytes"] > 0
    [residual] = [kernel for kernel in report["kernels"] if "/0/Add" in kernel["layers"]]
    assert {"/0/second/second.0/Conv", "/0/Relu_2"} <= set(residual["layers"])

    table = host("plan", *ONE_DIGIT).stdout
    for kernel in report["kernels"]:
        assert all(text in table for text in (kernel["schedule"], kernel["boundary"]))
        assert all(layer in table for layer in kernel["layers"])


def test_plan_writes_sources_and_a_picture(host):
    options = ["--dump-kernels", "kernels", "--dot", "plan.dot", "--option=disable_layers=Softmax"]
    report = host.json("plan", *ONE_DIGIT, *options)
    sources = [path.read_text() for path in Path("kernels").glob("*.cl")]
    for kernel in report["kernels"]:
        assert any(kernel["name"] in source for source in sources)
    picture = subprocess.check_output(["dot", "-Tsvg", "plan.dot"], text=True)
    assert all(word in picture for word in ("ClFuse", "CpuRef", "Convolution2d", "Softmax"))


@pytest.mark.parametrize("backend", ["CpuRef", "ClFuse"])
def test_bench_times_a_run_that_can_be_checked(host, backend):
    line = ["bench", DIGITS, "--shape", "image=3x1x8x8", "--backend", backend, *QUICKLY]
    report = host.json(*line, "--output-dir", "out")
    assert report["runs"] == 3
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["max_ms"]
    assert {"device", "prepare_ms", "programs_built", "scratch_bytes"} <= report.keys()
    image = np.load("out/input_0.npy")
    assert image.all()
    assert len(np.unique(image)) > 100
    assert_outputs_are_right(DIGITS, "out", image=image)


def test_profile_and_trace_cover_every_kernel(host):
    options = ["--profile", "--trace", "trace.json", "--ceilings", "100,2", *QUICKLY]
    report = host.json("bench", *ONE_DIGIT, "--option", "disable_layers=Softmax", *options)
    *kernels, fallback = report["profile"]
    assert len(kernels) == report["workloads"][0]["kernels"]
    assert (fallback["name"], fallback["layers"]) == ("CpuRef", ["/1/Softmax"])
    for kernel in kernels:
        seconds = kernel["ms"] / 1e3
        assert kernel["gb_per_s"] == pytest.approx(kernel["bytes"] / seconds / 1e9)
        assert kernel["tflop_per_s"] == pytest.approx(kernel["operations"] / seconds / 1e12)
        floor = max(kernel["bytes"] / 100e9, kernel["operations"] / 2e12)
        assert kernel["floor_share"] == pytest.approx(floor / seconds)

    trace = json.loads(Path("trace.json").read_text())["traceEvents"]
    tracks = {each["tid"]: each["args"]["name"] for each in trace if each["name"] == "thread_name"}
    events = [each for each in trace if each["ph"] != "M"]
    assert [tracks[event["tid"]] for event in events] == ["ClFuse"] * len(kernels) + ["CpuRef"]
    assert [event["args"]["layers"] for event in events] == [
        row["layers"] for row in report["profile"]
    ]
    assert all(event["ph"] == "X" and event["dur"] > 0 for event in events)
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)


def test_profile_measures_its_ceilings(host):
    ceilings = host.json("bench", diamond(), "--profile", *QUICKLY)["ceilings"]
    assert ceilings["gb_per_s"] > 0
    assert ceilings["tflop_per_s"] > 0


def test_progress_shows_only_on_a_terminal(host):
    line = ["bench", diamond(), "--backend", "Proxy", "--runs=1", "--warm-up=0"]
    assert host(*line).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([host.path, *line], stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    os.close(terminal)
    assert os.read(screen, 1000) == b"\r\033[Kbuilding: 1 of 2\r\033[K"
    os.close(screen)


@pytest.mark.parametrize("backend", ["CpuRef", "ClFuse", "Proxy"])
def test_verify_passes_a_good_plugin(host, backend):
    report = host.json("verify", backend)
    assert report["passed"] >= 50
    assert report["failed"] == 0
    newer = [case for case in report["cases"] if case["name"].startswith(("resizing", "state"))]
    assert {case["outcome"] for case in newer} == {"passed"}


def test_verify_skips_what_a_plugin_declines(host):
    report = host.json("verify", "Proxy", "--option", "disable_layers=Gather")
    skipped = [case for case in report["cases"] if "declines Gather" in case.get("reason", "")]
    assert [case["outcome"] for case in skipped] == ["skipped"] * 2


@pytest.mark.parametrize(
    ("fault", "caught_by"),
    [
        ("wrong_relu", "layers: ReLU lets NaN through"),
        ("always_says_yes", "query: a wrong output shape is refused"),
        ("ignores_options", "options: an unknown key is an error that names it"),
        ("ignores_offsets", "handles: a sub-tensor is a view of its parent"),
        ("shortens_lifetimes", "handles: a pool keeps live handles apart"),
        ("takes_all_layers", "partition: a diamond without its middle has no cycle"),
        ("cannot_prepare", "workloads: an execution takes new handles"),
        ("serves_any_values", "resizing: values that make the graph invalid are declined"),
        ("ignores_resize", "resizing: each value that is served gives the right result"),
        ("hides_bad_indices", "state: a position past the capacity loses nothing"),
    ],
)
def test_verify_fails_a_wrong_plugin(host, fault, caught_by):
    result = host("verify", "Proxy", "--option", f"fault={fault}", status=1)
    assert f"{caught_by} ... failed: " in result.stdout
    assert "Proxy breaks the ABI" in result.stderr
