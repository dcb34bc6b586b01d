"""The comparisons that the benchmark draws, and the ratios that clfuse aims for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

from .results import Result, Results, timed
from .rows import INT8, MAIN, OTHER, PORTABLE, ROWS, SMALL, UNSEEN, Row

H100 = "H100"
POCL = "^(pthread|cpu)-"
OPENCL_PEERS = ("tinygrad",)  # these count only on clfuse's own device


@dataclass(frozen=True)
class Ratio:
    """clfuse's time divided by a peer's."""

    value: float
    peer: str
    mark: str  # "~" against another run's time, else ""


@dataclass(frozen=True)
class Bound:
    mean: float
    worst: float = math.inf

    def holds(self, ratios: Sequence[float]) -> bool:
        return geometric_mean(ratios) <= self.mean and max(ratios) <= self.worst

    def __str__(self) -> str:
        return f"{self.mean}" + (f", each {self.worst}" if self.worst < math.inf else "")


@dataclass(frozen=True)
class Target:
    device: str  # a pattern for the devices on which it applies
    required: Bound
    goal: Bound


@dataclass(frozen=True)
class Comparison:
    subject: str
    peers: tuple[str, ...]  # the fastest counts
    rows: Sequence[Row]
    target: Target | None = None
    peer_group: str = ""  # if the peers ran the rows of that name in another group

    def subjects(self, results: Results) -> list[Result]:
        return [each for row in self.rows if (each := timed(results, row.name, self.subject))]

    def ratios(self, results: Results) -> dict[str, Ratio]:
        best = {}
        for subject in self.subjects(results):
            group, _, name = subject.row.partition("/")
            as_peers = replace(subject, row=f"{self.peer_group or group}/{name}")
            found = [each for peer in self.peers if (each := ratio(results, as_peers, peer))]
            if found:
                best[subject.row] = max(found, key=lambda each: each.value)
        return best

    def verdict(self, results: Results) -> str:
        target = self.target
        devices = [each.device or "" for each in self.subjects(results)]
        if not target or not all(re.search(target.device, each) for each in devices):
            return "no target"
        values = [each.value for each in self.ratios(results).values()]
        word = grade(target.required.holds(values), target.goal.holds(values))
        return word if len(values) == len(self.rows) else f"incomplete ({word} so far)"


def grade(required: bool, goal: bool) -> str:
    return "goal met" if goal else "required met" if required else "missed"


def ratio(results: Results, subject: Result, peer: str) -> Ratio | None:
    assert subject.milliseconds
    other = timed(results, subject.row, peer)
    if not (other and other.milliseconds):
        return None
    if peer in OPENCL_PEERS and other.device != subject.device:
        return None
    return Ratio(subject.milliseconds / other.milliseconds, peer, "~" * (other.run != subject.run))


COMPILED = ("torch-fp16-compiled", "torch-fp16-autotuned")
SINGLE = [row for row in MAIN + SMALL if row.sizes["batch"] == 1]
GEMM = [ROWS["kernel/gemm4096-fp16"]]
COMPARISONS = [
    Comparison("clfuse-fp16", COMPILED, MAIN, Target(H100, Bound(0.62), Bound(0.5))),
    Comparison(
        "clfuse-fp16", COMPILED, OTHER + UNSEEN, Target(H100, Bound(0.65, 1), Bound(0.55, 0.8))
    ),
    Comparison("clfuse-fp16", COMPILED, OTHER),
    Comparison("clfuse-fp16", COMPILED, UNSEEN),
    Comparison(
        "clfuse-fp16", ("clfuse-fp16",), INT8[1:2], Target(H100, Bound(0.85), Bound(0.6)), "main"
    ),
    Comparison("clfuse-fp32", ("onnxruntime",), INT8[::2], Target(POCL, Bound(1.3), Bound(0.9))),
    Comparison(
        "clfuse-session-registers",
        ("webgpu",),
        PORTABLE,
        Target(H100, Bound(0.5, 0.7), Bound(0.3, 0.7)),
    ),
    Comparison(
        "clfuse-fp32", ("onnxruntime",), SINGLE, Target(POCL, Bound(0.81, 1.1), Bound(0.65, 1.1))
    ),
    Comparison("clfuse-fp16", ("torch-fp16",), GEMM, Target(H100, Bound(1.03), Bound(0.97))),
    Comparison("clfuse-fp32", ("torch-fp32",), MAIN, Target(H100, Bound(1.0), Bound(0.6))),
    Comparison("clfuse-fp16", ("clfuse-fp16-tuned",), MAIN, Target(H100, Bound(1.2), Bound(1.0))),
    Comparison("clfuse-fp32", ("clfuse-fp32-tuned",), MAIN, Target(H100, Bound(1.2), Bound(1.0))),
    Comparison("clfuse-session-local", ("webgpu",), PORTABLE),
    Comparison("clfuse-session-local", ("webgpu",), MAIN),
    Comparison("clfuse-session-registers", ("webgpu",), MAIN),
    Comparison("clfuse-fp32-portable", OPENCL_PEERS, MAIN),
    Comparison("clfuse-fp16", ("torch-fp16",), MAIN),
    Comparison("clfuse-fp32", ("torch-fp32",), OTHER),
    Comparison("clfuse-fp32", ("torch-fp32",), UNSEEN),
    Comparison("clfuse-fp32", ("onnxruntime",), OTHER),
    Comparison("clfuse-fp32", ("onnxruntime",), UNSEEN),
    Comparison("clfuse-fp16", ("clfuse-fp16-unfused",), MAIN),
    Comparison("clfuse-fp32", ("clfuse-fp32-unfused",), MAIN),
]

# Required and goal: TFLOP/s on an H100, the share of a copy's bandwidth on any device, and
# seconds until a row is ready to run on an H100.
GEMM_TARGETS = {"kernel/gemm4096-fp32": (42, 50)}
BANDWIDTH_TARGET = (0.80, 0.95)
COLD_START = "main/resnet50@1", "clfuse-fp16-cold", (2.9, 1.5)
