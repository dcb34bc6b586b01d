"""Decoders, on [batch, length, features], whose attention has a cache that a run is given."""

import numpy as np

from . import layers, sequences
from .draft import Draft, Tensor
from .extents import RUNS
from .reference import Array
from .sequences import project


def start(draft: Draft) -> Tensor:
    """Prompts, single tokens, or both by turns."""
    lengths = draft.between(*draft.pick((2, 9), (2, 40)))
    lengths[draft.random.random(RUNS) < draft.pick(0, 0.5, 1)] = 1
    batches = draft.between(*draft.pick((1, 1), (2, 2), (1, 3)))
    features = draft.pick(4, 8, 16)
    return draft.floats([n, length, features] for n, length in zip(batches, lengths, strict=True))


def draw_past(draft: Draft, x: Tensor) -> Array:
    """At first it is 0, 1 or the length, and nothing may be concluded from that."""
    past = draft.between(*draft.pick((0, 3), (2, 16), (17, 70), (250, 300)))
    first = draft.pick(1, 2)
    past[:first] = draft.pick(0, 1, x.extents(1)[:first])
    return past


def heads_of(draft: Draft, x: Tensor, heads: int, size: int) -> Tensor:
    by_head = draft.node("Reshape", project(draft, x, heads * size), [0, 0, -1, size])
    return draft.node("Transpose", by_head, perm=[0, 2, 1, 3])


def merge_heads(draft: Draft, y: Tensor) -> Tensor:
    return draft.node("Reshape", draft.node("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1])


def length_of(draft: Draft, x: Tensor) -> Tensor:
    return draft.node("Gather", draft.node("Shape", x), 2)


def growing_cache(draft: Draft, x: Tensor) -> Tensor:
    """Keys and values grow by Concat, as in Optimum's exports."""
    heads, size, past = draft.pick(1, 2, 3), draft.pick(4, 8, 16), draw_past(draft, x)
    shapes = [[n, heads, length, size] for n, length in zip(x.extents(0), past, strict=True)]
    caches = [draft.floats(shapes) for _ in range(2)]
    keys, values = (
        draft.node("Concat", cache, heads_of(draft, x, heads, size), axis=2) for cache in caches
    )
    total = length_of(draft, keys)
    rows = draft.node("Unsqueeze", draft.node("Range", length_of(draft, caches[0]), total, 1), [1])
    visible = draft.node("LessOrEqual", draft.node("Range", 0, total, 1), rows)
    columns = draft.node("Transpose", keys, perm=[0, 1, 3, 2])
    scores = draft.node("MatMul", heads_of(draft, x, heads, size), columns)
    masked = draft.node("Where", visible, draft.node("Mul", scores, size**-0.5), -np.inf)
    y = merge_heads(draft, draft.node("MatMul", draft.node("Softmax", masked, axis=-1), values))
    draft.states = [keys, values]
    return y


def fixed_cache(draft: Draft, x: Tensor) -> Tensor:
    """A cache with a capacity, of which each of the batch uses a length of its own."""
    heads, size, past = draft.pick(1, 2), draft.pick(4, 8, 16), draw_past(draft, x)
    capacity = int((past + x.extents(1)).max()) + draft.pick(0, 0, 5, 100)
    starts = draft.input(
        np.append(draft.random.integers(0, most + 1, n - 1), most)
        for n, most in zip(x.extents(0), past, strict=True)
    )
    keys, values = (
        draft.node(
            "TensorScatter",
            draft.floats([n, heads, capacity, size] for n in x.extents(0)),
            heads_of(draft, x, heads, size),
            starts,
            mode=draft.pick("linear", "linear", "circular"),
        )
        for _ in range(2)
    )
    if draft.chance(0.5):
        lengths = draft.node("Add", starts, draft.extent(x, 1))
    else:
        lengths = draft.input(a + b for a, b in zip(starts.values, x.extents(1), strict=True))
    queries = heads_of(draft, x, heads * draft.pick(1, 2), size)
    y = draft.node("Attention", queries, keys, values, None, None, None, lengths, is_causal=1)
    y = merge_heads(draft, y)
    draft.states = [keys, values]
    return y


# Each layer, and how often it is drawn.
LAYERS = {
    growing_cache: 4,
    fixed_cache: 4,
    sequences.linear: 1,
    sequences.layer_normalization: 1,
    sequences.embedding: 1,
    layers.residual: 1,
}
