"""Convolutions by Winograd's algorithm, which a CPU takes if asked, and only at some shapes."""

import numpy as np
import onnx
import pytest

from tests.onnx.support import assert_same, draw, expected_outputs, parse

CHANNELS = 33
PLAIN = ["--backend=ClFuse", "--option=schedule=cache"]
CPU = [*PLAIN, "--option=winograd=on"]
WEIGHTS = draw(CHANNELS, CHANNELS, 3, 3) / np.float32(3 * CHANNELS**0.5)


def save(nodes):
    text = f"(float[n,{CHANNELS},h,w] x) => (y) {{ {nodes} }}"
    model = parse(text, weights=WEIGHTS, bias=draw(CHANNELS))
    onnx.save(model, "model.onnx")
    return model


@pytest.mark.parametrize(("side", "products"), [(4, 9), (12, 16)])
def test_only_large_images_take_it(host, side, products):
    save("y = Conv(x, weights)")
    plan = host.json("plan", "model.onnx", *CPU, f"--shape=x=1x{CHANNELS}x{side}x{side}")
    # Packing fills up the last panel of output channels, which is as wide as the CPU suits.
    assert plan["weight_bytes"] / (4 * products * CHANNELS) in (40, 48, 64)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Conv<pads=[0, 2, 1, 0]>(x, weights, bias)",
        """once = Conv<pads=[1, 1, 1, 1]>(x, weights, bias) sum = Add(once, x)
           y = Conv<strides=[2, 2]>(sum, weights)""",
    ],
    ids=["uneven pads", "weights used both ways"],
)
def test_plans_for_many_shapes_share_the_weights(host, nodes):
    """After the first shape the extents vary, down to a single tile."""
    model = save(nodes)
    shapes = [(1, 4, 5), (2, 13, 12), (2, 3, 17), (1, 18, 35)]
    xs = [draw(batch, CHANNELS, height, width) for batch, height, width in shapes]
    for index, x in enumerate(xs):
        np.save(f"{index}.npy", x)
    inputs = [f"--input=x={index}.npy" for index in range(len(xs))]
    host("run", "model.onnx", *CPU, "--option=guard=on", *inputs, "--output-dir", "out")
    for index, x in enumerate(xs):
        assert_same([np.load(f"out/run_{index}/output_0.npy")], expected_outputs(model, {"x": x}))


def test_by_default_a_small_value_survives_beside_a_huge_one(host):
    identity = np.zeros_like(WEIGHTS)
    identity[:, :, 1, 1] = np.eye(CHANNELS)
    text = f"(float[1,{CHANNELS},12,12] x) => (y) {{ y = Conv<pads=[1, 1, 1, 1]>(x, weights) }}"
    onnx.save(parse(text, weights=identity), "model.onnx")
    x = np.ones((1, CHANNELS, 12, 12), np.float32)
    x[:, :, 5, 5] = 1e9
    np.save("x.npy", x)
    host("run", "model.onnx", *PLAIN, "--input=x=x.npy", "--output-dir=out")
    assert np.array_equal(np.load("out/output_0.npy"), x)
