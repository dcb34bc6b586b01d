"""Everything that can be timed on a row: clfuse in several settings, and the other runtimes.

Each is first prepared, beside the others, and later measured alone.
"""

import json
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tests.models.cases import Case, load_numbered
from tests.models.host import Host, launches
from tests.models.inputs import Array
from tests.models.process import ROOT, StepError
from tests.models.provider import build_of, options_of

from .peers import AbsentError
from .profiles import Profiles
from .rows import UNSEEN, KernelRow, ModelRow, Row

# Returns fields of a Result, and the outputs to check.
Measure = Callable[[], tuple[dict[str, Any], list[Array]]]


@dataclass(frozen=True)
class Setting:
    host: Host
    threads: int  # for each worker, while several prepare
    cleanup: ExitStack
    tuning_file: Path  # one for all rows, so that their searches take turns on the device
    profiles: Profiles | None

    def scratch_directory(self) -> Path:
        return Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))


def any_row(_row: Row) -> bool:
    return True


def models_only(row: Row) -> bool:
    return isinstance(row, ModelRow)


def gemm_only(row: Row) -> bool:
    return isinstance(row, KernelRow) and row.kernel.operations is not None


def has_products(row: Row) -> bool:
    return models_only(row) or gemm_only(row)


@dataclass(frozen=True)
class ClFuse:
    precision: str
    options: tuple[str, ...] = ()
    takes: Callable[[Row], bool] = any_row
    tuning_seconds: int = 0  # without any, no stored result is used either
    cold: bool = False  # starts with every program cache empty, the driver's too

    def prepare(self, row: Row, case: Case, setting: Setting) -> Measure:
        tuning_file = setting.tuning_file if self.tuning_seconds else "off"
        host = setting.host.with_options(*self.options, f"tuning_file={tuning_file}")
        if self.tuning_seconds:
            host.tune(case, self.precision, self.tuning_seconds)
        if self.cold:
            empty = str(setting.scratch_directory())
            variables = ("CLFUSE_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
            host = replace(host, environment=dict.fromkeys(variables, empty))
        else:
            host.execute("run", case, self.precision)  # fills the caches
        profiles = None if row in UNSEEN else setting.profiles  # nothing may be learnt from those
        flags = profiles.arguments if profiles else []

        def measure() -> tuple[dict[str, Any], list[Array]]:
            report, outputs = host.execute("bench", case, self.precision, *flags)
            if profiles:
                profiles.save(row.name, name_of(self), report)
            live_bytes = max(each["peak_live_bytes"] for each in report["workloads"])
            figures = {
                "milliseconds": report["median_ms"],
                "device": report["device"],
                "version": " ".join([host.backend, *setting.host.options, *self.options]),
                "launches": launches(report),
                "startup_ms": report["load_ms"] + report["prepare_ms"],
                "device_bytes": report["scratch_bytes"]
                + report["weight_bytes"]
                + case.traffic_bytes,
                "scratch_ratio": report["scratch_bytes"] / live_bytes if live_bytes else None,
            }
            return figures, outputs

        return measure


class Worker:
    """The parent's end of worker.py."""

    def __init__(self, request: list[object], log: Path, setting: Setting) -> None:
        self.log = log
        self.timeout = setting.host.timeout
        variables = ("OMP_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS")
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "tests.bench.worker", json.dumps(request)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
                cwd=ROOT,
                env=os.environ | dict.fromkeys(variables, str(setting.threads)),
            )
        setting.cleanup.enter_context(self.process)
        setting.cleanup.callback(self.process.kill)

    def reply(self) -> Any:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], self.timeout)[0]:
            self.process.kill()
            raise StepError(f"timed out after {self.timeout} seconds")
        line = self.process.stdout.readline()
        if not line:
            raise StepError.from_child(self.process.wait(), self.log.read_text(errors="replace"))
        reply = json.loads(line)
        if "absent" in reply:
            raise AbsentError(reply["absent"])
        return reply

    def take_turn(self) -> Any:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # the missing reply will say why
            self.process.stdin.write(b"\n")
        reply = self.reply()
        self.process.wait()  # its teardown would disturb the next measurement
        return reply


@dataclass(frozen=True)
class Peer:
    precision: str
    module: str  # in peers/
    takes: Callable[[Row], bool] = any_row
    options: Mapping[str, str] = field(default_factory=dict)

    def job_options(self, _host: Host) -> dict[str, str]:
        return dict(self.options)

    def prepare(self, row: Row, case: Case, setting: Setting) -> Measure:
        directory = setting.scratch_directory()
        paths = [
            str(each) for each in (case.model, case.directory, directory, build_of(setting.host))
        ]
        request: list[object] = [
            self.module,
            self.precision,
            self.job_options(setting.host),
            row.name,
            paths,
        ]
        worker = Worker(request, directory / "log", setting)
        worker.reply()
        return lambda: (worker.take_turn(), load_numbered(directory, "output"))


class OwnProvider(Peer):
    """clfuse inside ONNX Runtime, which also takes the command line's device and options."""

    def job_options(self, host: Host) -> dict[str, str]:
        return options_of(host, self.precision) | dict(self.options) | {"tuning_file": "off"}


def own_provider(schedule: str) -> OwnProvider:
    return OwnProvider("fp32", "own_provider", models_only, {"schedule": schedule})


Contestant = ClFuse | Peer

# The slowest to prepare comes first. MNN is no peer, as its Linux wheel has no OpenCL backend.
CONTESTANTS: dict[str, Contestant] = {
    "torch-fp16-autotuned": Peer("fp16", "pytorch", models_only, {"compile": "max-autotune"}),
    "torch-fp16-compiled": Peer("fp16", "pytorch", models_only, {"compile": "default"}),
    "torch-fp16": Peer("fp16", "pytorch"),
    "clfuse-fp16": ClFuse("fp16"),
    "clfuse-fp16-tuned": ClFuse("fp16", takes=has_products, tuning_seconds=40),
    "clfuse-fp16-unfused": ClFuse("fp16", ("fusion=off",), models_only),
    "clfuse-fp16-cold": ClFuse("fp16", takes=models_only, cold=True),
    "torch-fp32": Peer("fp32", "pytorch"),
    "clfuse-fp32": ClFuse("fp32"),
    "clfuse-fp32-tuned": ClFuse("fp32", takes=has_products, tuning_seconds=40),
    "clfuse-fp32-unfused": ClFuse("fp32", ("fusion=off",), models_only),
    "clfuse-fp32-portable": ClFuse("fp32", ("schedule=local",)),
    "clfuse-session-local": own_provider("local"),
    "clfuse-session-registers": own_provider("registers"),
    "webgpu": Peer("fp32", "webgpu", models_only),
    "tinygrad": Peer("fp32", "tiny_grad", models_only),
    "clblast": Peer("fp32", "clblast", gemm_only),
    "onnxruntime": Peer("fp32", "onnx_runtime"),
}


def name_of(contestant: Contestant) -> str:
    return next(name for name, each in CONTESTANTS.items() if each is contestant)


def enters(contestant: Contestant, row: Row) -> bool:
    if isinstance(row, KernelRow) and row.kernel.precision != contestant.precision:
        return False
    is_quantised = isinstance(row, ModelRow) and row.export.model.quantised
    if (
        is_quantised
        and isinstance(contestant, Peer)
        and contestant.module in ("pytorch", "tiny_grad")
    ):
        return False  # they would run the float network
    return contestant.takes(row)
