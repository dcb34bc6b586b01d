"""Image networks, on [batch, channels, height, width]."""

from . import layers, windows
from .draft import Draft, Tensor, require
from .extents import draw_sequence
from .layers import channels_of, draw_affine, draw_epsilon


def start(draft: Draft) -> Tensor:
    channels = draft.pick(1, 1, 2, 3, 3, 3, 4, 4, 8)
    return draft.floats([n, channels, h, w] for n, h, w in draw_sequence(draft.random, 3))


def normalization(draft: Draft, x: Tensor) -> Tensor:
    channels = channels_of(x)
    affine = draw_affine(draft, channels)
    kind = draft.pick("batch", "instance", "instance", "layer")
    if kind == "batch":
        statistics = draft.normal([channels], 0.3), draft.random.uniform(0.5, 2, channels)
        return draft.node("BatchNormalization", x, *affine, *statistics)
    if kind == "instance":
        return draft.node("InstanceNormalization", x, *affine, epsilon=draw_epsilon(draft))
    last = draft.node("Transpose", x, perm=[0, 2, 3, 1])
    y = draft.node("LayerNormalization", last, *affine, epsilon=draw_epsilon(draft))
    return draft.node("Transpose", y, perm=[0, 3, 1, 2])


def squeeze_and_excite(draft: Draft, x: Tensor) -> Tensor:
    channels = channels_of(x)
    pooled = draft.node(draft.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    mixed = draft.node("Conv", pooled, draft.normal([channels, channels, 1, 1], channels**-0.5))
    return draft.node("Mul", x, draft.node("Sigmoid", mixed))


def transpose(draft: Draft, x: Tensor) -> Tensor:
    return draft.node("Transpose", x, perm=draft.pick([0, 1, 3, 2], [0, 1, 3, 2], [2, 1, 0, 3]))


def reshape(draft: Draft, x: Tensor) -> Tensor:
    channels = channels_of(x)
    kind = draft.pick("flatten", "exchange", "shuffle", "pixels")
    if kind == "flatten":
        return draft.node("Reshape", x, draft.pick([0, 0, -1, 1], [0, 0, 1, -1]))
    if kind == "exchange":
        return draft.node("Reshape", x, draft.vector([0, 0], draft.extent(x, 3), [-1]))
    require(channels % 4 == 0)
    if kind == "pixels":
        return draft.node("DepthToSpace", x, blocksize=2, mode=draft.pick("DCR", "CRD"))
    target = draft.vector([0, 2, channels // 2], draft.node("Shape", x, start=2))
    shuffled = draft.node("Transpose", draft.node("Reshape", x, target), perm=[0, 2, 1, 3, 4])
    return draft.node("Reshape", shuffled, draft.node("Shape", x))


def linear_over_pixels(draft: Draft, x: Tensor) -> Tensor:
    """Through [batch, pixels, channels] and back, as a vision transformer's block goes."""
    channels, outputs = channels_of(x), draft.pick(1, 3, 4, 8)
    tokens = draft.node("Transpose", draft.node("Reshape", x, [0, 0, -1]), perm=[0, 2, 1])
    y = draft.node("MatMul", tokens, draft.normal([channels, outputs], channels**-0.5))
    target = draft.vector([0, 0], draft.node("Shape", x, start=2))
    return draft.node("Reshape", draft.node("Transpose", y, perm=[0, 2, 1]), target)


# Each layer, and how often it is drawn.
LAYERS = {
    windows.convolution: 10,
    windows.transposed_convolution: 2,
    windows.pool: 3,
    windows.resize: 3,
    layers.pad: 5,
    layers.slice_: 3,
    layers.concat: 2,
    layers.residual: 3,
    layers.activation: 2,
    layers.broadcast: 1,
    layers.reduction: 2,
    layers.softmax: 0.5,
    layers.gather: 0.5,
    layers.cumulative_sum: 0.5,
    normalization: 2,
    squeeze_and_excite: 0.5,
    transpose: 1,
    reshape: 2,
    linear_over_pixels: 0.5,
}
