"""examples/fetch_resnet50.py, and the pretrained ResNet-50 that it exports."""

import shlex
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

from .accuracy import relative_l2
from .cases import reference_session
from .host import kernels
from .inputs import IMAGENET_DEVIATION, IMAGENET_MEAN
from .process import call

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example's directory, and the arguments of the command that it tells its user to run."""
    directory = tmp_path_factory.mktemp("an example")
    printed = call([sys.executable, "examples/fetch_resnet50.py", directory])
    return directory, shlex.split(printed.splitlines()[-1])[1:]


def test_the_printed_command_sees_a_cat(host, example):
    (run,) = host.json(*example[1])["runs"]
    assert " cat" in run["top"][0][0]["label"]


@pytest.mark.parametrize(
    ("precision", "tolerance", "places"), [("fp32", 1e-4, 5), ("fp16", 1e-2, 1)]
)
def test_photograph_against_onnx_runtime(host, example, tmp_path, precision, tolerance, places):
    model = example[0] / "model.onnx"
    # Cut to size here, since two programs' resampling would differ by more than the tolerance.
    picture = ImageOps.fit(Image.open(example[0] / "cat.png"), (224, 224))
    picture.save(tmp_path / "cat.png")
    pixels = (np.asarray(picture) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    image = pixels.transpose(2, 0, 1)[None].astype(np.float32)
    (expected,) = reference_session(model).run(None, {"image": image})

    report = host.json(
        *("run", model, "--backend", "ClFuse", "--precision", precision),
        *("--input", f"image={tmp_path / 'cat.png'}", "--top", places, "--output-dir", tmp_path),
        *("--mean", ",".join(map(str, IMAGENET_MEAN))),
        *("--std", ",".join(map(str, IMAGENET_DEVIATION))),
    )

    assert len(report["workloads"]) == 1
    assert kernels(report) <= 60
    assert relative_l2(np.load(tmp_path / "output_0.npy"), expected) <= tolerance
    top = [each["class"] for each in report["runs"][0]["top"][0]]
    assert top == np.argsort(-expected[0])[:places].tolist()
