"""Expected values, from ONNX Runtime's CPU provider, and how far a result may be from them."""

from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import ModelProto

Array = NDArray[Any]
Feed = dict[str, Array]

TOLERANCE = 2e-5


def session_options() -> onnxruntime.SessionOptions:
    """The graph runs as it was drawn, so that no rewrite of ONNX Runtime's takes part."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return options


def evaluate(model: ModelProto, feeds: list[Feed]) -> list[list[Array]]:
    """The outputs for each feed."""
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), session_options(), providers=["CPUExecutionProvider"]
    )
    return [session.run(None, feed) for feed in feeds]


def errors(actual: Array, expected: Array) -> Array:
    """Each element's error, as a share of the largest expected value, or of 1 if that is more."""
    scale = max(1.0, float(np.abs(expected).max()))
    return np.asarray(
        np.nan_to_num(np.abs(actual.astype(np.float64) - expected) / scale, nan=np.inf)
    )


def difference(actual: Array, expected: Array) -> str | None:
    """Says what is wrong with an output, if anything is."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    error = errors(actual, expected)
    wrong = np.argwhere(error > TOLERANCE)
    if len(wrong) == 0:
        return None
    first = tuple(wrong[0])
    return (
        f"{list(expected.shape)} has {len(wrong)} wrong elements, by up to {error.max():.1e}; "
        f"{wrong[0].tolist()} is {actual[first]:.7g}, not {expected[first]:.7g}"
    )
