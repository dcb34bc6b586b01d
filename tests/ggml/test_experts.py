"""A layer of a mixture of experts, against ggml's CPU backend."""

import re

import gguf
import numpy as np
import pytest

from tests.ggml.library import LLAMA, WEIGHTS

EXPERTS, USED, WIDTH, HIDDEN = 6, 2, 128, 64
SHAPES = {"gate": (HIDDEN, WIDTH), "up": (HIDDEN, WIDTH), "down": (WIDTH, HIDDEN)}
# Of the square error. ggml's own tests allow one product of rounded activations this much.
LIMITS = {"F32": 1e-10, "F16": 1e-6, "Q4_0": 5e-4, "MXFP4": 5e-4}


class Layer:
    def __init__(self, ggml, backend, kind):
        self.ggml, self.backend, self.tensors = ggml, backend, {}
        model, random, arrays = ggml.context(), np.random.default_rng(0), {}
        for name, (columns, depth) in SHAPES.items():
            floats = random.normal(0, depth**-0.5, (EXPERTS, columns, depth)).astype(np.float32)
            arrays[name] = gguf.quantize(floats, kind)
            self.tensors[name] = ggml.new_tensor_3d(model, int(kind), depth, columns, EXPERTS)
        arrays["bias"] = random.normal(size=(EXPERTS, HIDDEN)).astype(np.float32)
        self.tensors["bias"] = ggml.tensor_like(model, arrays["bias"])
        ggml.backend_buffer_set_usage(ggml.backend_alloc_ctx_tensors(model, backend), WEIGHTS)
        for name, array in arrays.items():
            ggml.write(self.tensors[name], array)

    def run(self, ids):
        ggml, context, weights = self.ggml, self.ggml.context(), self.tensors
        x = np.random.default_rng(1).normal(size=(len(ids), 1, WIDTH)).astype(np.float32)
        rows, chosen = ggml.tensor_like(context, x), ggml.tensor_like(context, ids)
        gate, up = (ggml.mul_mat_id(context, weights[n], rows, chosen) for n in ("gate", "up"))
        hidden = ggml.swiglu_split(context, gate, ggml.add_id(context, up, weights["bias"], chosen))
        y = ggml.mul_mat_id(context, weights["down"], hidden, chosen)
        ggml.backend_alloc_ctx_tensors(context, self.backend)
        ggml.write(rows, x)
        ggml.write(chosen, ids)
        assert ggml.backend_graph_compute(self.backend, ggml.graph_of(context, y)) == 0
        return ggml.read(y, np.empty((*ids.shape, WIDTH), np.float32))


@pytest.fixture(scope="module")
def cpu(ggml):
    registry = ggml.backend_load(bytes(LLAMA / "bin/libggml-cpu.so"))
    return ggml.backend_dev_init(ggml.backend_reg_dev_get(registry, 0), None)


def routings(tokens):
    drawn = np.random.default_rng(tokens).integers(EXPERTS, size=(tokens, USED), dtype=np.int32)
    yield drawn
    yield np.where(drawn % 3 == 0, np.int32(-1), drawn)  # skipped pairs, and experts with none
    for expert in (0, EXPERTS - 1):
        yield np.full_like(drawn, expert)
    lone = np.zeros_like(drawn)  # needs every tile that there is
    lone.flat[:EXPERTS] = range(EXPERTS)
    yield lone


def check(ours, theirs, ids, limit):
    expected = theirs.run(ids)
    errors = ((ours.run(ids) - expected) ** 2).sum(axis=2)
    assert errors.mean() < limit * (expected**2).sum(axis=2).mean()
    assert not errors[ids < 0].any()


@pytest.mark.parametrize(
    "kind",
    ["Q4_0", *(pytest.param(each, marks=pytest.mark.slow) for each in ("F32", "F16", "MXFP4"))],
)
def test_one_plan_serves_prompts_however_they_are_routed(ggml, cpu, kind, monkeypatch):
    monkeypatch.setenv("CLFUSE_LOG", "debug")
    layers = [Layer(ggml, each, gguf.GGMLQuantizationType[kind]) for each in (ggml.backend, cpu)]
    plans = []
    for tokens in (40, 37, 43):
        for ids in routings(tokens):
            check(*layers, ids, LIMITS[kind])
        plans.append(len(ggml.plans()))
    assert plans[1] == plans[2]
    tile_rows = re.findall(r"kernel \d+, \w+ (\d+)x\d+x", "".join(ggml.log))[-len(SHAPES) :]
    assert min(map(int, tile_rows)) > 1


def test_an_expert_out_of_range_fails_a_prompt(ggml):
    ids = np.zeros((40, USED), np.int32)
    ids[17, 1] = EXPERTS
    with pytest.raises(AssertionError):
        Layer(ggml, ggml.backend, gguf.GGMLQuantizationType.Q4_0).run(ids)
    assert any("out of range" in line for line in ggml.log[-3:])
