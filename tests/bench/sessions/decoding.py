"""A drawn decoder's step: at a fixed length, and token by token."""

import statistics
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from onnxruntime import OrtValue

from tests.bench.decoder import DECODERS, cache_names, draw_step, write_decoder
from tests.models.cases import Case, reference_session
from tests.models.inputs import Array
from tests.models.provider import build_of, import_package

from .rig import Feed, Figure, Rig, check, timed

PAST, STEPS, ROUNDS = 200, 48, 3
# On an H100, in milliseconds: a fixed step, what I/O binding adds to it, and a plain run.
TARGETS = {"llama-1b": (1.2, 0.25, 4)}

# It takes a step's own inputs, keeps the cache, and returns the logits.
Stepper = Callable[[Feed], Array]


def step_inputs(whole: Feed, step: int) -> Feed:
    return {
        "input_ids": whole["input_ids"][:, step : step + 1],
        "position_ids": whole["position_ids"][:, step : step + 1],
        "attention_mask": whole["attention_mask"][:, : PAST + step + 1],
    }


def plain_stepper(session: Any, cache: Feed) -> Stepper:
    cache = dict(cache)

    def step(inputs: Feed) -> Array:
        logits, *present = session.run(None, inputs | cache)
        cache.update(zip(list(cache), present, strict=True))
        return np.asarray(logits)

    return step


def bound_stepper(session: Any, cache: Feed, device: tuple[str, int], runs: list[float]) -> Stepper:
    """As examples/greedy_decoding.py does it. `runs` gets the times without the binding calls."""
    binding = session.io_binding()
    presents = [name.replace("past_key_values", "present") for name in cache]
    values = [OrtValue.ortvalue_from_numpy(each, *device) for each in cache.values()]

    def step(inputs: Feed) -> Array:
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for past, present, value in zip(cache, presents, values, strict=True):
            binding.bind_ortvalue_input(past, value)
            binding.bind_output(present, *device)
        runs.append(timed(session.run_with_iobinding, binding)[1])
        logits, *values[:] = binding.get_outputs()
        return np.asarray(logits.numpy())

    return step


def token_by_token(start: Callable[[], Stepper], whole: Feed) -> tuple[Array, float]:
    """The logits of all steps, and the median time of one."""
    times = []
    for _ in range(ROUNDS):
        stepper, kept = start(), []
        for step in range(STEPS):
            logits, milliseconds = timed(stepper, step_inputs(whole, step))
            kept.append(logits.copy())  # They may lie in memory that the next step reuses.
            times.append(milliseconds)
    return np.concatenate(kept, 1), statistics.median(times)


def decoder_steps(name: str, precision: str, rig: Rig) -> Iterator[Figure]:
    """The tokens are drawn, so that one run of the CPU provider gives every step's logits."""
    sizes, targets = DECODERS[name], TARGETS.get(name, (None, None, None))
    model = write_decoder(rig.folder, sizes, precision)
    whole = draw_step(sizes, precision, past=PAST, sequence=STEPS)
    cache = {each: whole[each] for each in cache_names(sizes, "past_key_values")}
    (expected,) = reference_session(model, as_written=True).run(["logits"], whole)

    for input_name, value in (step_inputs(whole, 0) | cache).items():
        np.save(rig.folder / f"{input_name}.npy", value)
    report, outputs = rig.host.execute("bench", Case(model, rig.folder), "fp32")
    check("at a fixed length", outputs[:1], [expected[:, :1]], precision)
    yield Figure("a step at a fixed length", report["median_ms"], "ms", targets[0])

    session = rig.open(model)
    device = import_package(build_of(rig.host)).tensor_device()
    runs: list[float] = []
    logits, bound = token_by_token(lambda: bound_stepper(session, cache, device, runs), whole)
    check("with I/O binding", list(logits[0]), list(expected[0]), precision)
    yield Figure("token by token, I/O binding", bound, "ms")
    yield Figure("that, over a fixed step", bound - report["median_ms"], "ms", targets[1])
    yield Figure(
        "the same, but for Python's binding",
        statistics.median(runs) - report["median_ms"],
        "ms",
        targets[1],
    )

    logits, plain = token_by_token(lambda: plain_stepper(session, cache), whole)
    check("from session.run", list(logits[0]), list(expected[0]), precision)
    yield Figure("token by token, session.run", plain, "ms", targets[2])
