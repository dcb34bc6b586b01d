"""The benchmark's plumbing and arithmetic. No test here depends on how fast anything is."""

import sys

import pytest

from tests.bench.__main__ import parse_arguments
from tests.models.cases import Cache
from tests.models.host import Host
from tests.models.process import call

from .race import Race
from .report import report
from .results import Result, add, load
from .rows import MAIN, OTHER, PORTABLE, ROWS, UNSEEN
from .targets import COMPARISONS, Ratio

TINY = "kernel/gemm256-fp32"
ON_MAIN, ON_THE_REST, *_ = COMPARISONS
AGAINST_OPENCL = next(each for each in COMPARISONS if "tinygrad" in each.peers)


def gather(*results):
    return {(each.row, each.peer): each for each in results}


def on_h100(row, peer, milliseconds, run="first", device="NVIDIA H100", **rest):
    return Result(row, peer, run, milliseconds=milliseconds, device=device, error=0, **rest)


def test_pieces_merge_into_one_report(host, tmp_path):
    common = [sys.executable, "-m", "tests.bench", "--rows", TINY, "--cache", tmp_path / "cache"]
    call([*common, "--peers", "onnxruntime", "--output", tmp_path / "first"])
    second = ["--peers", "clfuse-fp32", "--host", host.path, "--output", tmp_path]
    second += ["--profile", "30,0.1"]
    printed = call([*common, *second, "--merge", tmp_path / "first/results.json"])

    results = load(tmp_path / "results.json")
    assert set(results) == {(TINY, "onnxruntime"), (TINY, "clfuse-fp32")}
    assert all(each.milliseconds > 0 and each.error < 1e-4 for each in results.values())
    assert printed.count("TFLOP/s") == 2
    (profile,) = (tmp_path / "profiles").iterdir()
    assert "| 100.0% |" in profile.read_text()


@pytest.mark.parametrize("text", [None, "not JSON", '[{"colour": 1}]'])
def test_a_file_that_cannot_be_merged_is_named(text, tmp_path, monkeypatch, capsys):
    file = tmp_path / "results.json"
    if text:
        file.write_text(text)
    monkeypatch.setattr(sys, "argv", ["bench", "--merge", str(file)])
    with pytest.raises(SystemExit):
        parse_arguments()
    assert f"cannot read results from '{file}'" in capsys.readouterr().err


def test_a_time_is_not_lost_to_an_absent_peer_or_another_device():
    first = on_h100(TINY, "torch-fp32", 1)
    results = gather(first)
    add(results, Result(TINY, "torch-fp32", "second", problem="absent: no CUDA device"))
    with pytest.raises(SystemExit, match="another --output"):
        add(results, on_h100(TINY, "torch-fp32", 2, device="a CPU"))
    assert results == gather(first)
    wrong = Result(TINY, "torch-fp32", "third", problem="wrong: NaN")
    add(results, wrong)
    assert results == gather(wrong)


def test_a_wrong_output_gets_no_time(tmp_path):
    cache, row = Cache(tmp_path), ROWS[TINY]
    directory = row.case(cache).directory
    (directory / "expected_0.npy").write_bytes((directory / "x0.npy").read_bytes())
    (result,) = Race(Host(), cache, ["onnxruntime"], "now").results([row])
    assert result.milliseconds is None
    assert result.problem.startswith("wrong")


@pytest.mark.parametrize(
    ("times", "verdict"),
    [
        ([0.45] * 8, "goal met"),
        ([0.55] * 7 + [1.1], "required met"),
        ([0.7] * 8, "missed"),
        ([0.45] * 7, "incomplete (goal met so far)"),
    ],
)
def test_verdicts(times, verdict):
    ours = [on_h100(row.name, "clfuse-fp16", time) for row, time in zip(MAIN, times, strict=False)]
    results = gather(*ours, *(on_h100(row.name, "torch-fp16-compiled", 1) for row in MAIN))
    assert ON_MAIN.verdict(results) == verdict
    assert f"**{verdict}**" in report(results)


@pytest.mark.parametrize(
    ("last", "verdict"), [(0.5, "goal met"), (0.9, "required met"), (1.1, "missed")]
)
def test_unseen_rows_count_and_are_also_given_apart(last, verdict):
    rows = [row.name for row in OTHER + UNSEEN]
    results = gather(
        *(on_h100(row, "clfuse-fp16", last if row == rows[-1] else 0.5) for row in rows),
        *(on_h100(row, "torch-fp16-compiled", 1) for row in rows),
    )
    assert ON_THE_REST.verdict(results) == verdict
    assert "torch-fp16-autotuned: unseen\n" in report(results)


def test_a_third_of_the_architectures_are_unseen():
    unseen = {row.export.model.name for row in UNSEEN}
    assert 3 * len(unseen) >= len(OTHER + UNSEEN)
    assert not unseen & {row.export.model.name for row in MAIN + OTHER + PORTABLE}


@pytest.mark.parametrize(
    ("autotuned", "expected"),
    [
        ({"milliseconds": 2}, Ratio(0.5, "torch-fp16-autotuned", "")),
        ({"milliseconds": 2, "run": "second"}, Ratio(0.5, "torch-fp16-autotuned", "~")),
        ({"milliseconds": 8}, Ratio(0.25, "torch-fp16-compiled", "")),
        ({"milliseconds": None, "problem": "wrong"}, Ratio(0.25, "torch-fp16-compiled", "")),
    ],
)
def test_the_faster_pytorch_counts(autotuned, expected):
    row = "main/resnet50@1"
    results = gather(
        on_h100(row, "clfuse-fp16", 1),
        on_h100(row, "torch-fp16-compiled", 4),
        on_h100(row, "torch-fp16-autotuned", **autotuned),
    )
    assert ON_MAIN.ratios(results) == {row: expected}


@pytest.mark.parametrize(("device", "counts"), [("NVIDIA H100", True), ("another", False)])
def test_an_opencl_peer_counts_only_on_the_same_device(device, counts):
    row = "main/resnet50@1"
    ours, theirs = (
        on_h100(row, "clfuse-fp32-portable", 1),
        on_h100(row, "tinygrad", 2, device=device),
    )
    assert bool(AGAINST_OPENCL.ratios(gather(ours, theirs))) == counts


def test_a_cold_start_is_graded():
    results = gather(on_h100("main/resnet50@1", "clfuse-fp16-cold", 1, startup_ms=2000))
    assert "Required 2.9; goal 1.5: **required met**" in report(results)


def test_kernels_are_rated_against_their_ceilings():
    results = gather(
        on_h100("kernel/copy-fp32", "torch-fp32", 1, traffic_bytes=3e9),
        on_h100("kernel/softmax-fp32", "clfuse-fp32", 1, traffic_bytes=2.7e9),
        on_h100("kernel/gemm4096-fp16", "clfuse-fp16", 0.25, traffic_bytes=1),
        on_h100("kernel/gemm4096-fp16", "torch-fp16", 0.2, traffic_bytes=1),
    )
    text = " ".join(report(results).split())
    assert "| 2700 GB/s | 90% | required met |" in text
    assert "| 549.8 TFLOP/s | 80% | |" in text
    assert "Required 1.03; goal 0.97: **missed**" in text
