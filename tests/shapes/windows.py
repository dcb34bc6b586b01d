"""Layers that slide over the axes after the channels: convolutions, pools and resizes."""

import math
from typing import Any

import numpy as np

from .draft import Draft, Tensor, require

# Positions are computed in fp32, so unless the ratio is a power of two, the weights of an
# interpolation are off by a share that grows with the position.
LONGEST_INEXACT_AXIS = 24


def draw_window(draft: Draft, x: Tensor, *, pooling: bool) -> dict[str, Any]:
    """Attributes of a window that fits the smallest run."""
    square = draft.pick(1, 2, 3, 3, 3, 3, 5) if draft.chance(0.7) else None
    stride = draft.pick(1, 1, 1, 2, 2, 3)
    same = draft.chance(0.6)
    kernel, dilations, before, after = [], [], [], []
    for least in x.shapes.min(axis=0)[2:].tolist():
        size = square or draft.pick(1, 2, 3, 4)
        # A pool's window must hold an element, so its taps may not straddle the whole input.
        dilation = 1 if pooling and least < 3 else draft.pick(1, 1, 1, 1, 2, 3)
        reach = (size - 1) * dilation
        most = size - 1 if pooling else reach
        pads = (
            [min(reach // 2, most)] * 2 if same else draft.random.integers(0, most + 1, 2).tolist()
        )
        pads[1] = max(pads[1], reach + 1 - least - pads[0])
        require(pads[1] <= most)
        kernel.append(size)
        dilations.append(dilation)
        before.append(pads[0])
        after.append(pads[1])
    strides = [stride if draft.chance(0.8) else 1 for _ in kernel]
    return {
        "kernel_shape": kernel,
        "strides": strides,
        "dilations": dilations,
        "pads": before + after,
    }


def draw_groups(draft: Draft, channels: int) -> tuple[int, int]:
    """The number of groups, and the outputs of each."""
    groups = draft.pick(1, 1, 1, channels, 2 if channels % 2 == 0 else 1)
    return groups, draft.pick(1, 2, 3, 4, 5, 8, 16) if groups == 1 else draft.pick(1, 1, 2, 4)


def convolution(draft: Draft, x: Tensor) -> Tensor:
    channels = int(x.extents(1)[0])
    groups, outputs = draw_groups(draft, channels)
    window = draw_window(draft, x, pooling=False)
    if max(window["dilations"]) == 1 and draft.chance(0.15):
        del window["pads"]
        window["auto_pad"] = draft.pick("SAME_UPPER", "SAME_LOWER")
    shape = [groups * outputs, channels // groups, *window["kernel_shape"]]
    weights = draft.normal(shape, math.prod(shape[1:]) ** -0.5)
    bias = [draft.normal(shape[:1], 0.3)] if draft.chance(0.6) else []
    return draft.node("Conv", x, weights, *bias, group=groups, **window)


def transposed_convolution(draft: Draft, x: Tensor) -> Tensor:
    channels = int(x.extents(1)[0])
    groups, outputs = draw_groups(draft, channels)
    axes = x.rank - 2
    kernel = [draft.pick(2, 3, 4)] * axes
    strides = [draft.pick(1, 2, 2, 3) for _ in kernel]
    dilation = draft.pick(1, 1, 1, 2)
    weights = draft.normal([channels, outputs, *kernel], (2 * channels / groups) ** -0.5)
    bias = [draft.normal([groups * outputs], 0.3)] if draft.chance(0.5) else []
    return draft.node(
        "ConvTranspose",
        x,
        weights,
        *bias,
        group=groups,
        strides=strides,
        dilations=[dilation] * axes,
        pads=draft.random.integers(0, (kernel[0] + 1) // 2, 2 * axes).tolist(),
        output_padding=[int(draft.random.integers(stride)) for stride in strides],
    )


def pool(draft: Draft, x: Tensor) -> Tensor:
    window = draw_window(draft, x, pooling=True)
    window["ceil_mode"] = int(draft.chance(0.25))
    if draft.chance(0.5):
        return draft.node("MaxPool", x, **window)
    return draft.node("AveragePool", x, count_include_pad=draft.pick(0, 1), **window)


def resize(draft: Draft, x: Tensor) -> Tensor:
    """By scales, or to the extents of an earlier tensor, as a U-Net's decoder does."""
    mode = draft.pick("nearest", "linear", "linear", "cubic" if x.rank == 4 else "nearest")
    mapping = draft.pick("half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners")
    attributes = {"mode": mode, "coordinate_transformation_mode": mapping}
    if mode == "nearest":
        attributes["nearest_mode"] = draft.pick("floor", "round_prefer_floor", "ceil")
    others = [each for each in draft.results if each.rank == 4 and each is not x]
    if x.rank == 4 and others and draft.chance(0.5):
        exact = False
        sizes = draft.vector(
            draft.node("Shape", x, end=2), draft.node("Shape", draft.pick(*others), start=2)
        )
        y = draft.node("Resize", x, None, None, sizes, **attributes)
    else:
        scales = [draft.pick(2.0, 2.0, 2.0, 0.5, 1.5, 3.0) for _ in range(x.rank - 2)]
        require(x.shapes[:, 2:] * scales >= 1)
        # At a fractional size ONNX and ONNX Runtime disagree, and clfuse-host refuses.
        require(mapping != "align_corners" or not np.any(x.shapes[:, 2:] * scales % 1))
        exact = set(scales) <= {0.5, 2.0} and mapping != "align_corners"
        y = draft.node("Resize", x, None, [1.0, 1.0, *scales], **attributes)
    require(exact or mode == "nearest" or np.max(x.shapes[:, 2:]) <= LONGEST_INEXACT_AXIS)
    return y
