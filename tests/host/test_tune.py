"""`tune`, and what becomes of its file."""

import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.host.graphs import assert_outputs_are_right, node, save_model, save_random

FILE = Path("results/tuning.txt")
MODEL = ("model.onnx", "--option", f"tuning_file={FILE}")
ONE_ROUND = ("tune", *MODEL, "--seconds", "0")
HEADER = "clfuse-tuning 1\n"
FOREIGN = "device=Another GPU\tflavour=mint\tnanoseconds=5\n"


@pytest.fixture(autouse=True)
def _model(_workspace):
    save_model([node("MatMul", "a b", "y")], {"a": [40, 16], "b": [16, 48]}, ["y"])
    FILE.parent.mkdir()


def measurements(file=FILE):
    lines = file.read_text().splitlines()[1:]
    rows = [dict(field.split("=", 1) for field in line.split("\t")) for line in lines]
    return [row for row in rows if row["nanoseconds"] != "chosen"]


def store(rows, header=HEADER, ending="\n"):
    lines = ("\t".join(f"{name}={value}" for name, value in row.items()) for row in rows)
    FILE.write_bytes((header + ending.join(lines)).encode())


def kernels(host, *options):
    return [kernel["name"] for kernel in host.json("plan", *MODEL, *options)["kernels"]]


def test_a_search_resumes_and_later_runs_take_its_choice(host):
    untuned = kernels(host)
    report = host.json(*ONE_ROUND)
    assert [report[key] for key in ("problems", "rounds", "tried", "rejected")] == [1, 1, 1, 0]
    assert not report["complete"]
    assert min(report["untuned_ms"], report["tuned_ms"]) > 0
    assert "tune again" in host(*ONE_ROUND).stdout
    first, second = measurements()
    assert first | {"nanoseconds": 0} != second | {"nanoseconds": 0}

    rows = [first | {"nanoseconds": 2}, second | {"nanoseconds": 1}]
    choices = [row | {"nanoseconds": "chosen"} for row in rows]
    store(rows)  # as a search leaves them that is killed before its finals
    assert kernels(host) == untuned
    store([*rows, choices[1]])
    tuned = kernels(host)
    assert tuned != untuned
    assert kernels(host, "--option", "tuning_file=off") == untuned
    inputs = {"a": save_random("a.npy", 40, 16), "b": save_random("b.npy", 16, 48)}
    host("run", *MODEL, "--input", "a=a.npy", "--input", "b=b.npy", "--output-dir", "out")
    assert_outputs_are_right("model.onnx", "out", **inputs)

    store([choices[1], choices[0], *rows])
    assert kernels(host) == untuned
    store([*rows, *choices])
    assert kernels(host) == tuned
    store([*choices, rows[1] | {"nanoseconds": "rejected"}])
    assert kernels(host) == untuned

    store(choices, header="\ufeffclfuse-tuning 1\r\n", ending="\r\n")
    assert kernels(host) == tuned
    store([rows[0], rows[1] | {"nanoseconds": "soon"}, choices[1]])
    assert kernels(host) == tuned
    assert "tuning.txt, first line 3: 'soon'" in host("plan", *MODEL).stderr
    for change in ({"device": "Another GPU"}, {"flavour": "mint"}, {"nanoseconds": "rejected"}):
        store([rows[0], choices[1] | change])
        assert kernels(host) == untuned
        assert host("plan", *MODEL).stderr == ""


def test_a_search_ends_when_nothing_is_left(host):
    save_model([node("MatMul", "a b", "y")], {"a": [1, 8], "b": [8, 4]}, ["y"])
    arguments = ("tune", "model.onnx", "--seconds", 1000, "--option", "cache_dir=new/cache")
    report = host.json(*arguments)
    assert report["complete"]
    assert report["tuning_file"] == "new/cache/tuning.txt"
    assert len(measurements(Path("new/cache/tuning.txt"))) == report["tried"] > 0
    assert host.json(*arguments)["tried"] == 0


def test_searches_share_a_file_and_keep_what_it_held(host):
    before = HEADER + "# mine\n" + FOREIGN + "damaged"
    Path("linked.txt").write_text(before)
    FILE.symlink_to("../linked.txt")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: host(*ONE_ROUND), range(3)))
    after = Path("linked.txt").read_text()
    assert after.startswith(before + "\n")
    assert after.count("\tschedule=") - after.count("=chosen") == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [("clfuse-tuning 2\n" + FOREIGN, "is of version 2"), ("my notes\n", "is not a tuning file")],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(host, text, words):
    FILE.write_text(text)
    assert f"tuning.txt {words}" in host("plan", *MODEL).stderr
    assert f"tuning.txt {words}" in host(*ONE_ROUND, status=1).stderr.splitlines()[-1]
    assert FILE.read_text() == text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--option", "tuning_file=off"], "set the option tuning_file"),
        (["--option", "tuning_file=results"], "not a regular file"),
        (["--option", "tuning_file=model.onnx/tuning.txt"], "model.onnx/tuning.txt: Not a dir"),
        (["--backend", "CpuRef"], "CpuRef cannot be tuned"),
    ],
)
def test_a_search_that_cannot_be_done_says_why(host, options, words):
    assert words in host("tune", "model.onnx", *options, status=1).stderr


def test_a_kill_while_saving_leaves_the_old_file(host):
    limit = 4 << 20
    before = HEADER + FOREIGN * (2 * limit // len(FOREIGN))
    FILE.write_text(before)

    def die_at_the_limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    killed = subprocess.run([host.path, *ONE_ROUND], preexec_fn=die_at_the_limit)
    assert killed.returncode == -signal.SIGXFSZ
    assert Path(f"{FILE}.draft").stat().st_size == limit
    assert FILE.read_text() == before
    host(*ONE_ROUND)
    assert FILE.read_text().startswith(before + "device=")


def test_a_full_disk_while_saving_leaves_the_old_file(host):
    limit = 4 << 20
    before = HEADER + FOREIGN * (2 * limit // len(FOREIGN))
    FILE.write_text(before)
    result = subprocess.run(
        [host.path, *ONE_ROUND],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        restore_signals=False,  # Python ignores SIGXFSZ, so the write fails instead
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "cannot write the tuning file" in result.stderr
    assert FILE.read_text() == before
    assert not Path(f"{FILE}.draft").exists()
