"""Files at the limits that the docs state, and just past them."""

import os

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.onnx.support import Importer, parse


@pytest.fixture
def importer(host, build, tmp_path):
    return Importer(host, build, tmp_path)


def identity(importer, shape):
    return importer.save(parse(f"(float[{','.join(shape)}] x) => (y) {{ y = Identity(x) }}"))


def test_rank(importer, tmp_path):
    deepest, deeper = np.ones([1] * 8, np.float32), np.ones([1] * 9, np.float32)
    model = identity(importer, "1" * 8)
    assert importer.run(model, {"x": deepest})[0].shape == deepest.shape
    assert "limit of 8" in importer.failure(model, {"x": deeper})
    onnx.save_tensor(onnx.numpy_helper.from_array(deeper), tmp_path / "x.pb")
    assert "limit is 8" in importer.start(model, {}, f"--input={tmp_path}/x.pb", status=1).stderr
    assert "limit is 8" in importer.failure(identity(importer, "1" * 9), {"x": deepest})


def test_external_weights_may_lie_past_four_gibibytes(importer, tmp_path):
    """The file is sparse, and only the table's last row is read."""
    rows, last = (1 << 20) + 1, np.arange(1024, dtype=np.float32)
    with (tmp_path / "weights").open("wb") as file:
        file.seek((rows - 1) * last.nbytes)
        file.write(last.tobytes())
    model = parse("(int64 i) => (y) { y = Gather(w, i) }", w=last[None])
    (table,) = model.graph.initializer
    onnx.external_data_helper.set_external_data(table, "weights", 0, rows * last.nbytes)
    table.ClearField("raw_data")
    table.dims[0] = rows
    np.testing.assert_array_equal(importer.run(importer.save(model), {"i": np.array(-1)}), [last])


def test_elements_in_a_tensor(importer):
    text = "(float[1] x) => (y) { wide = Expand(x, shape) y = Shape(wide) }"
    feeds = {"x": np.ones(1, np.float32)}
    assert importer.run(importer.save(parse(text, shape=[2**48])), feeds) == [2**48]
    assert "2^48" in importer.failure(importer.save(parse(text, shape=[2**48 + 1])), feeds)


def test_elements_in_a_value_that_a_shape_depends_on(importer):
    text = "(float[1] x) => (y) { w = Expand(k, n) a = Neg(w) b = Gather(a, i) y = Expand(x, b) }"
    feeds = {"x": np.ones(1, np.float32)}
    largest, larger = (parse(text, k=[-3], n=[count], i=[0]) for count in (2**24, 2**24 + 1))
    assert importer.run(importer.save(largest), feeds)[0].shape == (3,)
    assert str(2**24) in importer.failure(importer.save(larger), feeds)


def test_an_images_side(importer, tmp_path):
    model, option = identity(importer, "11hw"), f"--input={tmp_path}/x.png"
    Image.new("L", (32768, 1)).save(tmp_path / "x.png")
    importer.start(model, {}, option)
    Image.new("L", (32769, 1)).save(tmp_path / "x.png")
    assert "32768" in importer.start(model, {}, option, status=1).stderr


def test_a_tuning_file(importer, tmp_path):
    path = tmp_path / "tuning.txt"
    path.write_text("clfuse-tuning 1\n#")
    os.truncate(path, (256 << 20) + 1)
    result = importer.host("plan", identity(importer, "1"), f"--option=tuning_file={path}")
    assert "at most 256 MiB" in result.stderr
