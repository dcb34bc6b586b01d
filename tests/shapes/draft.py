"""A graph that is being drawn.

Each node is evaluated for every run as it is added, so a layer sees its operand's extents and
needs no shape rule of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

from .extents import RUNS
from .reference import Array, Feed, evaluate

OPSET = 24
MOST_ELEMENTS = 600_000

Item = TypeVar("Item")


class UnsuitableError(Exception):
    """The layer does not fit its operand in some run, so another is drawn."""


def require(condition: Any) -> None:
    if not np.all(condition):
        raise UnsuitableError


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    values: list[Array]  # one for each run

    @property
    def rank(self) -> int:
        return int(self.values[0].ndim)

    @property
    def shapes(self) -> Array:
        """A row for each run."""
        return np.array([value.shape for value in self.values], np.int64)

    def extents(self, axis: int) -> Array:
        return self.shapes[:, axis]

    def declaration(self) -> ValueInfoProto:
        """An axis is left open if it differs between runs."""
        shape = [int(each[0]) if len(set(each)) == 1 else None for each in self.shapes.T]
        element = helper.np_dtype_to_tensor_dtype(self.values[0].dtype)
        return helper.make_tensor_value_info(self.name, element, shape)


def make_model(
    nodes: Sequence[NodeProto],
    inputs: Sequence[ValueInfoProto],
    outputs: Sequence[ValueInfoProto],
    constants: Sequence[Any] = (),
) -> ModelProto:
    graph = helper.make_graph(nodes, "graph", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)


def feeds_of(inputs: Sequence[Tensor]) -> list[Feed]:
    return [{each.name: each.values[run] for each in inputs} for run in range(RUNS)]


class Draft:
    def __init__(self, random: np.random.Generator, prefix: str) -> None:
        self.random = random
        self.prefix = prefix
        self.count = 0
        self.nodes: list[NodeProto] = []
        self.inputs: list[Tensor] = []
        self.constants: list[Tensor] = []
        self.results: list[Tensor] = []  # of whole layers, for later ones to use again
        self.states: list[Tensor] = []  # the last cache, which the graph also gives

    def pick(self, *items: Item) -> Item:
        return items[self.random.integers(len(items))]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def between(self, low: Any, high: Any) -> Array:
        """A whole number for each run. Both ends count, and may differ from run to run."""
        return np.asarray(self.random.integers(low, high, RUNS, endpoint=True))

    def normal(self, shape: Iterable[int], scale: float = 1) -> Array:
        return np.asarray(scale * self.random.standard_normal(tuple(shape)), np.float32)

    def input(self, values: Iterable[Array]) -> Tensor:
        self.inputs.append(Tensor(self._name("in"), list(values)))
        return self.inputs[-1]

    def floats(self, shapes: Iterable[Iterable[int]]) -> Tensor:
        """An input with these shapes."""
        return self.input(self.normal(shape) for shape in shapes)

    def constant(self, value: Any) -> Tensor:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(Tensor(self._name("c"), [array] * RUNS))
        return self.constants[-1]

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Tensor:
        """An operand is a tensor, None for an absent one, or the value of a constant."""
        tensors = [
            each if each is None or isinstance(each, Tensor) else self.constant(each)
            for each in operands
        ]
        name = self._name(operator.lower())
        names = [each.name if each else "" for each in tensors]
        node = helper.make_node(operator, names, [name], name, **attributes)
        given = list({each.name: each for each in tensors if each}.values())
        declared = [each.declaration() for each in given]
        alone = make_model([node], declared, [helper.make_empty_tensor_value_info(name)])
        values = [value for (value,) in evaluate(alone, feeds_of(given))]
        require([0 < value.size <= MOST_ELEMENTS for value in values])
        self.nodes.append(node)
        return Tensor(name, values)

    def extent(self, x: Tensor, axis: int) -> Tensor:
        """The axis's extent as the graph computes it, in a tensor of one element."""
        if self.chance(0.5):
            return self.node("Shape", x, start=axis, end=axis + 1)
        return self.node("Gather", self.node("Shape", x), [axis])

    def vector(self, *parts: Any) -> Tensor:
        return self.node("Concat", *parts, axis=0)

    def finish(self, outputs: Sequence[Tensor]) -> tuple[ModelProto, list[Feed]]:
        """Leaves out what no output needs, such as the nodes of layers that were given up."""
        needed = {each.name for each in outputs}
        for node in reversed(self.nodes):
            if node.name in needed:
                needed.update(node.input)
        inputs = [each for each in self.inputs if each.name in needed]
        constants = [each for each in self.constants if each.name in needed]
        model = make_model(
            [node for node in self.nodes if node.name in needed],
            [each.declaration() for each in inputs],
            [each.declaration() for each in outputs],
            [numpy_helper.from_array(each.values[0], each.name) for each in constants],
        )
        return model, feeds_of(inputs)

    def _name(self, stem: str) -> str:
        self.count += 1
        return f"{self.prefix}{stem}{self.count}"
