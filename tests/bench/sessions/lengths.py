"""What an encoder pays for taking any length."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tests.models.cases import exports_of, reference_session
from tests.models.process import CORES
from tests.models.zoo import MODELS

from .encoder import ENCODERS, draw_sentences, write_encoder
from .rig import Feed, Figure, Rig, check, timed

# Batch and length. Some lie just past a multiple of the tiles, where a plan may well misfit.
SHAPES = [(1, 12), (1, 50), (1, 128), (1, 150), (1, 384), (4, 70), (16, 50), (16, 128), (24, 300)]
SECONDS, LEAST_RUNS = 0.5, 5
TARGET = 1.1


def race(varying: Any, fixed: Any, feed: Feed, shorter: Feed) -> tuple[float, float]:
    """Median times. They take turns, and each timed run follows an untimed one of its session."""
    times: list[tuple[float, float]] = []
    end = time.perf_counter() + SECONDS
    while len(times) < LEAST_RUNS or time.perf_counter() < end:
        varying.run(None, shorter)
        first = timed(varying.run, None, feed)[1]
        fixed.run(None, feed)
        times.append((first, timed(fixed.run, None, feed)[1]))
    first, second = np.median(times, axis=0)
    return float(first), float(second)


def varying_over_fixed(name: str, rig: Rig) -> Iterator[Figure]:
    """One session takes all shapes. Its rivals are told theirs when they are made."""
    sizes, precision = ENCODERS[name], "fp16" if rig.is_gpu else "fp32"
    shapes = SHAPES[:1] if name == "tiny" else SHAPES
    model = write_encoder(rig.folder, sizes)
    feeds = [draw_sentences(sizes, batch, length) for batch, length in shapes]
    shorter = [draw_sentences(sizes, batch, length - 1) for batch, length in shapes]
    varying, reference = rig.open(model, precision), reference_session(model)
    fixed = [rig.open(model, precision, {"batch": b, "length": n}) for b, n in shapes]
    with ThreadPoolExecutor(CORES) as pool:  # first runs build kernels
        runs = [pool.submit(lambda: [varying.run(None, feed) for feed in 2 * (shorter + feeds)])]
        runs += [pool.submit(each.run, None, feed) for each, feed in zip(fixed, feeds, strict=True)]
        expected = [reference.run(None, feed) for feed in feeds]
        for run in runs:
            run.result()
    for index, (batch, length) in enumerate(shapes):
        shape, feed = f"{batch} x {length}", feeds[index]
        varying_ms, fixed_ms = race(varying, fixed[index], feed, shorter[index])
        for session in varying, fixed[index]:
            check(f"at {shape}", session.run(None, feed), expected[index], precision)
        yield Figure(f"{shape} in {precision}, fixed", fixed_ms, "ms")
        yield Figure(f"{shape} in {precision}, varying", varying_ms / fixed_ms, "x", TARGET)


def new_over_repeated(times: list[tuple[float, float]]) -> Iterator[Figure]:
    """From the times of the first and the second run at each length."""
    yield Figure("a repeated length", statistics.median(again for _, again in times), "ms")
    yield Figure(
        "a new length", statistics.median(new / again for new, again in times), "x", TARGET
    )


def new_minilm_lengths(rig: Rig) -> Iterator[Figure]:
    minilm = MODELS["minilm"]
    (export,) = exports_of(minilm)
    model = rig.cache.model_file(export)
    session = rig.open(model)
    lengths = [100, 20, 64, *np.random.default_rng(0).permutation(range(21, 64)).tolist()]
    feeds = [minilm.feed({"batch": 1, "length": length}, seed=length) for length in lengths]
    outputs, times = [], []
    for feed in feeds:
        output, new = timed(session.run, None, feed)
        outputs.append(output)
        times.append((new, timed(session.run, None, feed)[1]))
    reference = reference_session(model)
    for length, feed, output in zip(lengths, feeds, outputs, strict=True):
        check(f"at length {length}", output, reference.run(None, feed), "fp32")
    yield from new_over_repeated(times[3:])
