"""Judges clfuse on one case: its outputs, and how it divided the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from .accuracy import LEAST_SEPARATION, TOLERANCES, same_top_class, worst_error
from .cases import Cache, Case, Export
from .host import Host, kernels
from .inputs import Array
from .provider import exercise


@dataclass(frozen=True)
class Accuracy:
    error: float
    tolerance: float
    faults: list[str]
    pytorch_error: float | None = None  # measured only when the usual fp16 tolerance is missed


def judge(
    outputs: Sequence[Array],
    case: Case,
    precision: str,
    pytorch_fp16_error: Callable[[], float] | None = None,
) -> Accuracy:
    """A model that fp16 suits badly is allowed twice the error that PyTorch makes on it."""
    error = worst_error(outputs, case.expected())
    tolerance = TOLERANCES[precision]
    pytorch_error = None
    if precision == "fp16" and tolerance < error < case.separation and pytorch_fp16_error:
        pytorch_error = pytorch_fp16_error()
        tolerance = max(tolerance, 2 * pytorch_error)
    faults = []
    if error > tolerance:
        faults.append("wrong output")
    if case.separation < LEAST_SEPARATION * tolerance:
        faults.append(f"proves nothing: two inputs' outputs are {case.separation:.1e} apart")
    return Accuracy(error, tolerance, faults, pytorch_error)


def judge_quantised(outputs: Sequence[Array], case: Case) -> Accuracy:
    """A sum that differs in its last bit can round to another step, so no tight bound holds.

    The top class must agree, and the scores be much nearer than another input's would be.
    """
    expected = case.expected()
    error = worst_error(outputs, expected)
    tolerance = case.separation / LEAST_SEPARATION
    if error >= tolerance:
        return Accuracy(error, tolerance, ["wrong output"])
    agrees = same_top_class(outputs[0], expected[0])
    return Accuracy(error, tolerance, [] if agrees else ["another top class"])


@dataclass(frozen=True)
class Verdict:
    workloads: int
    kernels: int | None  # ONNX Runtime does not tell
    accuracy: Accuracy
    faults: list[str]


def assess(
    outputs: Sequence[Array], cache: Cache, export: Export, case: Case, precision: str
) -> Accuracy:
    if export.model.quantised:
        return judge_quantised(outputs, case)
    return judge(outputs, case, precision, partial(cache.pytorch_fp16_error, export, case))


def check(host: Host, cache: Cache, export: Export, case: Case, precision: str) -> Verdict:
    report, outputs = host.execute("run", case, precision)
    accuracy = assess(outputs, cache, export, case, precision)
    faults = list(accuracy.faults)
    if len(report["workloads"]) != 1:
        faults.append("not one workload")
    if export.model.most_kernels and kernels(report) > export.model.most_kernels:
        faults.append("too many kernels")
    return Verdict(len(report["workloads"]), kernels(report), accuracy, faults)


def changing_cases(cache: Cache, export: Export, batch: int) -> list[Case]:
    """The usual case, and two in which every open axis has another extent."""
    model = export.model
    axes = [axis for axis in model.dynamic if axis != "batch"]
    larger = {axis: model.sizes[axis] + 32 for axis in axes}
    smaller = {axis: max(model.sizes[axis] - 32, model.sizes[axis] // 2) for axis in axes}
    return [
        cache.case(export, {"batch": batch + more} | sizes)
        for more, sizes in enumerate(({}, larger, smaller))
    ]


def check_provider(host: Host, cache: Cache, export: Export, batch: int, precision: str) -> Verdict:
    """As `check`, through ONNX Runtime. The verdict has the accuracy of the worst case."""
    cases = changing_cases(cache, export, batch)
    report, results = exercise(host, cases, precision)
    accuracies = [
        assess(outputs, cache, export, case, precision)
        for outputs, case in zip(results, cases, strict=True)
    ]
    faults = [
        f"{case.directory.name}: {fault}"
        for case, accuracy in zip(cases, accuracies, strict=True)
        for fault in accuracy.faults
    ]
    if report["fused_nodes"] != 1:
        faults.append("not one fused node")
    if not report["repeatable"]:
        faults.append("runs on the same inputs differ")
    worst = max(accuracies, key=lambda each: each.error / each.tolerance)
    return Verdict(report["fused_nodes"], None, worst, faults)
