"""Runs clfuse-host on a case, and the command-line options that choose how."""

import json
import os
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .cases import Case, load_numbered
from .inputs import Array
from .process import ROOT, call

DEFAULT_PROGRAM = Path(os.environ.get("CLFUSE_BUILD_DIR", ROOT / "build")) / "host-stub/clfuse-host"


@dataclass(frozen=True)
class Host:
    program: Path = DEFAULT_PROGRAM
    backend: str = "ClFuse"  # alone, so that nothing falls back
    device: str | None = None
    options: tuple[str, ...] = ()
    timeout: float | None = None
    environment: Mapping[str, str] | None = None

    def with_options(self, *options: str) -> "Host":
        return replace(self, options=self.options + options)

    def execute(
        self, command: str, case: Case, precision: str, *flags: str
    ) -> tuple[Any, list[Array]]:
        """Calls `run` or `bench`, and returns its report and the model's outputs."""
        with tempfile.TemporaryDirectory() as outputs:
            line = [*self._line(command, case, precision), *flags, "--output-dir", outputs]
            printed = call(line, self.timeout, self.environment)
            return json.loads(printed), load_numbered(Path(outputs), "output")

    def tune(self, case: Case, precision: str, seconds: int) -> None:
        line = [*self._line("tune", case, precision), "--seconds", str(seconds)]
        call(line, self.timeout, self.environment)

    def _line(self, command: str, case: Case, precision: str) -> list[str | Path]:
        line: list[str | Path] = [self.program.resolve(), command, case.model, "--json"]
        line += ["--backend", self.backend]
        if precision != "fp32":
            line += ["--precision", precision]
        if self.device is not None:
            line += ["--device", self.device]
        for option in self.options:
            line += ["--option", option]
        for name, file in case.inputs.items():
            line += ["--input", f"{name}={file}"]
        return line


def launches(report: Any) -> int:
    return sum(workload["launches"] for workload in report["workloads"])


def kernels(report: Any) -> int:
    return sum(workload["kernels"] for workload in report["workloads"])


def add_host_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("clfuse-host")
    group.add_argument("--host", type=Path, default=DEFAULT_PROGRAM, help="the program")
    group.add_argument("--backend", default=Host.backend)
    group.add_argument("--device", metavar="INDEX|NAME")
    group.add_argument("--option", action="append", default=[], metavar="KEY=VALUE")
    group.add_argument("--timeout", type=float, metavar="SECONDS", help="for each call")


def host_from(arguments: Namespace) -> Host:
    options = tuple(arguments.option)
    return Host(arguments.host, arguments.backend, arguments.device, options, arguments.timeout)
