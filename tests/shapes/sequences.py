"""Sequence networks, on [batch, length, features]."""

import numpy as np
from onnx import TensorProto

from . import layers, windows
from .draft import MOST_ELEMENTS, Draft, Tensor, require
from .extents import draw_sequence
from .layers import channels_of, draw_affine, draw_epsilon


def start(draft: Draft) -> Tensor:
    features = draft.pick(1, 2, 3, 4, 4, 8, 16, 24)
    return draft.floats([n, length, features] for n, length in draw_sequence(draft.random, 2))


def window(draft: Draft, x: Tensor) -> Tensor:
    others = windows.transposed_convolution, windows.pool, windows.resize
    layer = windows.convolution if draft.chance(0.6) else draft.pick(*others)
    y = layer(draft, draft.node("Transpose", x, perm=[0, 2, 1]))
    return draft.node("Transpose", y, perm=[0, 2, 1])


def project(draft: Draft, x: Tensor, outputs: int) -> Tensor:
    features = channels_of(x)
    return draft.node("MatMul", x, draft.normal([features, outputs], features**-0.5))


def linear(draft: Draft, x: Tensor) -> Tensor:
    outputs = draft.pick(1, 3, 4, 8, 16, 20, 32)
    return draft.node("Add", project(draft, x, outputs), draft.normal([outputs], 0.3))


def product_over_length(draft: Draft, x: Tensor) -> Tensor:
    """Linear attention's form, in which the sum runs over an extent that varies."""
    values = project(draft, x, draft.pick(2, 4, 8))
    summary = draft.node("MatMul", draft.node("Transpose", x, perm=[0, 2, 1]), values)
    length = draft.node("Cast", draft.extent(x, 1), to=TensorProto.FLOAT)
    return draft.node("MatMul", x, draft.node("Div", summary, length))


def layer_normalization(draft: Draft, x: Tensor) -> Tensor:
    affine = draw_affine(draft, channels_of(x))
    return draft.node("LayerNormalization", x, *affine, epsilon=draw_epsilon(draft))


def embedding(draft: Draft, x: Tensor) -> Tensor:
    """Adds rows of a table: those of tokens, or as many as there are positions."""
    if draft.chance(0.5):
        tokens = draft.input(draft.random.integers(0, 11, shape[:2]) for shape in x.shapes)
        rows = draft.node("Gather", draft.normal([11, channels_of(x)]), tokens)
    else:
        table = draft.normal([x.extents(1).max() + 3, channels_of(x)])
        rows = draft.node("Slice", table, [0], draft.extent(x, 1), [0])
    return draft.node("Add", x, rows)


def positions(draft: Draft, x: Tensor) -> Tensor:
    return draft.node("Range", 0, draft.node("Gather", draft.node("Shape", x), 1), 1)


def mask_scores(draft: Draft, scores: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
    """Every query keeps the first key."""
    kind = draft.pick("none", "padding", "padding", "causal")
    if kind == "none":
        return scores
    if kind == "causal":
        rows = draft.node("Unsqueeze", positions(draft, queries), [1])
        visible = draft.node("LessOrEqual", positions(draft, keys), rows)
    else:
        mask = draft.input(
            (np.arange(length) <= draft.random.integers(0, length, (n, 1))).astype(np.int64)
            for n, length, _ in keys.shapes
        )
        visible = draft.node("Cast", draft.node("Unsqueeze", mask, [1, 2]), to=TensorProto.BOOL)
    hidden = draft.pick(-np.inf, float(np.finfo(np.float32).min), -1e4)
    if draft.chance(0.5):
        return draft.node("Where", visible, scores, hidden)
    return draft.node("Add", scores, draft.node("Where", visible, 0.0, hidden))


def attention(draft: Draft, x: Tensor) -> Tensor:
    """Over the sequence itself, or over an input of another length."""
    heads, size = draft.pick(1, 2, 3), draft.pick(4, 8, 16)
    memory = x
    if draft.chance(0.4):
        shapes = x.shapes
        shapes[:, 1] = draft.between(*draft.pick((1, 16), (17, 70), (257, 300)))
        memory = draft.floats(shapes)
    require(x.extents(0) * heads * x.extents(1) * memory.extents(1) <= MOST_ELEMENTS)

    def split(source: Tensor, order: list[int]) -> Tensor:
        projected = project(draft, source, heads * size)
        by_head = draft.node("Reshape", projected, [0, 0, heads, size])
        return draft.node("Transpose", by_head, perm=order)

    scores = draft.node("MatMul", split(x, [0, 2, 1, 3]), split(memory, [0, 2, 3, 1]))
    masked = mask_scores(draft, draft.node("Mul", scores, size**-0.5), x, memory)
    y = draft.node("MatMul", draft.node("Softmax", masked, axis=-1), split(memory, [0, 2, 1, 3]))
    return draft.node("Reshape", draft.node("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1])


def reshape(draft: Draft, x: Tensor) -> Tensor:
    if draft.chance(0.5):
        return draft.node("Transpose", x, perm=[1, 0, 2])
    return draft.node("Reshape", x, draft.pick([1, -1, 0], [-1, 1, 0]))


# Each layer, and how often it is drawn.
LAYERS = {
    window: 6,
    linear: 3,
    attention: 4,
    product_over_length: 1,
    layer_normalization: 2,
    embedding: 1.5,
    reshape: 1,
    layers.pad: 3,
    layers.slice_: 2,
    layers.concat: 1.5,
    layers.residual: 2,
    layers.activation: 1,
    layers.broadcast: 0.5,
    layers.reduction: 1.5,
    layers.softmax: 0.5,
    layers.gather: 1.5,
    layers.cumulative_sum: 1.5,
}
