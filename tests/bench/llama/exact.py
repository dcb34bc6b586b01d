"""A drawn model's logits without any backend: NumPy, in float32, with no activation rounded."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from .models import EPSILON, ROTARY_BASE, Shape

Floats = NDArray[np.float32]
ROWS_AT_ONCE = 512  # of weights that are decoded, and of queries


def normalised(x: Floats) -> Floats:
    """The norms' weights are all 1."""
    return np.asarray(x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + EPSILON))


def rotated(heads: Floats) -> Floats:
    """Takes [heads, positions, channels]. Neighbouring channels are one complex number."""
    _, positions, channels = heads.shape
    angles = np.outer(np.arange(positions), ROTARY_BASE ** -(np.arange(0, channels, 2) / channels))
    turns = np.exp(1j * angles).astype(np.complex64)
    return np.asarray(heads.view(np.complex64) * turns).view(np.float32)


def gated(gate: Floats, up: Floats) -> Floats:
    return np.asarray(gate / (1 + np.exp(-gate)) * up)


def attend(queries: Floats, keys: Floats, values: Floats) -> Floats:
    """One head of causal attention."""
    mixed = np.empty_like(queries)
    for first in range(0, len(queries), ROWS_AT_ONCE):
        end = min(first + ROWS_AT_ONCE, len(queries))
        scores = queries[first:end] * queries.shape[1] ** -0.5 @ keys[:end].T
        scores[:, first:][~np.tri(end - first, dtype=bool)] = -np.inf
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        mixed[first:end] = scores @ values[:end] / scores.sum(axis=1, keepdims=True)
    return mixed


def exact_logits(path: Path, shape: Shape, positions: Sequence[int]) -> Floats:
    """A row for each of these positions, in the text that tests/ggml/converse.c feeds."""
    tensors = {each.name.removesuffix(".weight"): each for each in gguf.GGUFReader(path).tensors}
    head_size, group = shape.width // shape.heads, shape.heads // shape.key_heads

    def decoded(name: str, rows: int | slice | NDArray[np.int64]) -> Floats:
        return gguf.dequantize(tensors[name].data[rows], tensors[name].tensor_type)

    def project(x: Floats, name: str) -> Floats:
        starts = range(0, len(tensors[name].data), ROWS_AT_ONCE)
        parts = pool.map(lambda at: decoded(name, slice(at, at + ROWS_AT_ONCE)), starts)
        return np.asarray(x @ np.concatenate(list(parts)).T)

    def heads_of(x: Floats, name: str) -> Floats:
        return project(x, name).reshape(len(x), -1, head_size).swapaxes(0, 1)

    def attention(x: Floats, layer: str) -> Floats:
        queries, keys, values = (heads_of(x, f"{layer}.attn_{each}") for each in "qkv")
        keys, values = rotated(keys).repeat(group, axis=0), values.repeat(group, axis=0)
        mixed = np.hstack(list(map(attend, rotated(queries), keys, values)))
        return project(mixed, f"{layer}.attn_output")

    def feed_forward(x: Floats, layer: str) -> Floats:
        if shape.experts:
            return mixture(x, layer)
        hidden = gated(project(x, f"{layer}.ffn_gate"), project(x, f"{layer}.ffn_up"))
        return project(hidden, f"{layer}.ffn_down")

    def mixture(x: Floats, layer: str) -> Floats:
        scores, mixed = project(x, f"{layer}.ffn_gate_inp"), np.zeros_like(x)
        shares = np.exp(scores) * (scores >= np.sort(scores)[:, -shape.experts_used, None])
        shares /= shares.sum(axis=1, keepdims=True)
        for expert, share in enumerate(shares.T):
            gate, up, down = (
                decoded(f"{layer}.ffn_{name}_exps", expert).T for name in ("gate", "up", "down")
            )
            own = share > 0
            mixed[own] += gated(x[own] @ gate, x[own] @ up) @ down * share[own, None]
        return mixed

    x = decoded("token_embd", np.arange(max(positions) + 1) * 37 % 251)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for number in range(shape.layers):
            x = x + attention(normalised(x), f"blk.{number}")
            x = x + feed_forward(normalised(x), f"blk.{number}")
        return project(normalised(x[list(positions)]), "token_embd" if shape.is_tied else "output")
