"""Scenarios that run under the fault layer, each in a process of its own: `SCENARIO BUILD`."""

import ctypes
import gc
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from tests.models.provider import fused_nodes, import_package, open_session
from tests.onnx.support import draw, parse

MODEL = parse("(float[n, 4] x) => (float[n, 4] y) { y = Mul(x, w) }", w=draw(4))
STAGED = {"staging_limit": "1000"}
GPU_NAME = b""  # every name holds it


class Watcher:
    def __init__(self, build: Path) -> None:
        self.package = import_package(build)
        self.layer = ctypes.CDLL(str(build / "tests/onnxruntime/liblayer_controls.so"))
        self.layer.live_objects.restype = ctypes.c_long
        self.layer.live_bytes.restype = ctypes.c_size_t
        self.layer.first_violation.restype = ctypes.c_char_p
        self.layer.has_failed.restype = ctypes.c_bool

    def open(self, options: Mapping[str, str]) -> Any:
        return open_session(
            self.package.register(), MODEL.SerializeToString(), options, log_level=4
        )

    @staticmethod
    def run(session: Any, rows: int = 2) -> None:
        x = draw(rows, 4)
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], x * draw(4))

    def calls(self) -> list[str]:
        """Since the last time."""
        trace = ctypes.create_string_buffer(8192)
        self.layer.take_trace(trace, ctypes.c_size_t(len(trace)))
        return trace.value.decode().split()

    def assert_clean(self) -> None:
        gc.collect()
        assert self.layer.live_objects() == 0
        assert not self.layer.first_violation(), self.layer.first_violation()

    def sessions(self) -> None:
        for number in range(200):
            session = self.open(STAGED | {"plan_limit": "1"} if number % 2 else {})
            for rows in range(2, 2 + number % 3):
                self.run(session, rows)
            assert self.layer.live_objects() > 0
            del session
        onnxruntime.unregister_execution_provider_library(self.package.get_ep_name())
        self.assert_clean()

    def economy(self) -> None:
        session = self.open(STAGED)
        for rows in (2, 3, 2):
            self.run(session, rows)
        self.calls()
        self.run(session)
        calls = [call for call in self.calls() if call != "clFlush"]
        copy_in, copy_out = "clEnqueueWriteBuffer", "clEnqueueReadBuffer"
        assert calls == [copy_in, "clEnqueueNDRangeKernel", copy_out, "clFinish"], calls

        # Without staging, a CPU's kernels use the arrays themselves.
        session = self.open({})
        self.run(session)
        self.calls()
        self.run(session)
        calls = [call for call in self.calls() if call not in ("clFlush", "clSetKernelArg")]
        assert calls == ["clEnqueueNDRangeKernel", "clFinish"], calls

    def growth(self) -> None:
        """Buffers are made only as memory grows, and it follows the largest shape."""
        session = self.open({"staging_limit": "2000000"})
        for rows in (5000, 5001):
            self.run(session, rows)
        self.calls()
        made = []
        for rows in [*range(5002, 50000, 499), *range(50000, 5000, -997)]:
            self.run(session, rows)
            made += [(rows, call) for call in self.calls() if call.startswith("clCreate")]
        assert {call for _, call in made} == {"clCreateBuffer"}
        assert len(made) < 40, made
        assert made == sorted(made)
        # x and y, each on the device and pinned.
        assert self.layer.live_bytes() < 2 * 4 * draw(50000, 4).nbytes

    def nodes(self) -> None:
        """Fused nodes that run by turns share the memory of their inputs and outputs."""
        turns = " ".join(f"a{n} = Neg(x{n}) x{n + 1} = Softmax(a{n})" for n in range(12))
        model = parse(f"(float[256, 256] x0) => (x12) {{ {turns} }}").SerializeToString()
        options = {"staging_limit": "2000000", "disable_layers": "Softmax"}
        session = open_session(self.package.register(), model, options, whole=False)
        assert len(fused_nodes(session)) == 12
        session.run(None, {"x0": draw(256, 256)})
        assert self.layer.live_bytes() < 2 * 4 * draw(256, 256).nbytes

    def defaults(self) -> None:
        model = parse("(float[n, 4] x, float[4] w) => (float[n, 4] y) { y = Mul(x, w) }", w=draw(4))
        session = open_session(self.package.register(), model.SerializeToString(), STAGED)
        default, fed = {"x": draw(2, 4)}, {"x": draw(2, 4), "w": -draw(4)}
        for feed, uploads in [(default, 1), (fed, 2), (default, 1)]:
            session.run(None, feed)
            self.calls()
            session.run(None, feed)
            assert self.calls().count("clEnqueueWriteBuffer") == uploads

    def sharing(self) -> None:
        """Two fused nodes upload one weight less if they read the same one."""
        uploads = []
        for second in "wv":
            nodes = f"a = Add(x, w) d = Det(a) y = Add(d, {second})"
            model = parse(f"(float x) => (y) {{ {nodes} }}", w=draw(2, 2), v=-draw(2, 2))
            devices = self.package.register()
            session = open_session(devices, model.SerializeToString(), {}, whole=False)
            self.calls()
            session.run(None, {"x": draw()})
            uploads.append(self.calls().count("clEnqueueWriteBuffer"))
        assert uploads[0] == uploads[1] - 1, uploads

    def failures(self) -> None:
        """Each driver call of a first run fails in turn; the next run is right all the same."""
        messages = []
        for number in range(1, 1000):
            session = self.open(STAGED)
            self.layer.fail_call(ctypes.c_long(number))
            try:
                self.run(session)
            except onnxruntime.capi.onnxruntime_pybind11_state.EPFail as error:
                messages.append(str(error))
            reached = self.layer.has_failed()
            self.layer.fail_call(ctypes.c_long(0))
            self.run(session)
            del session
            self.assert_clean()
            if not reached:
                break
        assert len(messages) > 5
        assert all("clfuse: " in message for message in messages)

    def gpu(self) -> None:
        """The policy that prefers a GPU finds ours, and small tensors then cross pinned."""
        self.layer.pass_as_gpu(GPU_NAME)
        assert self.package.register()[0].device.type == onnxruntime.OrtHardwareDeviceType.GPU
        options = onnxruntime.SessionOptions()
        options.set_provider_selection_policy(
            onnxruntime.OrtExecutionProviderDevicePolicy.PREFER_GPU
        )
        session = onnxruntime.InferenceSession(MODEL.SerializeToString(), options)
        self.calls()
        self.run(session)
        assert {"clEnqueueMapBuffer", "clEnqueueNDRangeKernel"} <= set(self.calls())


if __name__ == "__main__":
    getattr(Watcher(Path(sys.argv[2])), sys.argv[1])()
