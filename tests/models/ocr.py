"""Has RapidOCR read drawn pages of different sizes, and prints each page's lines as JSON.

Its detector, classifier and recogniser are loaded once, on the provider of the build tree that is
the argument, or with no argument on ONNX Runtime's CPU provider.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime
from PIL import Image, ImageDraw, ImageFont

from .provider import import_package, open_session


@dataclass(frozen=True)
class Page:
    size: tuple[int, int]
    font_size: int
    lines: tuple[str, ...]
    upside_down: bool = False  # which only the classifier can put right

    def draw(self) -> Image.Image:
        image = Image.new("RGB", self.size, "white")
        font = ImageFont.load_default(self.font_size)
        for row, line in enumerate(self.lines):
            ImageDraw.Draw(image).text((20, 20 + 2 * row * self.font_size), line, "black", font)
        return image.rotate(180) if self.upside_down else image


# The recogniser's batch is the number of lines, up to six, and its width that of the longest.
PAGES = [
    Page((640, 480), 32, ("The quick brown fox jumps", "over the lazy dog")),
    Page((500, 700), 28, ("Invoice number 40721", "Total due 318.50", "Thank you")),
    Page((900, 600), 40, ("Seven wizards pack five dozen heavy boxes",)),
    Page((420, 420), 22, tuple(f"Platform {n} departs at {n + 9}:45" for n in range(1, 9))),
    Page((600, 450), 30, ("Turn this page", "the other way"), upside_down=True),
]


def read_pages(open_model: Callable[[Path], Any]) -> list[list[str]]:
    import rapidocr

    models = Path(rapidocr.__file__).parent / "models"
    engine = rapidocr.RapidOCR()
    engine.cfg._set_flag("allow_objects", True)  # its configuration otherwise takes no session
    for stage in ("Det", "Cls", "Rec"):
        (model,) = models.glob(f"*_{stage.lower()}_*.onnx")
        engine.cfg[stage].session = open_model(model)
    return [list(engine(page.draw()).txts) for page in PAGES]


def main(build: str | None = None) -> None:
    if build is None:
        texts = read_pages(onnxruntime.InferenceSession)
    else:
        devices = import_package(Path(build)).register()
        texts = read_pages(lambda model: open_session(devices, model, {}))
    print(json.dumps(texts))


if __name__ == "__main__":
    main(*sys.argv[1:])
