"""Keeps what `clfuse-host bench --profile` says of each kernel, as a table for each row."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .tables import section

HEADINGS = ("us", "of all", "of its floor", "GB/s", "TFLOP/s", "kernel", "schedule", "layers")


def figure(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)


def kernel_cells(kernel: Any, total_ms: float) -> list[str]:
    return [
        f"{kernel['ms'] * 1e3:.1f}",
        f"{kernel['ms'] / total_ms:.1%}",
        figure(kernel.get("floor_share"), ".0%"),
        figure(kernel.get("gb_per_s"), ".4g"),
        figure(kernel.get("tflop_per_s"), ".3g"),
        kernel["name"],
        kernel["schedule"] or "",
        " to ".join(kernel["layers"][:1] + kernel["layers"][1:][-1:]),
    ]


@dataclass(frozen=True)
class Profiles:
    directory: Path
    ceilings: str  # as the host takes them; if empty, it measures them for every row

    @property
    def arguments(self) -> list[str]:
        return ["--profile", *(["--ceilings", self.ceilings] if self.ceilings else [])]

    def save(self, row: str, peer: str, report: Any) -> None:
        kernels = report["profile"]
        total_ms = sum(each["ms"] for each in kernels)
        note = (
            f"A run takes {report['median_ms']:.3f} ms on {report['device']}. "
            f"Launched alone, its {len(kernels)} kernels take {total_ms:.3f} ms."
        )
        rows = (kernel_cells(each, total_ms or 1) for each in kernels)
        self.directory.mkdir(exist_ok=True)
        file = self.directory / f"{row}.{peer}.md".replace("/", "-").replace("@", "-")
        file.write_text(section(f"{peer} on {row}", HEADINGS, rows, note))
