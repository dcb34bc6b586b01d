"""Weights are held once, and can still be had. Making a session costs in step with its size."""

import json
import os
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.bench.sessions.graphs import write_products
from tests.models.provider import open_session
from tests.onnx.support import assert_same, draw, parse

WIDTH = 512
MATRIX_BYTES = 4 * WIDTH * WIDTH
PAST_ALLOWANCE = 6  # so many matrices no longer all stay in memory
FORMS = pytest.mark.parametrize("external", [False, True], ids=["inside", "external"])


def products(folder, count=PAST_ALLOWANCE, external=True, seed=0):
    """The model's path, and what it computes."""
    folder.mkdir(exist_ok=True)
    path = write_products(folder / "model.onnx", count, WIDTH, external, seed)
    matrices = [onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer]
    return path, lambda x: np.linalg.multi_dot([x.astype(np.float64), *matrices]).astype(np.float32)


def check(session, function, rows=2):
    x = draw(rows, WIDTH)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], function(x), atol=1e-4)


@FORMS
def test_sessions_hold_their_weights_once(python, build, tmp_path, external):
    """On a CPU's driver the device's copy is host memory too."""
    small, large = (write_products(tmp_path / f"{n}.onnx", n, WIDTH, external) for n in (3, 64))
    for _ in range(2):  # the first fills the program caches
        printed = python("-m", "tests.onnxruntime.costs", "memory", build, small, large).stdout
    figures = json.loads(printed)
    assert figures["created"] < 0.3 * 64 * MATRIX_BYTES
    assert figures["both"] < 1.6 * 64 * MATRIX_BYTES
    assert figures["peak"] < 1.4 * 64 * MATRIX_BYTES


@FORMS
def test_clfuse_host_holds_its_weights_once(host, tmp_path, external):
    np.save(tmp_path / "x.npy", draw(2, WIDTH))
    peaks = []
    for count in (3, 67, 3, 67):  # the first two fill the program caches
        path = write_products(tmp_path / f"{len(peaks)}.onnx", count, WIDTH, external)
        report = host.json("run", path, f"--input=x={tmp_path}/x.npy", "--option=chaining=off")
        peaks.append(report["runs"][0]["peak_host_bytes"])
    assert peaks[3] - peaks[2] < 1.3 * 64 * MATRIX_BYTES


@FORMS
def test_a_session_outlives_its_files(devices, tmp_path, external):
    """Another model then takes their names."""
    path, function = products(tmp_path / "model", external=external)
    session = open_session(devices, path, {})
    shutil.rmtree(path.parent)
    path, other_function = products(tmp_path / "model", external=external, seed=1)
    other = open_session(devices, path, {})
    check(session, function)
    check(other, other_function)


def test_the_cpu_gets_weights_whose_pages_were_given_back(devices):
    """Rank 9 is past a limit."""
    w = draw(2 << 20)
    model = parse("(float[] x) => (float[] y) { y = Add(x, w) }", w=w)
    session = open_session(devices, model.SerializeToString(), {}, whole=False)
    for x in draw(1), draw(*[1] * 9):
        assert_same(session.run(None, {"x": x}), [x + w])


def test_a_file_of_weights_that_was_written_to_is_named(devices, tmp_path):
    path, function = products(tmp_path)
    used, unused = (open_session(devices, path, {}) for _ in range(2))
    check(used, function)
    os.truncate(tmp_path / "model.onnx_data", 0)
    check(used, function)
    with pytest.raises(Exception, match="onnx_data has been written to"):
        check(unused, function)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_only_other_bytes_count_as_writing(devices, tmp_path, is_deleted):
    """The writer puts the file's times back, as `cp -p` may."""
    path, function = products(tmp_path)
    touched, overwritten = (open_session(devices, path, {}) for _ in range(2))
    data = tmp_path / "model.onnx_data"
    then = data.stat()
    os.utime(data, (1, 1))
    data.chmod(0o600)
    os.link(data, tmp_path / "link")
    check(touched, function)
    with data.open("r+b") as file:
        file.seek(-MATRIX_BYTES // 2, os.SEEK_END)
        file.write(np.float32(9).tobytes())
    os.utime(data, ns=(then.st_atime_ns, then.st_mtime_ns))
    if is_deleted:
        data.unlink()
    with pytest.raises(Exception, match="onnx_data has been written to"):
        check(overwritten, function)


def test_weights_stay_in_memory_where_no_file_can_be_made(devices, tmp_path, monkeypatch):
    path, function = products(tmp_path, external=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    check(open_session(devices, path, {}), function)


def test_external_data_comes_from_the_folder_that_the_options_name(devices, tmp_path, monkeypatch):
    path, function = products(tmp_path / "meant")
    other = products(tmp_path / "other")[0]
    weights = np.memmap(other.with_name("model.onnx_data"), np.float32).reshape(-1, WIDTH, WIDTH)
    weights[:, WIDTH // 2] += 1  # each weight's two ends stay
    weights.flush()
    monkeypatch.chdir(other.parent)
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices, {})
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(path.parent))
    check(onnxruntime.InferenceSession(path.read_bytes(), options, enable_fallback=False), function)


def test_fused_nodes_share_a_weight_on_the_device(python, build):
    layer = build / "tests/faults/libfault_layer.so"
    python("-m", "tests.onnxruntime.watched", "sharing", build, OPENCL_LAYERS=layer)


def test_making_a_session_takes_calls_in_step_with_its_fused_nodes(python, build):
    printed = python("-m", "tests.onnxruntime.costs", "creation", build, 20, 200).stdout
    few, many = json.loads(printed)
    assert (few["fused"], many["fused"]) == (20, 200)
    assert many["whole_model"] == few["whole_model"]
    assert 0 < many["node"] <= 10 * few["node"]
    assert many["bytes"] < 200 * (64 << 10)
