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


@pytest.mark.parametrize("width", [4, 1 << 20])
def test_a_failed_step_leaves_other_state_alone(package, devices, width):
    model = parse(
        """(float[1,6,3] cache, float[1,2,3] new, int64[1] at, float[n] h)
            => (float[1,6,3] next_cache, int64[1] next_at, float[n] next_h) {
            next_cache = TensorScatter(cache, new, at) next_at = Add(at, two) next_h = Neg(h) }""",
        opset=24,
        two=[2],
    )
    session, device = start(devices, model), package.tensor_device()
    first = {"cache": draw(1, 6, 3), "at": np.int64([3]), "h": draw(width)}
    state = {name: put(value, device) for name, value in first.items()}
    inputs = state | {"new": put(draw(1, 2, 3), device)}
    outputs = {f"next_{name}": value for name, value in state.items()}
    run_bound(session, device, inputs, outputs)
    with pytest.raises(Exception, match="capacity of 6"):
        run_bound(session, device, inputs, outputs)
    assert state["at"].numpy() == [5]
    np.testing.assert_array_equal(state["h"].numpy(), -first["h"])
