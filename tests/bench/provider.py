"""Times a model at batch 1 through ONNX Runtime, copies included, beside `clfuse-host bench`."""

import statistics
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial

from tests.models.accuracy import TOLERANCES
from tests.models.arguments import add_cache_arguments, cache_from, selection
from tests.models.cases import EXPORTERS, exports_of
from tests.models.check import judge
from tests.models.host import add_host_arguments, host_from
from tests.models.provider import build_of, import_package, open_session, options_of
from tests.models.zoo import MODELS

COLUMNS = "{:31} {:9} {:>10} {:>12} {:>9} {:>13}  {}"
HEADINGS = ("model", "precision", "host ms", "provider ms", "extra ms", "unstaged ms", "outputs")


def median_ms(run: Callable[[], object], seconds: float) -> float:
    """After a first run, and a warm-up of the same length."""
    run()
    for _ in range(2):
        times: list[float] = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or len(times) < 5:
            run()
            times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> int:
    parser = ArgumentParser(prog="python -m tests.bench.provider", description=__doc__)
    parser.add_argument("--models", type=selection(MODELS), default="resnet50")
    parser.add_argument("--exporter", choices=EXPORTERS, default=EXPORTERS[0])
    parser.add_argument("--precisions", type=selection(TOLERANCES), default="fp16,fp32")
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--seconds", type=float, default=1, help="for each of the provider's times")
    add_cache_arguments(parser)
    add_host_arguments(parser)
    arguments = parser.parse_args()
    host, cache = host_from(arguments), cache_from(arguments)
    # With several, ONNX Runtime warns of each option. The option `device` reaches the others.
    devices = import_package(build_of(host)).register()[:1]
    exports = [
        export
        for name in arguments.models
        for export in exports_of(MODELS[name], arguments.random_weights)
        if export.exporter in (arguments.exporter, "published")
    ]

    print(COLUMNS.format(*HEADINGS))
    status = 0
    for export in exports:
        case = cache.case(export, {"batch": 1})
        for precision in arguments.precisions:
            report = host.execute("bench", case, precision)[0]
            alone = report["median_ms"]
            options = {"device": report["device"]} | options_of(host, precision)
            times, faults = [], []
            for staging in ({}, {"staging_limit": "0"}):
                session = open_session(devices, case.model, options | staging)
                run = partial(session.run, None, case.feed())
                times.append(median_ms(run, arguments.seconds))
                faults += judge(run(), case, precision).faults
            figures = (f"{ms:.3f}" for ms in (alone, times[0], times[0] - alone, times[1]))
            print(COLUMNS.format(export.name, precision, *figures, "; ".join(faults) or "ok"))
            status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main())
