"""Runs random ONNX graphs at changing shapes through both hosts, against ONNX Runtime's CPU."""

import os
import shlex
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
import onnx.printer

from .cases import draw_model
from .hosts import HOSTS, Backend
from .reference import TOLERANCE
from .sweep import Outcome, Sweep

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = "python -m tests.shapes"


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog=PROGRAM, description=__doc__)
    add = parser.add_argument
    add("--graphs", type=int, default=100, metavar="N")
    add("--seed", type=int, default=0)
    add("--first", type=int, default=0, metavar="K", help="the number of the first graph")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="models at once")
    add("--join", type=int, default=1, metavar="N", help="graphs side by side in one model")
    add("--hosts", nargs="+", choices=list(HOSTS), default=list(HOSTS))
    add("--alternate", action="store_true", help="each model goes through one host, by turns")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="of the plugin")
    add("--reference", action="store_true", help="only the command, on CpuRef: tests the importer")
    add("--seconds", type=float, default=float("inf"), help="start no model after this long")
    add("--timeout", type=float, default=Sweep.timeout, help="seconds that count as a hang")
    add("--save", type=Path, metavar="DIR", help="write the graphs as one model, and run nothing")
    arguments = parser.parse_args()
    if min(arguments.graphs, arguments.jobs, arguments.join) < 1:
        parser.error("--graphs, --jobs and --join are at least 1")
    if not all("=" in option for option in arguments.option):
        parser.error("an --option is KEY=VALUE")
    if arguments.reference:
        arguments.hosts = ["command"]
    return arguments


def save(seed: int, graphs: range, directory: Path) -> None:
    case = draw_model(seed, graphs)
    arguments = case.save(directory)
    for run, outputs in enumerate(case.expected):
        for index, output in enumerate(outputs):
            np.save(directory / f"expected_{run}_{index}.npy", output)
    del case.model.graph.initializer[:]  # too long to print
    print(onnx.printer.to_text(case.model.graph))
    for run, feed in enumerate(case.feeds):
        inputs = (
            f"{name}={value.tolist()}"
            if value.dtype == np.int64 and value.size <= 8
            else f"{name}:{'x'.join(map(str, value.shape))}"
            for name, value in feed.items()
        )
        print(f"run {run}:", *inputs)
    print(shlex.join(["clfuse-host", "run", *arguments]))


def report_failure(outcome: Outcome, arguments: Namespace) -> None:
    first, count = outcome.graphs[0], len(outcome.graphs)
    name = (
        f"graph {first}" if count == 1 else f"graphs {first} to {outcome.graphs[-1]}, only joined"
    )
    for host, fault in outcome.faults.items():
        print(f"FAILED {name}, {host}: {fault}")
    flags = ["--seed", arguments.seed, "--first", first, "--graphs", count]
    flags += ["--join", count] if count > 1 else []
    flags += [f"--option={option}" for option in arguments.option]
    flags += ["--reference"] if arguments.reference else []
    print(f"  repeat: {PROGRAM} {shlex.join(map(str, flags))}", flush=True)


def run(arguments: Namespace, graphs: range) -> bool:
    build = Path(os.environ.get("CLFUSE_BUILD_DIR", ROOT / "build")).resolve()
    options = dict(option.split("=", 1) for option in arguments.option)
    backend = Backend(build, options, "CpuRef" if arguments.reference else "ClFuse")
    sweep = Sweep(backend, arguments.seed, arguments.hosts, arguments.timeout, arguments.alternate)
    hosts = (" or " if arguments.alternate else " and ").join(arguments.hosts)
    start = time.monotonic()
    right = failed = 0
    largest = 0.0
    for outcome in sweep.run(graphs, arguments.jobs, arguments.join, arguments.seconds):
        if outcome.faults:
            failed += len(outcome.graphs)
            report_failure(outcome, arguments)
        else:
            right += len(outcome.graphs)
            largest = max(largest, *(each.error for each in outcome.verdicts.values()))
        if (right + failed) % 100 < len(outcome.graphs):
            print(f"{right + failed} graphs in {time.monotonic() - start:.0f} s", flush=True)
    print(f"largest error of the right ones: {largest:.1e}, of {TOLERANCE:.0e} allowed")
    print(
        f"{right} graphs right, {failed} failed, {len(graphs) - right - failed} not started; "
        f"through {hosts}, in {time.monotonic() - start:.0f} s"
    )
    return right > 0 and failed == 0


def main() -> None:
    arguments = parse_arguments()
    graphs = range(arguments.first, arguments.first + arguments.graphs)
    if arguments.save:
        save(arguments.seed, graphs, arguments.save)
        return
    with tempfile.TemporaryDirectory(prefix="clfuse-shapes-") as scratch:
        # The second host finds the first one's programs in the driver's cache. Ours would have
        # PoCL compile each twice, and no later sweep has a use for either.
        os.environ.setdefault("POCL_CACHE_DIR", scratch)
        os.environ.setdefault("CLFUSE_CACHE_DIR", "off")
        passed = run(arguments, graphs)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
