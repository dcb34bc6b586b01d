"""The cache of exported models, each with inputs and ONNX Runtime's outputs for them.

    MODEL.EXPORTER[.random]/model.onnx
                            batch1/NAME.npy          one for each input
                            batch1/expected_0.npy    one for each output
                            batch1/separation.txt    see Case.separation

Nothing here imports PyTorch: a child process does, when a file is missing.
"""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock

import numpy as np
import onnxruntime

from .accuracy import relative_l2
from .inputs import Array
from .process import CORES, ROOT, call_module
from .zoo import MODELS, Model, Sizes

DEFAULT_CACHE = Path(os.environ.get("CLFUSE_MODELS_DIR", ROOT / "build-models"))
EXPORTERS = ("legacy", "dynamo")
CANDIDATES = 4  # see clear_winners


def sizes_name(sizes: Sizes) -> str:
    return "-".join(f"{axis}{extent}" for axis, extent in sizes.items())


@dataclass(frozen=True)
class Export:
    """One ONNX file of a model."""

    model: Model
    exporter: str  # one of EXPORTERS, or "published"
    pretrained: bool

    @property
    def name(self) -> str:
        parts = [self.model.name, self.exporter]
        if self.model.weights and not self.pretrained:
            parts.append("random")
        return ".".join(parts)

    def to_json(self) -> str:
        return json.dumps([self.model.name, self.exporter, self.pretrained])

    @staticmethod
    def from_json(text: str) -> "Export":
        name, *rest = json.loads(text)
        return Export(MODELS[name], *rest)


def exports_of(model: Model, random_weights: bool = False) -> list[Export]:
    pretrained = model.weights is not None and not random_weights
    if model.published and pretrained:
        return [Export(model, "published", pretrained)]
    if not model.buildable:
        return []
    exporters = EXPORTERS[:1] if model.quantised or model.legacy_only else EXPORTERS
    return [Export(model, exporter, pretrained) for exporter in exporters]


def load_numbered(directory: Path, stem: str) -> list[Array]:
    count = len(list(directory.glob(f"{stem}_*.npy")))
    return [np.load(directory / f"{stem}_{index}.npy") for index in range(count)]


@dataclass(frozen=True)
class Case:
    """A model file with one set of inputs and the right outputs."""

    model: Path
    directory: Path

    @property
    def inputs(self) -> dict[str, Path]:
        files = sorted(self.directory.glob("*.npy"))
        return {file.stem: file for file in files if not file.stem.startswith("expected_")}

    def feed(self) -> dict[str, Array]:
        return {name: np.load(file) for name, file in self.inputs.items()}

    def expected(self) -> list[Array]:
        return load_numbered(self.directory, "expected")

    @property
    def traffic_bytes(self) -> int:
        """The size of the inputs and outputs together."""
        return sum(np.load(file, mmap_mode="r").nbytes for file in self.directory.glob("*.npy"))

    @property
    def separation(self) -> float:
        """The relative L2 between the outputs for two inputs, on the least sensitive output."""
        return float((self.directory / "separation.txt").read_text())


@contextmanager
def staged(directory: Path) -> Iterator[Path]:
    """Yields a directory to fill, which takes its name only once whole: a kill leaves no half."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent, prefix=".partial-") as parent:
        unfinished = Path(parent) / directory.name
        unfinished.mkdir()
        yield unfinished
        if not directory.exists():
            unfinished.rename(directory)


def reference_session(
    model: Path | bytes, as_written: bool = False
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = CORES
    # Several sessions run at once, and each would otherwise spin on every core.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if as_written:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_reuse = False  # which trusts declared shapes, and some are wrong
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def write_case(
    case: Case, session: onnxruntime.InferenceSession, draw: Callable[[int], dict[str, Array]]
) -> None:
    """Fills the case's directory. `draw` gives the inputs for a seed."""
    feed = draw(0)
    expected = session.run(None, feed)
    others = zip(session.run(None, draw(1)), expected, strict=True)
    separation = min(relative_l2(other, output) for other, output in others if output.size)
    with staged(case.directory) as directory:
        for name, value in feed.items():
            np.save(directory / f"{name}.npy", value)
        for index, value in enumerate(expected):
            np.save(directory / f"expected_{index}.npy", value)
        (directory / "separation.txt").write_text(f"{separation}\n")


def clear_winners(
    session: onnxruntime.InferenceSession, draw: Callable[[int], dict[str, Array]], seed: int
) -> dict[str, Array]:
    """For each place in the batch, the one of a few images whose top class leads by most.

    A quantised score may rightly round to the next step, and so overturn a lead of one step.
    """
    feeds = [draw(seed * CANDIDATES + each) for each in range(CANDIDATES)]
    scores = np.sort([session.run(None, feed)[0] for feed in feeds])
    best = (scores[..., -1] - scores[..., -2]).argmax(0)
    return {
        name: np.stack([feeds[chosen][name][place] for place, chosen in enumerate(best)])
        for name in feeds[0]
    }


@dataclass(frozen=True)
class Cache:
    directory: Path = DEFAULT_CACHE
    threads: int = CORES  # for each child process
    _locks: dict[str, Lock] = field(default_factory=dict, init=False)

    def model_file(self, export: Export) -> Path:
        file = self.directory.resolve() / export.name / "model.onnx"
        with self._locks.setdefault(export.name, Lock()):  # several cases may want one export
            if not file.exists():
                with staged(file.parent) as directory:
                    self._produce(export, directory / file.name)
        return file

    def case(self, export: Export, sizes: Sizes) -> Case:
        file = self.model_file(export)
        case = Case(file, file.parent / sizes_name(sizes))
        if not case.directory.exists():
            # ONNX Runtime's fused 8-bit kernels saturate on some CPUs, which ONNX does not allow.
            session = reference_session(file, as_written=export.model.quantised)
            draw = partial(export.model.feed, sizes)
            if export.model.quantised:
                draw = partial(clear_winners, session, draw)
            write_case(case, session, draw)
        return case

    def pytorch_fp16_error(self, export: Export, case: Case) -> float:
        """How far PyTorch's own fp16 is from the expected outputs. Slow without a GPU."""
        file = case.directory / "pytorch-fp16-error.txt"
        if not file.exists():
            arguments = (export.to_json(), case.model, case.directory)
            printed = call_module("tests.models.half_error", *arguments, threads=self.threads)
            file.write_text(printed.splitlines()[-1])
        return float(file.read_text())

    def _produce(self, export: Export, file: Path) -> None:
        model = export.model
        if export.exporter == "published" and model.weights and model.published:
            from huggingface_hub import hf_hub_download

            file.symlink_to(hf_hub_download(model.weights, model.published))
        else:
            call_module("tests.models.export", export.to_json(), file, threads=self.threads)
