"""Model files as users have them, and the messages for those that cannot be read."""

import json
import os

import numpy as np
import onnx
import pytest

from tests.onnx.support import assert_same, draw, expected_outputs, parse

FEEDS = {"x": draw(2, 16)}


def dense():
    text = "(float[n,16] x) => (float[n,32] y) { p = MatMul(x, w) y = Add(p, b) }"
    return parse(text, w=draw(16, 32), b=draw(32))


def save_external(folder, **options):
    folder.mkdir(parents=True)
    path = folder / "model.onnx"
    options = {"location": "model.onnx.data", "size_threshold": 0} | options
    onnx.save(dense(), path, save_as_external_data=True, **options)
    return path


def assert_runs_like_dense(importer, path, **keywords):
    assert_same(importer.run(path, FEEDS, **keywords), expected_outputs(dense(), FEEDS))


@pytest.mark.parametrize("one_file", [True, False])
def test_external_weights(importer, tmp_path, one_file):
    path = save_external(tmp_path / "a folder", all_tensors_to_one_file=one_file)
    assert_runs_like_dense(importer, path)
    assert_runs_like_dense(importer, path.name, cwd=path.parent)


def test_the_hugging_face_cache_links_both_files(importer, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    save_external(blobs)
    snapshot.mkdir(parents=True)
    for name, blob in [("model.onnx", "3f2a"), ("model.onnx.data", "9c1d")]:
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    assert_runs_like_dense(importer, snapshot / "model.onnx")


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("location", "../model/model.onnx.data", "not inside the model's folder"),
        ("location", "{folder}/model.onnx.data", "not inside the model's folder"),
        ("location", "missing.data", "missing.data, which belong beside it: No such file"),
        ("location", ".", "not a regular file"),
        ("offset", "2000", "past the end"),
        ("offset", "9" * 30, "past the end"),
        ("offset", "-4", "offset is not a number"),
        ("length", "8", "holds 8 bytes, but its shape needs 2048"),
    ],
)
def test_bad_external_data(importer, tmp_path, key, value, words):
    path = save_external(tmp_path / "model")
    model = onnx.load(path, load_external_data=False)
    (entry,) = (entry for entry in model.graph.initializer[0].external_data if entry.key == key)
    entry.value = value.format(folder=path.parent)
    path.write_bytes(model.SerializeToString())
    assert words in importer.failure(path, FEEDS)


def test_initializers_listed_as_inputs(importer):
    model = dense()
    for tensor in model.graph.initializer:
        value = onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.insert(0, value)
    assert_runs_like_dense(importer, importer.save(model))


def test_nodes_out_of_order(importer):
    model = dense()
    model.graph.node.reverse()
    assert_runs_like_dense(importer, importer.save(model))


def test_an_open_extent_written_as_minus_one(importer):
    model = dense()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert_runs_like_dense(importer, importer.save(model))


@pytest.mark.parametrize(
    "name", ["a b", "/a/b:0", "名前", '%s%n"\\', "*/ }\n#x", "a=b", "n" * 5000]
)
def test_names_with_any_characters(importer, name):
    model = dense()
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    model.graph.node[0].name = name
    model.graph.output[0].name = model.graph.node[1].output[0] = name + "'"
    importer.compare(model, {name: FEEDS["x"]})


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint8", "int32", "int64", "bool"])
def test_data_in_typed_arrays(importer, dtype):
    values = draw(3, 5, dtype=np.dtype(dtype))
    element = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
    model = parse("() => (y) { y = Identity(w) }")
    model.graph.initializer.append(onnx.helper.make_tensor("w", element, values.shape, values))
    assert not model.graph.initializer[0].raw_data
    assert_same(importer.run(importer.save(model), {}), [values])


