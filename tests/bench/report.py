"""Writes the results as Markdown."""

import re
from statistics import geometric_mean

from .contestants import CONTESTANTS
from .results import Result, Results, timed
from .rows import KERNELS, MODEL_ROWS, ROWS, KernelRow
from .tables import Cells, section
from .targets import (
    BANDWIDTH_TARGET,
    COLD_START,
    COMPARISONS,
    GEMM_TARGETS,
    H100,
    Comparison,
    grade,
)

MARKS = "`~` is against another run's time."


def in_order(results: Results) -> list[Result]:
    return [results[row, peer] for row in ROWS for peer in CONTESTANTS if (row, peer) in results]


def time_cell(result: Result | None) -> str:
    if result is None:
        return ""
    return result.problem.split(":")[0] if result.problem else f"{result.milliseconds:.3f}"


def times(results: Results) -> str:
    models = [row.name for row in MODEL_ROWS]
    peers = [peer for peer in CONTESTANTS if any((row, peer) in results for row in models)]
    rows = ([row, *(time_cell(results.get((row, peer))) for peer in peers)] for row in models)
    return section("Milliseconds", ["row", *peers], (row for row in rows if any(row[1:])))


def comparison(each: Comparison, results: Results) -> str:
    ratios = each.ratios(results)
    if not ratios:
        return ""
    rows = [[row, f"{ratio.value:.2f}{ratio.mark}", ratio.peer] for row, ratio in ratios.items()]
    marks = "".join(sorted({ratio.mark for ratio in ratios.values()}))
    mean = geometric_mean(ratio.value for ratio in ratios.values())
    rows.append(["geometric mean", f"{mean:.2f}{marks}", ""])
    notes = [MARKS] if marks else []
    if each.target and (verdict := each.verdict(results)) != "no target":
        notes.append(f"Required {each.target.required}; goal {each.target.goal}: **{verdict}**.")
    title = f"{each.subject} over {' or '.join(each.peers)}"
    if each.peer_group:
        title += f" on the {each.peer_group} rows"
    groups = dict.fromkeys(row.name.partition("/")[0] for row in each.rows)
    title += f": {' and '.join(groups)}"
    return section(title, ["row", "ratio of times", "against"], rows, " ".join(notes))


def rate(row: KernelRow, result: Result) -> float:
    """In TFLOP/s for a GEMM, and otherwise in GB/s."""
    assert result.milliseconds
    assert result.traffic_bytes
    if row.kernel.operations:
        return row.kernel.operations / result.milliseconds / 1e9
    return result.traffic_bytes / result.milliseconds / 1e6


def ceiling(row: KernelRow, results: Results) -> float | None:
    """The best rate of another library on the same GEMM, or of anything on the copy."""
    top = row if row.kernel.operations else ROWS[f"kernel/copy-{row.kernel.precision}"]
    assert isinstance(top, KernelRow)
    peers = (each for each in CONTESTANTS if not (row.kernel.operations and "clfuse" in each))
    found = (timed(results, top.name, peer) for peer in peers)
    return max((rate(top, each) for each in found if each), default=None)


def kernel_verdict(row: KernelRow, result: Result, share: float | None) -> str:
    if result.peer != f"clfuse-{row.kernel.precision}":
        return ""
    if row.name in GEMM_TARGETS and re.search(H100, result.device or ""):
        return grade(*(rate(row, result) >= bound for bound in GEMM_TARGETS[row.name]))
    if share and not row.kernel.operations and row.kernel.operator != "Neg":
        return grade(*(share >= bound for bound in BANDWIDTH_TARGET))
    return ""


def kernel_cells(row: KernelRow, result: Result, results: Results) -> Cells:
    top = ceiling(row, results)
    share = rate(row, result) / top if top else None
    speed = f"{rate(row, result):.4g} {'TFLOP/s' if row.kernel.operations else 'GB/s'}"
    verdict = kernel_verdict(row, result, share)
    return [
        row.name,
        result.peer,
        time_cell(result),
        speed,
        f"{share:.0%}" if share else "",
        verdict,
    ]


def kernels(results: Results) -> str:
    rows = (
        kernel_cells(row, result, results)
        for row in KERNELS
        for peer in CONTESTANTS
        if (result := timed(results, row.name, peer))
    )
    headings = ["row", "peer", "ms", "rate", "of the ceiling", "target"]
    note = "The ceiling is the best other library on the same GEMM, or the best copy."
    return section("Single kernels", headings, rows, note)


def costs(results: Results) -> str:
    rows = (
        [
            each.row,
            each.peer,
            str(each.launches or ""),
            f"{each.startup_ms:.0f}" if each.startup_ms else "",
            f"{each.device_bytes / 2**20:.0f}" if each.device_bytes else "",
            f"{each.scratch_ratio:.2f}" if each.scratch_ratio else "",
            f"{each.error:.1e}",
        ]
        for each in in_order(results)
        if not each.problem
    )
    headings = ["row", "peer", "launches", "start-up ms", "device MiB", "scratch", "relative L2"]
    note = (
        "Start-up is loading and preparing, with warm caches unless the peer is named cold. "
        "Scratch is its memory over that of the largest set of tensors live at once."
    )
    return section("Start-up, memory and error", headings, rows, note)


def cold_start(results: Results) -> str:
    row, peer, bounds = COLD_START
    result = timed(results, row, peer)
    if not (result and result.startup_ms and re.search(H100, result.device or "")):
        return ""
    seconds = result.startup_ms / 1e3
    verdict = grade(*(seconds <= bound for bound in bounds))
    note = f"Required {bounds[0]}; goal {bounds[1]}: **{verdict}**."
    return section("Ready to run, cold", ["row", "seconds"], [[row, f"{seconds:.2f}"]], note)


def provenance(results: Results) -> str:
    found = (each for each in in_order(results) if not each.problem)
    rows = {(each.peer, each.version or "", each.device or "", each.run): None for each in found}
    return section("What ran where", ["peer", "version", "device", "run"], rows)


def problems(results: Results) -> str:
    found = in_order(results)
    rows = ([each.row, each.peer, each.problem.split("\n")[0]] for each in found if each.problem)
    return section("Not measured", ["row", "peer", "why"], rows)


def report(results: Results) -> str:
    comparisons = "".join(comparison(each, results) for each in COMPARISONS)
    rest = "".join(part(results) for part in (cold_start, kernels, costs, provenance, problems))
    return times(results) + comparisons + rest
