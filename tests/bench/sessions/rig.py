"""What every row works with: sessions, a clock, and the check of outputs."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import onnxruntime

from tests.models.accuracy import TOLERANCES, worst_error
from tests.models.cases import Cache
from tests.models.host import Host
from tests.models.inputs import Array
from tests.models.process import CORES, StepError
from tests.models.provider import build_of, import_package, open_session, options_of

Feed = dict[str, Array]
T = TypeVar("T")


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    target: float | None = None  # the most that it should be


@dataclass(frozen=True)
class Rig:
    host: Host
    cache: Cache
    smollm2: Path
    folder: Path  # for the models that a row draws

    @cached_property
    def devices(self) -> list[Any]:
        """With several, ONNX Runtime warns of each option. The option `device` reaches the rest."""
        return list(import_package(build_of(self.host)).register()[:1])

    @property
    def is_gpu(self) -> bool:
        return bool(self.devices[0].device.type == onnxruntime.OrtHardwareDeviceType.GPU)

    def open(
        self, model: Path, precision: str = "fp32", fixed: Mapping[str, int] | None = None
    ) -> onnxruntime.InferenceSession:
        return open_session(self.devices, model, options_of(self.host, precision), fixed=fixed)


def open_on_cpu(model: Path | bytes) -> onnxruntime.InferenceSession:
    """ONNX Runtime's CPU provider as a user gets it, on the cores that this process may use."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = CORES
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def timed(action: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    """The action's result, and its milliseconds."""
    start = time.perf_counter()
    result = action(*arguments)
    return result, 1000 * (time.perf_counter() - start)


def check(what: str, actual: Sequence[Array], expected: Sequence[Array], precision: str) -> None:
    error = worst_error(actual, expected)
    if error > TOLERANCES[precision]:
        raise StepError(f"wrong outputs {what}: an error of {error:.1e}")
