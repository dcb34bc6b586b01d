"""Draws and saves cases: a model, the inputs of its runs, and their expected outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import ModelProto

from . import decoders, images, sequences
from .draft import Draft, Tensor, UnsuitableError, make_model, require
from .reference import TOLERANCE, Array, Feed, errors, evaluate

Layer = Callable[[Draft, Tensor], Tensor]

LARGEST_VALUE = 100
ROUNDING = 2.0**-23


@dataclass(frozen=True)
class Case:
    model: ModelProto
    feeds: list[Feed]
    expected: list[list[Array]]  # for each run, each output

    def save(self, directory: Path, backend: str = "ClFuse") -> list[str]:
        """Writes the model and its inputs, and returns the arguments of `clfuse-host run`."""
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "model.onnx").write_bytes(self.model.SerializeToString())
        arguments = [str(directory / "model.onnx"), "--backend", backend]
        for run, feed in enumerate(self.feeds):
            for name, value in feed.items():
                np.save(directory / f"{name}_{run}.npy", value)
                arguments += ["--input", f"{name}={directory}/{name}_{run}.npy"]
        return arguments


def add_layer(draft: Draft, layers: Mapping[Layer, float]) -> None:
    odds = np.array(list(layers.values()))
    while True:
        layer = list(layers)[draft.random.choice(len(odds), p=odds / odds.sum())]
        try:
            y = layer(draft, draft.results[-1])
            require([np.abs(value).max() <= LARGEST_VALUE for value in y.values])
        except UnsuitableError:
            continue
        draft.results.append(y)
        return


def changes(case: Case, change: Callable[[Array], Array]) -> Array:
    """How far each output of each run moves when every float input is changed."""
    feeds = [
        {
            name: change(value) if value.dtype == np.float32 else value
            for name, value in feed.items()
        }
        for feed in case.feeds
    ]
    runs = zip(evaluate(case.model, feeds), case.expected, strict=True)
    return np.array([[errors(*pair).max() for pair in zip(*run, strict=True)] for run in runs])


def is_telling(case: Case, draft: Draft) -> bool:
    """Rounding must move the outputs far less than the tolerance, and other inputs far more."""
    rounded = changes(case, lambda value: value * (1 + draft.normal(value.shape, ROUNDING)))
    redrawn = changes(case, lambda value: draft.normal(value.shape))
    # A run of a few elements may lose them all, to a ReLU for one.
    return bool(rounded.max() < TOLERANCE / 8 and np.median(redrawn, 0).min() > 1000 * TOLERANCE)


def draw_case(seed: int, index: int) -> Case:
    """Of six graphs, four take images and one is a decoder. Names start with the graph's number."""
    random = np.random.default_rng([seed, index])
    family = {2: sequences, 5: decoders}.get(index % 6, images)
    while True:
        draft = Draft(random, f"g{index}_")
        draft.results.append(family.start(draft))
        for _ in range(draft.pick(2, 3, 3, 4, 5)):
            add_layer(draft, family.LAYERS)
        outputs = draft.results[-1:]
        if draft.chance(0.2):
            outputs.append(draft.pick(*draft.results[1:-1]))
        model, feeds = draft.finish(outputs + draft.states)
        case = Case(model, feeds, evaluate(model, feeds))
        if is_telling(case, draft):
            return case


def join(cases: Sequence[Case]) -> Case:
    """One model that holds the graphs side by side."""
    graphs = [case.model.graph for case in cases]
    model = make_model(
        [each for graph in graphs for each in graph.node],
        [each for graph in graphs for each in graph.input],
        [each for graph in graphs for each in graph.output],
        [each for graph in graphs for each in graph.initializer],
    )
    runs = range(len(cases[0].feeds))
    feeds = [{k: v for case in cases for k, v in case.feeds[run].items()} for run in runs]
    return Case(model, feeds, [[y for case in cases for y in case.expected[run]] for run in runs])


def draw_model(seed: int, graphs: range) -> Case:
    return join([draw_case(seed, index) for index in graphs])
