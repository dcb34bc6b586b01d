"""The benchmark's check and arithmetic. No test here depends on how fast anything is."""

from argparse import Namespace
from dataclasses import replace

import gguf
import numpy as np
import pytest

from tests.bench.llama.__main__ import check, tolerance_for
from tests.bench.llama.contestants import Contestant
from tests.bench.llama.models import DEVIATION, SHAPES, write_model
from tests.bench.llama.report import lines
from tests.ggml.conftest import built
from tests.ggml.library import LLAMA, build_converse


@pytest.mark.parametrize("name", ["tiny-q4_0", "tiny-q4_k", "tiny-f16"])
def test_drawn_weights_are_centred(name, tmp_path):
    write_model(name, tmp_path / "model.gguf")
    tensor = gguf.GGUFReader(tmp_path / "model.gguf").tensors[0]
    weights = gguf.dequantize(tensor.data, tensor.tensor_type)
    assert abs(weights.mean()) < DEVIATION / 20
    assert weights.std() == pytest.approx(DEVIATION, rel=0.1)


def test_the_tolerance_follows_the_peers_worst_token_and_must_tell_tokens_apart():
    exact = np.array([[3.0, 4], [-4, 3]])
    assert tolerance_for(exact, exact + np.diag([0.1, 0.5])) == pytest.approx(0.15)
    with pytest.raises(RuntimeError, match="tell tokens apart"):
        tolerance_for(exact, exact + np.diag([0, 2]))


@pytest.mark.parametrize(
    ("name", "limit"), [("tiny-f16", 1e-3), ("tiny-q4_0", 2e-2), ("moe-f16", 1e-3)]
)
def test_the_exact_logits_are_the_cpu_backends_but_for_rounding(name, limit, tmp_path, monkeypatch):
    monkeypatch.setitem(SHAPES, "moe", replace(SHAPES["tiny"], experts=4, experts_used=2))
    programs, model = built(LLAMA / "bin/libllama.so").parent, tmp_path / f"{name}.gguf"
    write_model(name, model)
    build_converse(LLAMA, tmp_path)
    arguments = Namespace(output=tmp_path, depths="0,530", prompt=0, jobs=1)
    assert check(arguments, [Contestant("cpu", programs, None)], model)["cpu"] < limit


def test_the_mean_is_of_ratios_to_the_peer():
    rates = {"peer": {"decode@0": 10, "decode@9": 5}, "ours": {"decode@0": 40, "decode@9": 5}}
    *_, last = lines({"model": rates})
    assert last == "- ours, decode: 2.00 of the peer's rate, from 1.00 to 4.00"
