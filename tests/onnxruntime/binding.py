"""Runs with I/O binding, for the tests of device tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto
from onnxruntime import InferenceSession, OrtValue

from tests.models.provider import open_session
from tests.onnx.support import parse

Device = tuple[str, int]

STEP = parse("(float[n] x, float[n] s) => (float[n] y) { y = Add(x, s) }")
CACHE = parse(
    """(float[1, 4, 5] cache, float[1, n, 5] new, int64[1] at) => (float[1, 4, 5] next, total) {
        next = TensorScatter(cache, new, at)
        total = ReduceSum <keepdims = 0> (next)
    }""",
    opset=24,
)


def start(
    devices: Sequence[Any], model: ModelProto, whole: bool = True, **options: str
) -> InferenceSession:
    return open_session(devices, model.SerializeToString(), options, whole=whole)


def put(array: Any, device: Device) -> OrtValue:
    """It copies, since on a CPU an OrtValue is the array itself, which a run may overwrite."""
    return OrtValue.ortvalue_from_numpy(np.array(array), *device)


def run_bound(
    session: InferenceSession,
    device: Device,
    inputs: Mapping[str, OrtValue],
    outputs: Mapping[str, OrtValue] | None = None,
) -> list[OrtValue]:
    """Outputs that are not given stay on the device."""
    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_ortvalue_input(name, value)
    for output in session.get_outputs():
        if outputs and output.name in outputs:
            binding.bind_ortvalue_output(output.name, outputs[output.name])
        else:
            binding.bind_output(output.name, *device)
    session.run_with_iobinding(binding)
    return list(binding.get_outputs())
