"""TensorScatter, and attention that stops at a cache's length."""

import numpy as np
import pytest

from tests.onnx.support import assert_same, draw, open_reference, parse, single_node


@pytest.mark.parametrize("mode", ["linear", "circular"])
@pytest.mark.parametrize(
    ("axis", "shape"), [(-2, [2, 3, None, 4]), (1, [3, None]), (2, [1, 2, None])]
)
def test_scatter_at_changing_lengths(importer, mode, axis, shape):
    declared = "float[" + ",".join("?" * len(shape)) + "]"
    model = parse(
        f"""({declared} cache, {declared} new, int64[b] at) => (y)
            {{ y = TensorScatter<mode="{mode}", axis={axis}>(cache, new, at) }}""",
        opset=24,
    )
    random, feeds = np.random.default_rng(0), []
    for capacity, count in [(8, 3), (8, 1), (8, 8), (9, 2), (20, 5), (1, 1), (6, 0), (7, 4)]:
        last = 3 * capacity if mode == "circular" else capacity - count
        feeds.append(
            {
                "cache": draw(*(each or capacity for each in shape)),
                "new": draw(*(each or count for each in shape), seed=1),
                "at": random.integers(0, last + 1, shape[0]),
            }
        )
    runs = importer.series(model, feeds)
    for (_, outputs), feed in zip(runs, feeds, strict=True):
        assert_same(outputs, open_reference(model).run(None, feed))
    assert not runs[-1][0]


@pytest.mark.parametrize(
    ("mode", "count", "starts"),
    [
        ("linear", 2, [0, 4]),
        ("linear", 1, [-1, 0]),
        ("circular", 1, [-1, 0]),
        ("linear", 6, [0, 0]),
    ],
)
def test_a_write_past_the_capacity_fails(importer, mode, count, starts):
    inputs = [draw(2, 5, 3), draw(2, count, 3), np.int64(starts)]
    model, feeds = single_node("TensorScatter", inputs, opset=24, mode=mode)
    message = importer.failure(importer.save(model), feeds)
    assert "is outside axis 1, of extent 5" in message or "do not fit a capacity of 5" in message


CAPACITY = 40
# What the run is given, and how the lengths follow from it.
LENGTHS = {
    "an input": ("int64[b] given", "lengths = Identity(given)"),
    "a sum": ("int64[b] given", "n = Shape<start=2, end=3>(q) lengths = Add(given, n)"),
    "a mask": ("int64[b,40] given", "lengths = ReduceSum<keepdims=0>(given, one)"),
    "the run's": (
        "float[b] given",
        "s = Softsign(given) z = Mul(s, nil) t = Add(given, z) lengths = Cast<to=7>(t)",
    ),
}


@pytest.mark.parametrize("batch", [1, 3, 20])
@pytest.mark.parametrize("source", LENGTHS)
def test_attention_stops_at_the_longest_length(importer, source, batch):
    given, nodes = LENGTHS[source]
    model = parse(
        f"""(float[b,4,n,8] q, float[b,2,40,8] k, float[b,2,40,8] v, float[n,40] bias, {given})
            => (y) {{ {nodes} y = Attention(q, k, v, bias, , , lengths) }}""",
        opset=24,
        one=[1],
        nil=0.0,
    )
    is_read = source in ["an input", "a sum"]
    random, feeds, expected = np.random.default_rng(0), [], []
    for longest in [5, 6, 2, 1, 17, CAPACITY, 9]:
        lengths = np.append(random.integers(1, longest + 1, batch - 1), longest)
        feed = {"q": draw(batch, 4, 1, 8), "bias": draw(1, CAPACITY)}
        feed |= {name: draw(batch, 2, CAPACITY, 8, seed=ord(name)) for name in "kv"}
        feed["given"] = {
            "an input": lengths,
            "a sum": lengths - 1,
            "a mask": np.int64(np.arange(CAPACITY) < lengths[:, None]),
            "the run's": np.float32(lengths),
        }[source]
        expected.append(open_reference(model).run(None, feed))
        if is_read:
            feed["v"][:, :, max(longest, 2) :] = np.nan
        feeds.append(feed)
    runs = importer.series(model, feeds)
    for (_, outputs), wanted in zip(runs, expected, strict=True):
        assert_same(outputs, wanted)
    assert sum(is_new for is_new, _ in runs) == (2 if is_read else 1)


@pytest.mark.parametrize("length", [-1, 6, (1 << 32) + 3])
def test_a_length_outside_the_capacity_fails(importer, length):
    """The runs before it leave a plan that follows the lengths."""
    model = parse(
        """(float[2,1,1,8] q, float[2,1,5,8] k, int64[2] lengths) => (y) {
            y = Attention(q, k, k, , , , lengths) }""",
        opset=24,
    )
    feeds = [
        {"q": draw(2, 1, 1, 8), "k": draw(2, 1, 5, 8), "lengths": np.int64(lengths)}
        for lengths in [[2, 3], [5, 4], [0, 5], [3, length]]
    ]
    importer.series(model, feeds[:-1])
    with pytest.raises(AssertionError, match=f"is {length}, which is not from 0 to the capacity"):
        importer.series(model, feeds)
