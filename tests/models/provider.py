"""Runs models in ONNX Runtime on a build tree's provider, with no wheel installed.

As a program, it is the child process of `exercise`.
"""

import importlib
import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from types import ModuleType
from typing import Any

import numpy as np
import onnxruntime

from .cases import Case, load_numbered
from .host import Host
from .inputs import Array
from .process import call

THREADS = 4


def package_parent(build: Path) -> Path:
    """What to put on Python's path to import the provider's package."""
    return build / "adapters" / "onnxruntime"


def import_package(build: Path) -> ModuleType:
    if not (package_parent(build) / "onnxruntime_ep_clfuse").exists():
        raise ImportError(f"{build} has no provider: see docs/onnxruntime.md")
    sys.path.insert(0, str(package_parent(build)))
    return importlib.import_module("onnxruntime_ep_clfuse")


def open_session(
    devices: Sequence[Any],
    model: Path | bytes,
    options: Mapping[str, str],
    *,
    whole: bool = True,
    log_level: int = 3,
    fixed: Mapping[str, int] | None = None,
) -> onnxruntime.InferenceSession:
    """Python never retries on the CPU. With `whole`, no node may be left to it either.

    `fixed` gives values to the model's named extents.
    """
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = log_level
    settings.intra_op_num_threads = 1
    for name, extent in (fixed or {}).items():
        settings.add_free_dimension_override_by_name(name, extent)
    settings.add_provider_for_devices(devices, dict(options))
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(whole)))
    return onnxruntime.InferenceSession(model, settings, enable_fallback=False)


def fused_nodes(session: onnxruntime.InferenceSession) -> list[list[str]]:
    """The operators in each of the provider's nodes."""
    return [
        sorted(node.op_type for node in part.get_nodes())
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == "ClFuseExecutionProvider"
    ]


def run_repeatedly(
    session: onnxruntime.InferenceSession, feeds: Sequence[dict[str, Array]], rounds: int = 2
) -> tuple[list[list[Array]], bool]:
    """Runs the feeds in turn, again, and then from several threads at once.

    Returns the first outputs for each feed, and whether all later ones had the same bits.
    """
    first = [session.run(None, feed) for feed in feeds]
    start = Barrier(THREADS)

    def repeats(offset: int) -> bool:
        order = [(offset + step) % len(feeds) for step in range(rounds * len(feeds))]
        same = [all(map(np.array_equal, session.run(None, feeds[i]), first[i])) for i in order]
        return all(same)

    def repeats_in_company(offset: int) -> bool:
        start.wait()
        return repeats(offset)

    alone = repeats(0)
    with ThreadPoolExecutor(THREADS) as pool:
        return first, all([alone, *pool.map(repeats_in_company, range(THREADS))])


def options_of(host: Host, precision: str) -> dict[str, str]:
    options = {"precision": precision} | ({"device": host.device} if host.device else {})
    return options | dict(option.split("=", 1) for option in host.options)


def build_of(host: Host) -> Path:
    return host.program.resolve().parents[1]


def exercise(host: Host, cases: Sequence[Case], precision: str) -> tuple[Any, list[list[Array]]]:
    """Runs one model's cases in one session. Returns a report, and the outputs for each case."""
    with tempfile.TemporaryDirectory() as outputs:
        arguments: list[str | Path] = [build_of(host), json.dumps(options_of(host, precision))]
        arguments += [outputs, cases[0].model, *(case.directory for case in cases)]
        command = [sys.executable, "-m", "tests.models.provider", *arguments]
        printed = call(command, host.timeout, host.environment)
        results = [load_numbered(Path(outputs), f"case{n}") for n in range(len(cases))]
        return json.loads(printed.splitlines()[-1]), results


def main(build: str, options: str, outputs: str, model: str, *directories: str) -> None:
    devices = import_package(Path(build)).register()
    session = open_session(devices, Path(model), json.loads(options))
    feeds = [Case(Path(model), Path(directory)).feed() for directory in directories]
    results, repeatable = run_repeatedly(session, feeds)
    for case, arrays in enumerate(results):
        for index, array in enumerate(arrays):
            np.save(Path(outputs, f"case{case}_{index}.npy"), array)
    print(json.dumps({"fused_nodes": len(fused_nodes(session)), "repeatable": repeatable}))


if __name__ == "__main__":
    main(*sys.argv[1:])
