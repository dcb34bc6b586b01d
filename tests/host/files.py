"""What the host makes of an input file, as seen through a model that changes nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

REFERENCE = ("--backend", "CpuRef")


def passed_through(host: Any, model: str, file: str, *arguments: str) -> NDArray[Any]:
    host("run", model, "--input", file, "--output-dir", "out/nested", *REFERENCE, *arguments)
    return np.asarray(np.load("out/nested/output_0.npy"))


def refusal(host: Any, model: str, file: str, *arguments: str) -> str:
    return str(host("run", model, "--input", file, *REFERENCE, *arguments, status=1).stderr)


def assert_same(actual: NDArray[Any], expected: NDArray[Any]) -> None:
    np.testing.assert_array_equal(actual, expected, strict=True)
