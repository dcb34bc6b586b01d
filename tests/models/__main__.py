"""Exports real models, runs them on clfuse, and compares with ONNX Runtime.

Lists are separated by commas and may hold shell patterns. Rows appear as they finish.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .accuracy import TOLERANCES
from .arguments import add_cache_arguments, cache_from, positive, selection
from .cases import EXPORTERS, Export, exports_of
from .check import Verdict, changing_cases, check, check_provider
from .host import add_host_arguments, host_from
from .zoo import MODELS

COLUMNS = "{:31} {:>5} {:9} {:>9} {:>7} {:>5} {:>7} {:>9} {:>10}  {}\n"
HEADINGS = "model batch precision workloads kernels bound error tolerance separation verdict"


def batch_list(text: str) -> list[int]:
    return [positive(each) for each in text.split(",")]


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog="python -m tests.models", description=__doc__)
    parser.add_argument("--models", type=selection(MODELS), default="*", help=", ".join(MODELS))
    parser.add_argument(
        "--exporters", type=selection(EXPORTERS), default="*", help=", ".join(EXPORTERS)
    )
    parser.add_argument("--precisions", type=selection(TOLERANCES), default="fp32,fp16")
    parser.add_argument("--batches", type=batch_list, default="1")
    parser.add_argument(
        "--random-weights", action="store_true", help="download nothing: draw all weights"
    )
    parser.add_argument(
        "--through",
        choices=("clfuse-host", "onnxruntime"),
        default="clfuse-host",
        help="onnxruntime: the provider in --host's build tree, at three shapes, on four threads",
    )
    parser.add_argument("--export-only", action="store_true", help="only fill the cache")
    add_cache_arguments(parser)
    add_host_arguments(parser)
    return parser.parse_args()


def chosen_exports(arguments: Namespace) -> list[Export]:
    return [
        export
        for name in arguments.models
        for export in exports_of(MODELS[name], arguments.random_weights)
        if export.exporter in (*arguments.exporters, "published")
    ]


def verdict_cells(export: Export, verdict: Verdict, separation: float) -> tuple[object, ...]:
    accuracy = verdict.accuracy
    words = "FAILED: " + "; ".join(verdict.faults) if verdict.faults else "ok"
    if accuracy.pytorch_error is not None:
        words += f" (PyTorch's fp16 error is {accuracy.pytorch_error:.1e})"
    figures = (f"{each:.1e}" for each in (accuracy.error, accuracy.tolerance, separation))
    kernels = (verdict.kernels, export.model.most_kernels or "")
    return verdict.workloads, *(("", "") if verdict.kernels is None else kernels), *figures, words


def failure_cells(error: Exception) -> tuple[str, ...]:
    return ("",) * 6 + ("FAILED: " + str(error).replace("\n", "\n    "),)


def rows(arguments: Namespace, export: Export) -> Iterator[tuple[bool, tuple[object, ...]]]:
    """Yields whether each row passed, and its cells. Whatever goes wrong costs only its rows."""
    cache, host = cache_from(arguments), host_from(arguments)
    through_provider = arguments.through == "onnxruntime"
    for batch in arguments.batches:
        try:
            case = cache.case(export, {"batch": batch})
            if through_provider:
                changing_cases(cache, export, batch)
        except Exception as error:
            yield False, (batch, "", *failure_cells(error))
            return
        if arguments.export_only:
            yield True, (batch, *("",) * 6, f"{case.separation:.1e}", "exported")
            continue
        for precision in arguments.precisions:
            try:
                if through_provider:
                    verdict = check_provider(host, cache, export, batch, precision)
                else:
                    verdict = check(host, cache, export, case, precision)
                cells = verdict_cells(export, verdict, case.separation)
                yield not verdict.faults, (batch, precision, *cells)
            except Exception as error:
                yield False, (batch, precision, *failure_cells(error))


def print_rows(arguments: Namespace, export: Export) -> list[bool]:
    outcomes = []
    for passed, cells in rows(arguments, export):
        print(
            COLUMNS.format(export.name, *cells), end="", flush=True
        )  # one write: threads share it
        outcomes.append(passed)
    return outcomes


def main() -> int:
    arguments = parse_arguments()
    if not arguments.export_only and not arguments.host.exists():
        sys.exit(f"{arguments.host} is missing: run ./dev build, or give --host")
    print(COLUMNS.format(*HEADINGS.split()), end="", flush=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        groups = pool.map(partial(print_rows, arguments), chosen_exports(arguments))
        outcomes = [outcome for group in groups for outcome in group]
    print(f"{sum(outcomes)} of {len(outcomes)} passed")
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
