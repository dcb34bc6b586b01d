"""The child process in which one peer runs one row.

It prepares beside the other workers, prints an empty JSON object and waits for a line on standard
input. Then it times the peer, saves its outputs and prints a second object. A peer that this
machine lacks prints {"absent": reason} in place of the first.
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from tests.models.cases import Case

from .peers import AbsentError, Job
from .rows import ROWS

WARM_UP_SECONDS, TIMED_SECONDS = 0.1, 0.5
LEAST_RUNS = 5


def repeat(infer: Callable[[], object], seconds: float, least: int) -> list[float]:
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(durations) < least or time.perf_counter() < deadline:
        start = time.perf_counter()
        infer()
        durations.append(time.perf_counter() - start)
    return durations


def main(module: str, precision: str, options: dict[str, str], row: str, paths: list[str]) -> None:
    model, inputs, outputs, build = map(Path, paths)
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints is no reply

    @cache
    def await_turn() -> None:
        print("{}", file=replies)
        if not sys.stdin.readline():
            sys.exit("the benchmark has ended")

    try:
        peer = importlib.import_module(f"tests.bench.peers.{module}")
        prepared = peer.prepare(
            Job(ROWS[row], Case(model, inputs), precision, options, build, await_turn)
        )
    except (AbsentError, ModuleNotFoundError) as error:
        print(json.dumps({"absent": str(error)}), file=replies)
        return
    await_turn()
    repeat(prepared.infer, WARM_UP_SECONDS, least=2)
    seconds = statistics.median(repeat(prepared.infer, TIMED_SECONDS, LEAST_RUNS))
    for index, value in enumerate(prepared.outputs()):
        np.save(outputs / f"output_{index}.npy", value)
    figures = {key: getattr(prepared, key) for key in ("device", "version", "device_bytes")}
    print(json.dumps({"milliseconds": seconds * 1e3, **figures}), file=replies)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
