"""An index just outside its axis, which only Oclgrind would see being read."""

import subprocess

import numpy as np
import onnx
import pytest

from tests.conftest import ROOT
from tests.onnx.support import parse

SKIPPED = 77


@pytest.mark.parametrize("schedule", ["cache", "local"])
@pytest.mark.parametrize("index", [4, -5])
@pytest.mark.parametrize("operator", ["Gather", "GatherElements", "GatherND"])
def test_a_gather_reads_nothing_outside_its_tensor(host, tmp_path, operator, index, schedule):
    text = f"(float[4] x, int64[1] i) => (y) {{ y = {operator}(x, i) }}"
    onnx.save(parse(text), tmp_path / "model.onnx")
    np.save(tmp_path / "i.npy", np.array([index]))
    np.save(tmp_path / "x.npy", np.ones(4, np.float32))
    command = [ROOT / "tests/sweeps/under_oclgrind.sh", host.path, "run", "model.onnx"]
    command += ["--backend=ClFuse", f"--option=schedule={schedule}", "--option=cache_dir=off"]
    command += ["--input=x=x.npy", "--input=i=i.npy"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if result.returncode == SKIPPED:
        pytest.skip("needs Oclgrind")
    assert result.returncode == 1
    assert "out of range" in result.stderr
    assert "Invalid read" not in result.stdout
