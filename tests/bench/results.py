"""Measurements, and the file that gathers them over several runs."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    """One peer on one row. It has a time only if its outputs were right."""

    row: str
    peer: str
    run: str  # when it began; a ratio is sound only within one run
    problem: str | None = None
    milliseconds: float | None = None
    device: str | None = None
    version: str | None = None
    error: float | None = None
    launches: int | None = None
    startup_ms: float | None = None
    device_bytes: int | None = None
    scratch_ratio: float | None = None  # over the largest set of tensors live at once
    traffic_bytes: int | None = None  # of the inputs and outputs together


Results = dict[tuple[str, str], Result]


def load(file: Path) -> Results:
    results = (Result(**fields) for fields in json.loads(file.read_text()))
    return {(each.row, each.peer): each for each in results}


def save(results: Results, file: Path) -> None:
    partial = file.with_suffix(".partial")
    partial.write_text(json.dumps([asdict(each) for each in results.values()], indent=1) + "\n")
    partial.replace(file)


def timed(results: Results, row: str, peer: str) -> Result | None:
    result = results.get((row, peer))
    return result if result and result.milliseconds is not None else None


def add(results: Results, result: Result) -> None:
    """A time gives way to a later outcome, but not to a peer's absence or to another device."""
    known = timed(results, result.row, result.peer)
    if known and (result.problem or "").startswith("absent"):
        return
    if known and result.device and result.device != known.device:
        raise SystemExit(
            f"{result.peer} has a time for {result.row} on {known.device}; "
            f"give the results of {result.device} another --output"
        )
    results[result.row, result.peer] = result
