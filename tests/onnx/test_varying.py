"""What a backend without symbols sees as varying: all that follows from a changing extent."""

import numpy as np
import pytest

from tests.onnx.support import draw, parse

END = np.iinfo(np.int64).max
CONSTANTS = {"zero": [0], "one": [1], "two": [2], "minus": [-1], "eight": [8], "end": [END]}
PREAMBLE = """
    shape = Shape(x)
    batch = Slice(shape, zero, one)
    length = Gather(shape, one)
    width = Gather(shape, minus)
"""

# Nodes that compute y from x [2, length, 24], and what y's layer looks like once length varies.
ROWS = [
    ("to = Concat<axis=0>(batch, length, minus, eight) y = Reshape(x, to)", "Reshape [2,~,3,8]"),
    ("to = Concat<axis=0>(zero, zero, eight, minus) y = Reshape(x, to)", "Reshape [2,~,8,3]"),
    ("to = Concat<axis=0>(minus, width) y = Reshape(x, to)", "Reshape [~,24]"),
    ("y = Flatten<axis=2>(x)", "Reshape [~,24]"),
    ("y = Slice(x, zero, one, one)", "Slice [2,1,24] [0,0,0]"),
    ("y = Slice(x, minus, end, one)", "Slice [2,1,24] [0,~,0]"),
    ("y = Slice(x, one, end, one)", "Slice [2,~,24] [0,1,0]"),
    ("y = Slice(x, zero, length, two)", "Slice [2,~,~] [0,0,0]"),
    ("y = Slice(x, minus, zero, one, minus)", "Slice [2,~,24] [0,~,0]"),
    ("a, y = Split<axis=1, num_outputs=2>(x)", "Slice [2,~,24] [0,~,0]"),
    ("to = Concat<axis=0>(length, one) y = Pad(x, to, , two)", "Pad [2,~,~] [0,0,~]"),
    ("to = Concat<axis=0>(one, length) y = Pad(x, to, , two)", "Pad [2,~,~] [0,0,1]"),
    ("to = Concat<axis=0>(length, one, one) y = Tile(x, to)", "Tile [~,~,24]"),
    ("y = ConstantOfShape(shape)", "Broadcast [2,~,24]"),
    ("f = Cast<to=1>(length) y = Sqrt(f)", "Constant [1] ~"),
    ("f = Cast<to=1>(width) y = Sqrt(f)", "Constant [1] id="),
    ("f = ReduceProd(shape) y = Cast<to=1>(f)", "Constant [1] ~"),
    ("r = Range(zero, length, one) y = Cast<to=1>(r)", "Cast [~]"),
    ("y = Trilu(x)", "Select [2,~,24]"),
    ("to = Concat<axis=0>(batch, eight, width) y = Resize(x, , , to)", "Gather [2,8,24]"),
    (
        """to = Concat<axis=0>(minus, length, minus) open = Equal(to, minus)
           wanted = Where(open, one, to) first = Slice(x, zero, one, one)
           y = Expand(first, wanted)""",
        "Broadcast [2,~,24]",
    ),
]


def model_of(nodes):
    return parse(f"(float[b,n,24] x) => (y) {{ {PREAMBLE} {nodes} }}", **CONSTANTS)


@pytest.mark.parametrize(("nodes", "expected"), ROWS)
def test_the_graph_is_the_same_at_every_later_length(importer, nodes, expected):
    first, *later = importer.graphs(model_of(nodes), *(f"2x{n}x24" for n in [5, 6, 4, 7, 12, 23]))
    assert not any("~" in line for line in first)
    assert later[0][-2].startswith(expected)
    assert all(graph == later[0] for graph in later)


def test_the_head_count_stays_fixed_when_batch_and_length_both_vary(importer):
    graphs = importer.graphs(model_of(ROWS[0][0]), "1x5x24", "2x6x24", "3x2x24", "6x6x24")
    assert [graph[-2] for graph in graphs[1:]] == ["Reshape [~,~,3,8] %0"] * 3


def test_a_table_is_not_folded_at_short_lengths_only(importer):
    graphs = importer.graphs(model_of(ROWS[17][0]), "1x5x24", "1x2x24", "1x5000x24")
    assert graphs[1] == graphs[2]


def test_layers_that_only_a_shape_reads_are_left_out(importer):
    (graph,) = importer.graphs(model_of("a = Exp(x) to = Shape(a) y = Reshape(x, to)"), "1x2x24")
    assert [line.split()[0] for line in graph] == ["Input", "Reshape", "Output"]


def test_weights_are_not_transformed_on_the_host(importer):
    model = parse(
        "(float[n,64] x) => (y) { c = Cast<to=1>(w) t = Transpose(c) y = MatMul(x, t) }",
        w=draw(32, 64, dtype=np.float16),
    )
    first, second = importer.graphs(model, "1x64", "2x64")
    assert [line.split()[0] for line in first[1:4]] == ["Constant", "Cast", "Transpose"]
    assert first[1] == second[1]
