"""Times clfuse beside its peers. A time counts only if the outputs match ONNX Runtime's.

Lists are separated by commas and may hold shell patterns. Each run adds to the results already in
the output directory, and rewrites the report and the plot from all of them.
"""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import datetime, timezone
from importlib.util import find_spec
from pathlib import Path

from tests.models.arguments import add_cache_arguments, cache_from, selection
from tests.models.host import add_host_arguments, host_from
from tests.models.process import ROOT

from .contestants import CONTESTANTS
from .profiles import Profiles
from .race import Race
from .report import report
from .results import Results, add, load, save
from .rows import ROWS

DEFAULT_PEERS = "clfuse-fp16,torch-fp16-compiled,clfuse-fp32,torch-fp32"


def results_file(name: str) -> Results:
    try:
        return load(Path(name))
    except (OSError, ValueError, TypeError) as error:
        raise ArgumentTypeError(f"cannot read results from '{name}': {error}") from error


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument(
        "--rows", type=selection(ROWS), default="main/*", help=f"{', '.join(ROWS)} (%(default)s)"
    )
    parser.add_argument(
        "--peers",
        type=selection(CONTESTANTS),
        default=DEFAULT_PEERS,
        help=f"{', '.join(CONTESTANTS)} (%(default)s)",
    )
    parser.add_argument("--output", type=Path, default=ROOT / "build-bench", metavar="DIR")
    parser.add_argument(
        "--merge",
        type=results_file,
        nargs="+",
        default=[],
        metavar="FILE",
        help="other runs' results.json",
    )
    parser.add_argument("--report-only", action="store_true", help="measure nothing")
    parser.add_argument(
        "--profile",
        nargs="?",
        const="",
        metavar="GB/S,TFLOP/S",
        help="keep clfuse's kernel times in DIR/profiles, against these ceilings or measured ones",
    )
    add_cache_arguments(parser)
    add_host_arguments(parser)
    return parser.parse_args()


def measure(arguments: Namespace, results: Results, file: Path) -> bool:
    """Saves after every result, so that a run cut short keeps them. False if clfuse failed."""
    run = datetime.now(timezone.utc).isoformat(timespec="seconds")
    ceilings = arguments.profile
    profiles = None if ceilings is None else Profiles(arguments.output / "profiles", ceilings)
    race = Race(host_from(arguments), cache_from(arguments), arguments.peers, run, profiles)
    rows = [ROWS[name] for name in arguments.rows]
    sound = True
    for first in range(0, len(rows), arguments.jobs):
        for result in race.results(rows[first : first + arguments.jobs]):
            add(results, result)
            save(results, file)
            outcome = result.problem or f"{result.milliseconds:.3f} ms"
            print(f"{result.row:32} {result.peer:24} {outcome}", file=sys.stderr)
            sound &= not (result.problem and result.peer.startswith("clfuse"))
    return sound


def main() -> int:
    arguments = parse_arguments()
    arguments.output.mkdir(parents=True, exist_ok=True)
    file = arguments.output / "results.json"
    results = load(file) if file.exists() else {}
    for other in arguments.merge:
        for result in other.values():
            add(results, result)
    save(results, file)
    sound = arguments.report_only or measure(arguments, results, file)
    text = report(results)
    (arguments.output / "report.md").write_text(text)
    print(text, end="")
    if find_spec("matplotlib"):
        from .plot import plot

        plot(results, arguments.output / "plot.png")
    else:
        print("No plot: matplotlib is not installed.", file=sys.stderr)
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
