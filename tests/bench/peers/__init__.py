"""The other runtimes. Each module here offers `prepare(job) -> Prepared`, and runs in a worker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tests.bench.rows import ModelRow, Row
from tests.models.cases import Case
from tests.models.inputs import Array


class AbsentError(Exception):
    """The peer cannot run on this machine."""


@dataclass(frozen=True)
class Job:
    row: Row
    case: Case
    precision: str
    options: Mapping[str, str]  # their meaning is the peer's own
    build: Path  # of clfuse
    # Blocks until this worker has the machine to itself. A peer that picks its kernels by timing
    # them must call it first; for any other, the worker calls it after `prepare`.
    await_turn: Callable[[], object]

    @property
    def extents(self) -> dict[str, int]:
        """Of the model's named axes. clfuse plans for the actual shapes, so a peer may too."""
        if not isinstance(self.row, ModelRow):
            return {}
        return {**self.row.export.model.sizes, **self.row.sizes}


@dataclass(frozen=True)
class Prepared:
    infer: Callable[[], object]  # one inference on resident inputs, waited for
    outputs: Callable[[], list[Array]]  # of the last inference
    device: str
    version: str
    device_bytes: int | None = None
