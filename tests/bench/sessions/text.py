"""SmolLM2, as Optimum exports it, continuing a text through `session.run`."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench.decoder import DECODERS, cache_names, draw_step
from tests.models.inputs import Array
from tests.models.process import ROOT, StepError

from .lengths import new_over_repeated
from .rig import Feed, Figure, Rig, check, open_on_cpu, timed

SIZES = DECODERS["smollm2-135m"]
PAST_NAMES = cache_names(SIZES, "past_key_values")
LONG, STEPS = 2100, 40
PROMPT_PIECE = 64  # a whole prompt's logits and scores would outweigh the model
EXPORT = (
    "optimum-cli export onnx -m HuggingFaceTB/SmolLM2-135M-Instruct "
    "--task text-generation-with-past"
)


def model_in(folder: Path) -> Path:
    if not (folder / "model.onnx").exists():
        raise StepError(f"SmolLM2 is missing: run `{EXPORT} {folder}`, or give --smollm2")
    return folder / "model.onnx"


class Continuation:
    """Reads the first tokens of one of the project's pages, and then chooses greedily."""

    def __init__(self, session: Any, folder: Path, prompt_length: int) -> None:
        from tokenizers import Tokenizer

        self.session = session
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.feed: Feed = draw_step(SIZES, "fp32", past=0)
        self.length = 0
        self.logits: list[Array] = []  # from which each token was chosen
        page = (ROOT / "docs/architecture.md").read_text()
        prompt = self.tokenizer.encode(page).ids[:prompt_length]
        for start in range(0, prompt_length, PROMPT_PIECE):
            self.read(prompt[start : start + PROMPT_PIECE])
        del self.logits[:-1]

    def read(self, tokens: Sequence[int], repeats: int = 1) -> list[float]:
        """Returns the milliseconds of each repetition."""
        end = self.length + len(tokens)
        self.feed["input_ids"] = np.array([tokens])
        self.feed["position_ids"] = np.arange(self.length, end)[None]
        self.feed["attention_mask"] = np.ones((1, end), np.int64)
        times = [timed(self.session.run, None, self.feed)[1] for _ in range(repeats - 1)]
        (logits, *caches), last = timed(self.session.run, None, self.feed)
        self.feed |= dict(zip(PAST_NAMES, caches, strict=True))
        self.length = end
        self.logits.append(logits[0, -1].copy())
        return [*times, last]

    def step(self, repeats: int = 1) -> list[float]:
        return self.read([int(self.logits[-1].argmax())], repeats)

    @property
    def text(self) -> str:
        return str(self.tokenizer.decode([int(each.argmax()) for each in self.logits]))


def check_text(ours: Continuation, theirs: Continuation) -> None:
    if ours.text != theirs.text:
        raise StepError(f"the text is {ours.text!r}, and ONNX Runtime's {theirs.text!r}")
    check("among the logits", ours.logits, theirs.logits, "fp32")


def new_lengths(rig: Rig) -> Iterator[Figure]:
    model = model_in(rig.smollm2)
    ours = Continuation(rig.open(model), rig.smollm2, PROMPT_PIECE)
    times = [ours.step(repeats=2) for _ in range(STEPS)]
    theirs = Continuation(open_on_cpu(model), rig.smollm2, PROMPT_PIECE)
    for _ in range(STEPS):
        theirs.step()
    check_text(ours, theirs)
    yield from new_over_repeated([(new, again) for new, again in times[3:]])


def long_context(rig: Rig) -> Iterator[Figure]:
    """The two take turns of several steps, since ONNX Runtime's threads spin on after a run."""
    model, turn = model_in(rig.smollm2), 10
    both = [
        Continuation(session, rig.smollm2, LONG - STEPS // 2)
        for session in (rig.open(model), open_on_cpu(model))
    ]
    times: list[list[float]] = [[], []]
    for _ in range(STEPS // turn):
        for continuation, own in zip(both, times, strict=True):
            own += [continuation.step()[0] for _ in range(turn)][2:]
    check_text(*both)
    ours, theirs = map(statistics.median, times)
    yield Figure(f"a token at {LONG}, ONNX Runtime", theirs, "ms")
    yield Figure(f"a token at {LONG}, clfuse", ours / theirs, "x", 1.3)