def test_a_typed_array_in_pieces(importer, tmp_path):
    """Protobuf lets a writer pack numbers in any number of runs, or not at all."""
    values = np.array([1, 300, -2, 5, 2**31 - 1], np.int32)
    empty = onnx.TensorProto(dims=values.shape, data_type=onnx.TensorProto.INT32)
    runs = [
        onnx.TensorProto(int32_data=run).SerializeToString() for run in (values[:3], values[4:])
    ]
    (tmp_path / "x.pb").write_bytes(empty.SerializeToString() + runs[0] + b"\x28\x05" + runs[1])
    path = importer.save(parse("(int32[5] x) => (y) { y = Identity(x) }"))
    importer.start(path, {}, f"--input={tmp_path}/x.pb", "--output-dir", tmp_path)
    assert_same([np.load(tmp_path / "output_0.npy")], [values])


def test_a_half_precision_model(importer):
    text = "(float16[n,16] x) => (float16[n,8] y) { p = Gemm<alpha=0.5>(x, w, b) y = Gelu(p) }"
    model = parse(text, w=draw(16, 8, dtype=np.float16), b=draw(8, dtype=np.float16))
    importer.compare(model, {"x": draw(2, 16, dtype=np.float16)})


def test_outputs_that_are_inputs_constants_or_each_other(importer):
    text = (
        "(float[2] x, float[1] unused) => (float[2] x, float[3] w, a, b) { a = Exp(x) b = Exp(x) }"
    )
    importer.compare(parse(text, w=draw(3)), {"x": draw(2), "unused": draw(1)})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "the file is empty"),
        (dense().SerializeToString()[:-100], "truncated"),
        (b"<!DOCTYPE html><title>Not found</title>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"PK\3\4archive/data.pkl", "PyTorch checkpoint"),
    ],
    ids=["empty", "truncated", "page", "pointer", "checkpoint"],
)
def test_a_file_that_is_no_model(importer, tmp_path, content, words):
    path = tmp_path / "model.onnx"
    path.write_bytes(content)
    message = importer.failure(path, FEEDS)
    assert str(path) in message
    assert words in message


def test_a_pipe_is_refused_without_waiting(importer, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in importer.failure(tmp_path / "pipe", FEEDS)


def test_a_wrong_input_shape_names_both(importer):
    message = importer.failure(importer.save(dense()), {"x": draw(2, 15)})
    assert 'input "x": its shape is [2,15], but the model takes [n,16]' in message


@pytest.mark.parametrize(
    ("dtype", "form", "limit"),
    [
        ("float32", "external", 0.5),
        ("float32", "raw", 0.5),
        *((dtype, "typed", 2.5) for dtype in ("float32", "float16", "int8", "int64", "bool")),
    ],
)
def test_loading_takes_a_bounded_multiple_of_the_model(importer, tmp_path, dtype, form, limit):
    """One row of the table is read, so weights that are mapped need hardly be touched."""
    text = "(int64[1] x) => (y) { y = Gather(w, x) }"
    row = np.ones((1, 4096), dtype)
    peaks = []
    for rows in [1, (16 << 20) // row.nbytes]:
        path = tmp_path / f"{rows}.onnx"
        model = parse(text, w=row.repeat(rows, 0))
        (table,) = model.graph.initializer
        if form == "typed":
            table.ClearField("raw_data")
            field = onnx.helper.tensor_dtype_to_field(table.data_type)
            values = getattr(onnx.helper.make_tensor("", table.data_type, row.shape, row), field)
            for _ in range(rows):
                getattr(table, field).MergeFrom(values)
        onnx.save(model, path, save_as_external_data=form == "external", location=f"{rows}.data")
        report = importer.start(path, {"x": np.array([0])}, "--json").stdout
        peaks.append(json.loads(report)["runs"][0]["peak_host_bytes"])
    assert peaks[1] - peaks[0] < limit * max(16 << 20, path.stat().st_size)


def test_large_tensors_are_read_in_place_wherever_they_stand(importer):
    """One is a node's attribute, and the lengths of the messages around both change."""
    model = parse("(float[3001] x) => (y) { t = Mul(x, w) y = Add(t, c) }", w=draw(3001))
    value = onnx.numpy_helper.from_array(draw(3001, seed=1))
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["c"], value=value))
    feeds = {"x": draw(3001, seed=2)}
    importer.compare(model, feeds)
    path = importer.save(model)
    for length in (20_000, 6_000):
        os.truncate(path, length)
        assert "truncated" in importer.failure(path, feeds)
