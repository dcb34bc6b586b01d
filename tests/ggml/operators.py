"""Runs ggml's own test-backend-ops: all its cases in parallel, or a sample of those that we take.

A driver builds a program for nearly every case, so that all of them take hours on one core. This
needs only Python's standard library.
"""

import argparse
import csv
import random
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import pairwise
from pathlib import Path

Environment = Mapping[str, str] | None
Outcome = tuple[str, str]  # a case, with one of these or else why it is wrong
RIGHT = ("passed", "declined", "declined by the CPU")
DEVICE = "ClFuse0"
SHARDS_FOR_A_JOB = 6


def report(program: Path, *arguments: str, env: Environment) -> list[dict[str, str]]:
    """A row for each case. Its "remark" is what the program printed before it, on its line."""
    command = [str(program.absolute()), *arguments, "-b", DEVICE, "--output", "csv"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    lines = re.findall(rf'^(.*?)("(?:backend_name|{DEVICE}|CPU)[^"]*",.*")$', result.stdout, re.M)
    rows = [
        row | {"remark": remark}
        for row, (remark, _) in zip(
            csv.DictReader(line for _, line in lines), lines[1:], strict=True
        )
    ]
    if result.returncode not in (0, 1) or not (lines or "no test case matches" in result.stderr):
        last = case_name(rows[-1]) if rows else "its start"
        raise RuntimeError(f"status {result.returncode} after {last}: {result.stderr[-2000:]}")
    return rows


def case_name(row: dict[str, str]) -> str:
    return f"{row['op_name']}({row['op_params']})"


def outcome_of(row: dict[str, str]) -> Outcome:
    if row["supported"] != "1":
        return case_name(row), "declined" if DEVICE in row["backend_name"] else RIGHT[2]
    failure = row["error_message"]
    return case_name(row), row["remark"] + failure if failure else "passed"


def supported_cases(program: Path, env: Environment = None) -> dict[str, list[str]]:
    """By operator. The program lists no case that is a whole graph."""
    cases = defaultdict(list)
    for row in report(program, "support", env=env):
        if row["supported"] == "1":
            cases[row["op_name"]].append(case_name(row))
    return cases


def outcomes(program: Path, *selection: str, env: Environment = None) -> list[Outcome]:
    try:
        return [outcome_of(row) for row in report(program, *selection, env=env)]
    except RuntimeError as crash:
        return [("CRASH()", f"{crash}\n  with {selection}")]


def at_least(text: str) -> str:
    """A pattern for the strings that do not sort before this one."""
    if not text:
        return ""
    first = f"\\x{ord(text[0]):02x}"
    return f"(?:[^\\x01-{first}]|{first}{at_least(text[1:])})"


def shards(parameters: list[str], count: int) -> Iterator[str]:
    """Patterns that share these out evenly. Any string at all matches exactly one."""
    ordered = sorted(parameters)
    # A long pattern takes long to match, and this much tells most neighbours apart.
    cuts = {ordered[len(ordered) * number // count][:100] for number in range(1, count)}
    starts = sorted(cuts | {""})
    for start, end in pairwise(starts):
        yield f"^(?={at_least(start)})(?!{at_least(end)})"
    yield f"^{at_least(starts[-1])}"


def selections(arguments: argparse.Namespace) -> list[tuple[str, ...]]:
    """The program's arguments, for each of its runs."""
    supported = supported_cases(arguments.program)
    if arguments.each is None:
        taken = [case.partition("(")[2][:-1] for cases in supported.values() for case in cases]
        return [("-p", shard) for shard in shards(taken, arguments.jobs * SHARDS_FOR_A_JOB)]
    chosen = []
    for listed in supported.values():
        cases = sorted({case for case in listed if re.search(arguments.only, case)})
        random.Random(arguments.seed).shuffle(cases)
        chosen += cases[: arguments.each]
    return [("-o", ",".join(chosen[first : first + 50])) for first in range(0, len(chosen), 50)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="test-backend-ops")
    parser.add_argument("--jobs", type=int, default=1, help="processes that run at once")
    parser.add_argument("--each", type=int, help="run only so many cases of each operator")
    parser.add_argument("--only", default="", help="with --each: a pattern that a case must hold")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    by_operator: dict[str, Counter[str]] = defaultdict(Counter)
    total = Counter(dict.fromkeys((*RIGHT, "wrong"), 0))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        chosen = selections(arguments)
        random.Random(arguments.seed).shuffle(chosen)  # so that a run that is cut short is a sample
        runs = [pool.submit(outcomes, arguments.program, *each) for each in chosen]
        for number, run in enumerate(as_completed(runs), 1):
            for case, outcome in run.result():
                kind = outcome if outcome in RIGHT else "wrong"
                by_operator[case.partition("(")[0]][kind] += 1
                total[kind] += 1
                if kind == "wrong":
                    print(f"wrong: {case}: {outcome}")
            print(f"{number} of {len(runs)} runs: {dict(total)}", flush=True)
    for operator, counts in sorted(by_operator.items()):
        print(operator, dict(counts))
    print(", ".join(f"{count} {kind}" for kind, count in total.items()))
    return 1 if total["wrong"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
