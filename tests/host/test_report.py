"""`clfuse-host report`, on a sound device and on ones that fail in each way."""

import getpass
import re
import socket

import pytest

FP32 = ("--precision", "fp32")


def proxy(fault):
    return ("report", "--backend", "Proxy", "--option", f"fault={fault}")


def problems(report):
    return [check for check in report["checks"] if "repeat" in check]


@pytest.fixture
def faulty(build):
    layer = build / "tests/faults/libfault_layer.so"
    return lambda role: {"OPENCL_LAYERS": layer, "FAULT_LAYER": role, "CLFUSE_CACHE_DIR": "off"}


@pytest.fixture
def _on_pocl(host):
    if (
        "Portable Computing"
        not in host("report", "--only", "device", *FP32).stdout.split("using")[1]
    ):
        pytest.skip("only PoCL takes more flags for its compiler")


def test_a_sound_device_is_described_and_passes(host):
    result = host("report", "--only", "binary:1", *FP32)
    assert not result.stderr
    assert re.search(r"^  device +\S.*\n  driver +\S", result.stdout, re.MULTILINE)
    assert re.search(r"schedule \w+", result.stdout)
    assert re.search(r"binary +1 passed", result.stdout)
    assert re.search(r"map +1 of 1", result.stdout)


def test_ceilings_are_measured_on_a_gpu_too_small_for_the_usual_tensors(host, faulty):
    report = host.json("report", "--only", "ceilings", *FP32, env=faulty("small-gpu"))
    assert report["checks"][-1]["gb_per_s"] > 0
    assert report["checks"][-1]["tflop_per_s"] > 0


def test_a_typical_layer_is_timed_and_compared(host):
    layer = host.json("report", "--only", "mobilenet-3x3", *FP32)["checks"][-1]
    assert layer["gb_per_s"] * layer["ms"] * 1e6 == pytest.approx(2 * 4 * 56 * 56 * 144 * 4, 0.01)
    (wrong,) = problems(host.json(*proxy("wrong_relu"), "--only", "mobilenet-3x3", *FP32, status=1))
    assert "relative error" in wrong["reason"]


def test_a_wrong_case_is_singled_out_with_a_command_that_repeats_it(host):
    (wrong,) = problems(host.json(*proxy("wrong_relu"), "--only", "activation", *FP32, status=1))
    assert wrong["outcome"] == "FAILED"
    assert "Function=ReLu" in wrong["layers"]
    assert re.search(r"--only activation:\d+$", wrong["repeat"])
    assert wrong["reason"] in host(*wrong["repeat"].split()[1:], status=1).stdout


@pytest.mark.parametrize(
    ("role", "words"),
    [("lost-device", "the device failed"), ("broken-compiler", "<path>:1:2: a planted mistake")],
)
def test_a_failing_driver_is_reported(host, faulty, role, words):
    result = host("report", "--only", "binary:1", *FP32, env=faulty(role), status=1)
    assert "FAILED: clfuse-host report --precision fp32 --only binary:1\n" in result.stdout
    assert words in result.stdout
    assert result.stderr == "clfuse-host: 1 check had a problem\n"


@pytest.mark.usefixtures("_on_pocl")
def test_a_right_result_from_a_plainer_plan_is_a_problem(host):
    flags = "-D__atomic_load_n=absent -cl-opt-disable"  # only chains use it
    variables = {"POCL_EXTRA_BUILD_FLAGS": flags, "CLFUSE_CACHE_DIR": "off"}
    (warned,) = problems(
        host.json("report", "--only", "binary:1-2", *FP32, env=variables, status=1)
    )
    assert warned["outcome"] == "WARNED"
    assert "planning again" in warned["messages"]


def start_calibration(host, faulty, tmp_path):
    variables = faulty("gpu") | {"CLFUSE_CACHE_DIR": tmp_path / "cache"}
    arguments = ("report", "--only", "device", *FP32)
    # A compiler that builds nothing ends the calibration at once, with a step in its journal.
    host(*arguments, env=variables | {"POCL_EXTRA_BUILD_FLAGS": "-Dkernel=absent"}, status=1)
    (journal,) = (tmp_path / "cache").glob("calibration-*.txt")
    return arguments, variables, journal


