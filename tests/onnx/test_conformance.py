"""ONNX's own cases: none may be wrong, and none that passes may become a refusal."""

import os

import pytest

from tests.conftest import ROOT
from tests.onnx import conformance

pytestmark = pytest.mark.skipif(not conformance.CASES.exists(), reason="needs onnx 1.21's cases")


@pytest.mark.parametrize("backend", ["CpuRef", pytest.param("ClFuse", marks=pytest.mark.slow)])
def test_the_counts_are_as_documented(host, backend):
    cases = sorted(conformance.CASES.glob("test_*"))
    outcomes = conformance.run_cases(cases, host.path, backend, os.cpu_count())
    assert [outcome for outcome in outcomes if outcome.verdict == "wrong"] == []
    passed = sum(outcome.verdict == "passed" for outcome in outcomes)
    assert f"{passed:,} pass" in (ROOT / "docs/onnx.md").read_text()


def test_old_exports_pass_unless_they_are_float64(host):
    """PyTorch wrote these at opset 6."""
    cases = sorted(conformance.CASES.parent.glob("pytorch-*/test_*"))
    outcomes = conformance.run_cases(cases, host.path, "CpuRef", os.cpu_count())
    assert sum(outcome.verdict == "passed" for outcome in outcomes) > 100
    assert [each for each in outcomes if each.reason and "is float64" not in each.reason] == []


def test_a_wrong_result_is_counted_as_wrong(host, tmp_path):
    case = tmp_path / "test_swapped"
    case.mkdir()
    (case / "model.onnx").symlink_to(conformance.CASES / "test_add" / "model.onnx")
    (case / "test_data_set_0").symlink_to(conformance.CASES / "test_sub" / "test_data_set_0")
    (outcome,) = conformance.run_cases([case], host.path, "CpuRef", 1)
    assert outcome.verdict == "wrong"
    assert "60 differ" in outcome.reason
