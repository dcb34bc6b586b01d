"""Layers for images, [batch, channels, height, width], and sequences, [batch, length, features].

Each leaves the number of channels or features the same in every run, so that weights can follow.
"""

import numpy as np

from .draft import Draft, Tensor, require

INT64_MAX = np.iinfo(np.int64).max


def channel_axis(x: Tensor) -> int:
    return 1 if x.rank == 4 else 2


def channels_of(x: Tensor) -> int:
    return int(x.extents(channel_axis(x))[0])


def match_but_for(axis: int, x: Tensor, y: Tensor) -> bool:
    return np.array_equal(np.delete(x.shapes, axis, 1), np.delete(y.shapes, axis, 1))


def draw_axes(draft: Draft, x: Tensor) -> list[int]:
    """Some of the axes that vary, seldom the batch."""
    axes = draft.pick([2], [3], [2, 3], [2, 3]) if x.rank == 4 else [1]
    return [0, *axes] if draft.chance(0.15) else axes


def activation(draft: Draft, x: Tensor) -> Tensor:
    operator = draft.pick(
        "Relu", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "Gelu", "Abs"
    )
    return draft.node(operator, x)


def pad(draft: Draft, x: Tensor) -> Tensor:
    """The amounts are constants, an input, or what makes each extent a multiple."""
    mode = draft.pick("constant", "constant", "reflect", "edge", "wrap")
    axes = draw_axes(draft, x)
    extents = x.shapes[:, axes]
    widest = np.full_like(extents, draft.pick(2, 3, 3, 20))
    most = np.minimum(widest, {"reflect": extents - 1, "wrap": extents}.get(mode, widest))
    least = (
        -np.minimum((extents - 1) // 2, 2) if mode == "constant" and draft.chance(0.2) else 0 * most
    )
    value = draft.pick(None, 0.5) if mode == "constant" else None
    source = draft.pick("constant", "input", "input", "input", "shape")
    if source == "shape":
        multiple = draft.pick(2, 4, 8)
        require(mode in ("constant", "edge") or -extents % multiple < extents)
        negated = draft.node("Neg", draft.node("Gather", draft.node("Shape", x), axes))
        missing = draft.node("Mod", negated, [multiple])
        before = draft.node("Div", missing, [2])
        amounts = draft.vector(before, draft.node("Sub", missing, before))
        return draft.node("Pad", x, amounts, value, axes, mode=mode)
    if source == "constant":
        least, most = least.max(axis=0, keepdims=True), most.min(axis=0, keepdims=True)
    table = np.zeros((len(most), 2, x.rank), np.int64)
    table[:, 0, axes] = draft.random.integers(least, most, endpoint=True)
    symmetric = draft.chance(0.4)
    table[:, 1, axes] = table[:, 0, axes] if symmetric else draft.random.integers(least, most + 1)
    rows = table.reshape(len(table), -1)
    amounts = draft.input(rows) if source == "input" else draft.constant(rows[0])
    return draft.node("Pad", x, amounts, value, mode=mode)


def slice_(draft: Draft, x: Tensor) -> Tensor:
    """The bounds are inputs, shares of the extents, or constants that count from either end."""
    axes = draw_axes(draft, x)
    extents = x.shapes[:, axes]
    step = draft.pick(1, 1, 1, 2, 3, -1, -2)
    steps = [step] * len(axes)
    source = draft.pick("input", "input", "shape", "constant")
    if source == "input":
        first = draft.random.integers(0, extents // 3 + 1)
        last = extents - 1 - draft.random.integers(0, extents // 3 + 1)
        if step > 0:
            starts, ends = first - draft.pick(0, 1) * extents, last + 1
        else:
            starts, ends = last, first - 1 - extents
        return draft.node("Slice", x, draft.input(starts), draft.input(ends), axes, steps)
    far = [INT64_MAX if step > 0 else -INT64_MAX] * len(axes)
    if source == "constant":
        start = draft.pick(0, 1, -3) if step > 0 else -1
        return draft.node("Slice", x, [start] * len(axes), far, axes, steps)
    shape = draft.node("Gather", draft.node("Shape", x), axes)
    share = draft.node("Div", shape, [draft.pick(2, 3, 4)])
    if step > 0 and draft.chance(0.5):
        end = draft.node("Sub", shape, draft.node("Div", share, [2]))
        return draft.node("Slice", x, share, end, axes, steps)
    return draft.node("Slice", x, share, far, axes, steps)


def concat(draft: Draft, x: Tensor) -> Tensor:
    """With an earlier tensor, or with an input that has an extent of its own, as a cache does."""
    axis = draft.pick(channel_axis(x), *draw_axes(draft, x))
    if draft.chance(0.5):
        other = draft.pick(*(each for each in draft.results if match_but_for(axis, x, each)))
    else:
        shapes = x.shapes
        shapes[:, axis] = draft.pick(1, 3) if axis == channel_axis(x) else draft.between(1, 9)
        other = draft.floats(shapes)
    return draft.node("Concat", *draft.pick([x, other], [other, x]), axis=axis)


def crop_to_common(draft: Draft, pair: list[Tensor]) -> list[Tensor]:
    axes = [axis for axis in range(pair[0].rank) if axis != channel_axis(pair[0])]
    common = draft.node("Min", *(draft.node("Shape", each) for each in pair))
    ends = draft.node("Gather", common, axes)
    return [draft.node("Slice", each, [0] * len(axes), ends, axes) for each in pair]


def residual(draft: Draft, x: Tensor) -> Tensor:
    """Joins an earlier tensor, after cropping both if their extents differ."""
    others = [each for each in draft.results if each is not x]
    require(len(others))
    pair = [x, draft.pick(*others)]
    if not match_but_for(channel_axis(x), *pair):
        pair = crop_to_common(draft, pair)
    counts = set(map(channels_of, pair))
    if len(counts - {1}) > 1:
        return draft.node("Concat", *pair, axis=channel_axis(x))
    return draft.node(draft.pick("Add", "Add", "Sub", "Mul", "Max"), *pair)


def broadcast(draft: Draft, x: Tensor) -> Tensor:
    """With an input that lacks some of the axes."""
    shapes = x.shapes
    shapes[:, draft.random.random(x.rank) < 0.5] = 1
    return draft.node(draft.pick("Add", "Mul"), x, draft.floats(shapes))


def reduction(draft: Draft, x: Tensor) -> Tensor:
    """Mostly applied to its own operand again, as a gate or a centring is."""
    axes = [channel_axis(x)] if draft.chance(0.2) else draw_axes(draft, x)
    operator = draft.pick(
        "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2"
    )
    reduced = draft.node(operator, x, axes)
    return draft.node(draft.pick("Sub", "Mul"), x, reduced) if draft.chance(0.7) else reduced


def softmax(draft: Draft, x: Tensor) -> Tensor:
    """A long axis would leave Softmax's values too small to show an error."""
    axis = draft.pick(channel_axis(x), *draw_axes(draft, x))
    return draft.node("Softmax" if x.extents(axis).max() <= 64 else "LogSoftmax", x, axis=axis)


def gather(draft: Draft, x: Tensor) -> Tensor:
    axis = draft.pick(*draw_axes(draft, x))
    extents = x.extents(axis)
    counts = draft.between((extents + 1) // 2, extents + 2)
    indices = (
        draft.random.integers(-n, n, count) for n, count in zip(extents, counts, strict=True)
    )
    return draft.node("Gather", x, draft.input(indices), axis=axis)


def cumulative_sum(draft: Draft, x: Tensor) -> Tensor:
    axis = draft.pick(*draw_axes(draft, x))
    y = draft.node("CumSum", x, axis, exclusive=draft.pick(0, 0, 1), reverse=draft.pick(0, 0, 1))
    return draft.node("Mul", y, float(x.extents(axis).max()) ** -0.5)


def draw_epsilon(draft: Draft) -> float:
    """Large, since a short row can have almost no variance, and its rounding would be magnified."""
    return draft.pick(0.02, 0.1)


def draw_affine(draft: Draft, channels: int) -> list[Tensor]:
    """A normalisation's scale and bias."""
    scale, bias = 1 + draft.normal([channels], 0.2), draft.normal([channels], 0.3)
    return [draft.constant(scale), draft.constant(bias)]
