"""Seeded model inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Input:
    """One input of a model. An axis is an extent or the name of one."""

    name: str
    axes: tuple[int | str, ...]
    fill: Callable[[Generator, Shape], Array]

    def draw(self, extents: Mapping[str, int], seed: int) -> Array:
        shape = tuple(extents[axis] if isinstance(axis, str) else axis for axis in self.axes)
        return self.fill(np.random.default_rng(seed), shape)


def noise(generator: Generator, shape: Shape) -> Array:
    """White noise about a level for each channel, which global pooling cannot average away."""
    levels = generator.standard_normal(shape[:2] + (1,) * (len(shape) - 2), dtype=np.float32)
    return generator.standard_normal(shape, dtype=np.float32) + levels / 4


def waveform(generator: Generator, shape: Shape) -> Array:
    return generator.standard_normal(shape, dtype=np.float32)


def below_a_thousand(generator: Generator, shape: Shape) -> Array:
    """Steps of a diffusion, or ImageNet's classes."""
    return generator.integers(1000, size=shape, dtype=np.int64)


def photographs(generator: Generator, shape: Shape) -> Array:
    """Crops of the photographs that scikit-image ships, normalised as for ImageNet."""
    from skimage import data

    batch, _, height, width = shape
    album = [data.chelsea(), data.coffee(), data.rocket(), data.astronaut()]
    first = generator.integers(len(album))
    crops = []
    for index in range(batch):
        photograph = album[(first + index) % len(album)]
        top = generator.integers(photograph.shape[0] - height)
        left = generator.integers(photograph.shape[1] - width)
        crops.append(photograph[top : top + height, left : left + width])
    pixels = (np.stack(crops) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), dtype=np.float32)


def token_ids(generator: Generator, shape: Shape) -> Array:
    """Ordinary words of BERT's vocabulary, each sentence opening with its [CLS] token."""
    ids = generator.integers(2000, 20000, shape, dtype=np.int64)
    ids[:, 0] = 101
    return ids


def padding_mask(generator: Generator, shape: Shape) -> Array:
    """Pads up to half of each sentence, so that ignoring the mask gives a wrong answer."""
    batch, length = shape
    lengths = np.ceil(length * generator.uniform(0.5, 0.9, (batch, 1)))
    return np.asarray(np.arange(length) < lengths, dtype=np.int64)


def segment_ids(generator: Generator, shape: Shape) -> Array:
    batch, length = shape
    second_starts = length * generator.uniform(0.2, 0.5, (batch, 1))
    return np.asarray(np.arange(length) > second_starts, dtype=np.int64)
