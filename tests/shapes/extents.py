"""Draws the sequence of extents that one loaded graph is run at.

Each new combination of size classes costs a program, and building those is nearly all of a sweep's
time. So a sequence draws two combinations and moves about within and between them.
"""

import math

import numpy as np

RUNS = 6
# An extent of 1 is a constant of the kernel, so it is a class of its own.
CLASSES = [(1, 1), (2, 16), (17, 256), (257, 4096)]
BATCH_ODDS = [0.3, 0.6, 0.07, 0.03]
OTHER_ODDS = [0.1, 0.45, 0.28, 0.17]
MOST_POSITIONS = 12_000

Bounds = list[tuple[int, int]]


def draw_classes(random: np.random.Generator, axes: int) -> Bounds:
    while True:
        odds = [BATCH_ODDS] + [OTHER_ODDS] * (axes - 1)
        bounds = [CLASSES[random.choice(len(CLASSES), p=each)] for each in odds]
        if math.prod(low for low, _ in bounds) <= MOST_POSITIONS // 2:
            return bounds


def draw_extent(random: np.random.Generator, low: int, high: int) -> int:
    """Favours the ends of the class, and then its small values."""
    if random.random() < 0.15:
        return int(random.choice([low, high]))
    return int(low * ((high + 1) / low) ** (random.random() ** 1.5))


def draw_run(random: np.random.Generator, bounds: Bounds) -> list[int]:
    while True:
        extents = [draw_extent(random, *each) for each in bounds]
        first, second = random.permutation(len(bounds))[:2]
        # The planner knows extents by their values, so equal ones are a case of their own.
        if bounds[first] == bounds[second] and random.random() < 0.3:
            extents[first] = extents[second]
        if math.prod(extents) <= MOST_POSITIONS:
            return extents


def draw_neighbour(random: np.random.Generator, extents: list[int], bounds: Bounds) -> list[int]:
    """Derived extents are then likely to stay in their classes, so that kernels are used again."""
    moved = extents + random.integers(-3, 4, len(extents))
    return [int(np.clip(extent, *each)) for extent, each in zip(moved, bounds, strict=True)]


def draw_sequence(random: np.random.Generator, axes: int) -> list[list[int]]:
    """For each run, the batch and then the other extents."""
    runs = []
    for _ in range(2):
        bounds = draw_classes(random, axes)
        extents = draw_run(random, bounds)
        near = random.random() < 0.5
        runs += [
            extents,
            draw_neighbour(random, extents, bounds) if near else draw_run(random, bounds),
        ]
    # The first run is built with fixed extents, so classes of its own cost nothing more.
    runs = [draw_run(random, draw_classes(random, axes)), *random.permutation(runs).tolist()]
    # Going back to a shape finds its plan again, or one that has been dropped.
    return [*runs, runs[random.integers(RUNS - 2)]]