@pytest.mark.usefixtures("_on_pocl")
def test_a_path_that_failed_an_earlier_calibration_is_a_problem(host, faulty, tmp_path):
    arguments, variables, journal = start_calibration(host, faulty, tmp_path)
    steps = ["other-schedule", "dots", "images", "shuffles", "larger-tiles", "smaller-tiles"]
    journal.write_text("".join(f"{step} failed\n" for step in steps))
    assert "other-schedule failed" in host(*arguments, env=variables, status=1).stdout


@pytest.mark.usefixtures("_on_pocl")
def test_calibrating_is_no_problem(host, faulty, tmp_path):
    arguments, variables, journal = start_calibration(host, faulty, tmp_path)
    journal.write_text("other-schedule won\nlarger-tiles lost\nsmaller-tiles lost\n")
    result = host(*arguments, env=variables | {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"})
    assert re.search("calibration: images (won|lost)", result.stdout)


def test_a_crash_while_the_device_opens_is_tried_again(host):
    report = host.json(*proxy("crashes_twice_at_first"), "--only", "binary:1", *FP32, status=1)
    assert [check["outcome"] for check in report["checks"]] == ["CRASHED"] * 2 + ["passed"] * 2
    assert "Pretend GPU" in report["checks"][0]["messages"]


def test_a_layer_that_would_go_to_the_reference_is_a_problem(host):
    declined = ("--option", "disable_layers=ElementwiseBinary")
    assert "was refused" in host("report", "--only", "binary:1", *declined, status=1).stdout


def test_the_report_goes_on_after_crashes_and_stays_short(host):
    text = host(*proxy("crashes"), *FP32, "--seconds", 1, status=1).stdout
    assert re.search(r"matmul +4 CRASHED\n.*--only matmul:0\n.*signal 9", text)
    assert re.search(r"convolution +4 CRASHED", text)
    assert "had a problem" in text
    assert text.count("\n") < 250


def test_a_hang_is_stopped(host):
    report = host.json(*proxy("hangs"), "--only", "binary:1", "--seconds", 0.2, status=1)
    assert [check["outcome"] for check in problems(report)] == ["TIMED OUT"] * 2


def test_a_slow_device_keeps_to_the_time_and_names_what_was_left_out(host):
    result = host(*proxy("hangs"), "--seconds", 0.5, status=1)
    assert re.search(r"left out: .*odd-partners\n", result.stdout)
    assert re.search(r"It took [0-5] s", result.stdout)
    assert "no time to check anything" in result.stderr


def test_nothing_personal_is_printed(host, tmp_path):
    lines = {
        "in /srv/secret/a.cl:3:1: error": "in <path>:3:1: error",
        "-I../secret 'C/secret.h' (~/SECRET)": "<path> '<path>' (<path>)",
        "/home/Ann Secret Smith/x is full": "<path> is full",
        "\033[1m/secret\033[0m and secret-cache": "<path> and <path>",
        "by ann, not Hannah": "by <user>, not Hannah",
        "a / b on a Radeon 540/540X": "a / b on a Radeon 540/540X",
    }
    names = [getpass.getuser(), socket.gethostname(), str(tmp_path)]
    variables = {
        "GOSSIP": "\n".join([*lines, " ".join(names)]),
        "HOME": "/home/Ann Secret Smith",
        "CLFUSE_CACHE_DIR": "secret-cache",
        "SUDO_USER": "ann",
    }
    result = host(*proxy("gossips"), "--only", "binary:1", *FP32, env=variables, status=1)
    for scrubbed in lines.values():
        assert result.stdout.count(scrubbed) == 2  # it is both printed and logged
    assert len(re.findall(r"<(user|host)> <(user|host)> <path>\n", result.stdout)) == 2
    assert "secret" not in (result.stdout + result.stderr).lower()


def test_paths_in_arguments_are_not_printed(host):
    result = host("report", "--only", "device", "--option", "cache_dir=secret")
    assert "secret" not in result.stdout
    assert "secret" not in host("report", "--plugin-dir", "secret", status=1).stderr


@pytest.mark.usefixtures("no_driver")
def test_without_a_driver_nothing_passes(host):
    report = host.json("report", status=1)
    assert report["passed"] == 0
    assert "no OpenCL driver" in problems(report)[0]["reason"]


@pytest.mark.parametrize(
    ("choice", "status"),
    [("nothing", 1), ("ceilings:1", 1), ("matmul:0-99", 1), ("matmul:3-2", 2), ("matmul:", 2)],
)
def test_a_wrong_choice_is_refused(host, choice, status):
    assert not host("report", "--only", choice, status=status).stdout
