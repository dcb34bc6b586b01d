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
from .rows import MAIN, ROWS
from .targets import COMPARISONS, Ratio

TINY = "kernel/gemm256-fp32"
AGAINST_COMPILED, _, AGAINST_OPENCL, *_ = COMPARISONS


def gather(*results):
    return {(each.row, each.peer): each for each in results}


def on_h100(row, peer, milliseconds, run="first", device="NVIDIA H100", **rest):
    return Result(row, peer, run, milliseconds=milliseconds, device=device, error=0, **rest)


def test_pieces_merge_into_one_report(host, tmp_path):
    common = [sys.executable, "-m", "tests.bench", "--rows", TINY, "--cache", tmp_path / "cache"]
    call([*common, "--peers", "onnxruntime", "--output", tmp_path / "first"])
    second = ["--peers", "clfuse-fp32", "--host", host.path, "--output", tmp_path]
    printed = call([*common, *second, "--merge", tmp_path / "first/results.json"])

    results = load(tmp_path / "results.json")
    assert set(results) == {(TINY, "onnxruntime"), (TINY, "clfuse-fp32")}
    assert all(each.milliseconds > 0 and each.error < 1e-4 for each in results.values())
    assert printed.count("TFLOP/s") == 2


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
        ([0.7] * 8, "goal met"),
        ([0.5] * 7 + [1.1], "required met"),
        ([0.5] * 7 + [1.7], "missed"),
        ([1.3] * 8, "missed"),
        ([0.7] * 7, "incomplete (goal met so far)"),
    ],
)
def test_verdicts(times, verdict):
    ours = [on_h100(row.name, "clfuse-fp16", time) for row, time in zip(MAIN, times, strict=False)]
    results = gather(*ours, *(on_h100(row.name, "torch-fp16-compiled", 1) for row in MAIN))
    assert AGAINST_COMPILED.verdict(results) == verdict
    assert f"**{verdict}**" in report(results)


@pytest.mark.parametrize(
    ("peer", "expected"),
    [
        ({"milliseconds": 2}, Ratio(0.5, "")),
        ({"milliseconds": 2, "run": "second"}, Ratio(0.5, "~")),
        ({"milliseconds": 8}, Ratio(1 / 3.96, "*")),
        ({"milliseconds": 2, "device": "another"}, Ratio(1 / 3.96, "*")),
    ],
)
def test_the_best_opencl_peer_counts_and_stand_ins_are_marked(peer, expected):
    row = "main/resnet50@1"
    results = gather(on_h100(row, "clfuse-fp32-portable", 1), on_h100(row, "tinygrad", **peer))
    assert AGAINST_OPENCL.ratios(results) == {row: expected}


def test_kernels_are_rated_against_their_ceilings():
    results = gather(
        on_h100("kernel/copy-fp32", "torch-fp32", 1, traffic_bytes=3e9),
        on_h100("kernel/softmax-fp32", "clfuse-fp32", 1, traffic_bytes=2.7e9),
        on_h100("kernel/gemm4096-fp16", "clfuse-fp16", 0.25, traffic_bytes=1),
        on_h100("kernel/gemm4096-fp16", "torch-fp16", 0.2, traffic_bytes=1),
    )
    text = " ".join(report(results).split())
    assert "| 2700 GB/s | 90% | required met |" in text
    assert "| 549.8 TFLOP/s | 80% | missed |" in text
