"""A cache that TensorScatter changes in place."""

import numpy as np
import pytest

from tests.onnx.support import draw, parse
from tests.onnxruntime.binding import put, run_bound, start

SCATTER = parse(
    """(float[2,6,3] cache, float[2,n,3] new, int64[2] at) => (float[2,6,3] next) {
        next = TensorScatter(cache, new, at) }""",
    opset=24,
)


def test_a_write_past_the_capacity_changes_nothing(package, devices):
    session, device = start(devices, SCATTER), package.tensor_device()
    expected = draw(2, 6, 3)
    cache = put(expected, device)

    def write(new, at):
        inputs = {"cache": cache, "new": put(new, device), "at": put(np.int64(at), device)}
        run_bound(session, device, inputs, {"next": cache})

    # The first of the batch fits each time, and so does a part of the second's write.
    for count in [2, 3]:
        with pytest.raises(Exception, match="index"):
            write(draw(2, count, 3), [0, 5])
        np.testing.assert_array_equal(cache.numpy(), expected)
    new = draw(2, 4, 3)
    write(new, [0, 2])
    expected[0, :4], expected[1, 2:] = new
    np.testing.assert_array_equal(cache.numpy(), expected)
