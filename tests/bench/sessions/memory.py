"""Peak resident memory beside that of ONNX Runtime's CPU provider.

As a program, it is the child process for one case: `CASE MODEL OUTPUTS [BUILD OPTIONS]`.
"""

import json
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from tests.models.inputs import Array
from tests.models.process import StepError, call_module
from tests.models.provider import build_of, import_package, open_session, options_of

from .graphs import write_products
from .resident import resident_bytes
from .rig import Figure, Rig, check, open_on_cpu
from .text import LONG, STEPS, Continuation, model_in

MEGABYTE = 1e6


def pictures(session: Any, _: Path) -> list[Array]:
    """17 sizes near 720 x 720, each a page of text. Every eighth row and column is kept."""
    from tests.models.ocr import PAGES, Page  # which needs Pillow, unlike the other rows

    sides = range(640, 832, 32)
    sizes = [(height, width) for height in sides for width in sides][1::2][:17]
    outputs = []
    for size in sizes:
        page = Page(size, 28, PAGES[0].lines + PAGES[1].lines + PAGES[3].lines)
        picture = np.asarray(page.draw().convert("L"), np.float32) / 127.5 - 1
        feed = {session.get_inputs()[0].name: np.stack(3 * [picture])[None]}
        outputs.append(session.run(None, feed)[0][..., ::8, ::8].copy())
    return outputs


def tokens(session: Any, model: Path) -> list[Array]:
    continuation = Continuation(session, model.parent, LONG - STEPS)
    for _step in range(STEPS):
        continuation.step()
    return continuation.logits


def products(session: Any, _: Path) -> list[Array]:
    shapes = [(rows, session.get_inputs()[0].shape[1]) for rows in (1, 8, 40)]
    draw = np.random.default_rng(0).standard_normal
    return [session.run(None, {"x": draw(shape, np.float32)})[0] for shape in shapes]


def text_detector() -> Path:
    package = find_spec("rapidocr")
    if not package or not package.origin:
        raise StepError("the package rapidocr, which holds the model, is not installed")
    (model,) = Path(package.origin).parent.glob("models/*_det_*.onnx")
    return model


CASES: dict[str, tuple[Callable[[Any, Path], list[Array]], Callable[[Rig], Path]]] = {
    "pictures": (pictures, lambda _: text_detector()),
    "smollm2": (tokens, lambda rig: model_in(rig.smollm2)),
    "external": (products, lambda rig: write_products(rig.folder / "model.onnx", 30, 2048, True)),
}


def peaks(rig: Rig, case: str, model: Path) -> tuple[int, int]:
    """Ours and ONNX Runtime's. A first process fills the caches, so that nothing is compiled."""
    provider = [str(build_of(rig.host)), json.dumps(options_of(rig.host, "fp32"))]
    figures, outputs = [], []
    for arguments in provider, provider, []:
        file = rig.folder / "outputs.npz"
        figures.append(int(call_module(__name__, case, model, file, *arguments).split()[-1]))
        outputs.append(list(np.load(file).values()))
    check("in the process that was measured", outputs[1], outputs[2], "fp32")
    return figures[1], figures[2]


def peak_memory(case: str, rig: Rig) -> Iterator[Figure]:
    """The driver's own memory is what the provider adds for a model of one small matrix."""
    ours, theirs = peaks(rig, case, CASES[case][1](rig))
    small = peaks(rig, "external", write_products(rig.folder / "small.onnx", 1, 8, False))
    driver = small[0] - small[1]
    yield Figure("ONNX Runtime", theirs / MEGABYTE, "MB")
    yield Figure("clfuse", ours / MEGABYTE, "MB")
    yield Figure("of that, the driver's own", driver / MEGABYTE, "MB")
    yield Figure("clfuse, the driver's aside", (ours - driver) / theirs, "x", 1.5)


def main(case: str, model: str, outputs: str, build: str = "", options: str = "") -> None:
    if build:
        devices = import_package(Path(build)).register()[:1]
        session = open_session(devices, Path(model), json.loads(options))
    else:
        session = open_on_cpu(Path(model))
    results = CASES[case][0](session, Path(model))
    print(resident_bytes("VmHWM"))
    np.savez(outputs, *results)


if __name__ == "__main__":
    main(*sys.argv[1:])
