"""Times drawn layers against their floor and against PyTorch, and ranks the worst kinds.

A layer is a cliff if it takes over three times its floor, and longer than PyTorch.
"""

import statistics
import sys
import tempfile
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from tests.bench.peers.pytorch import TYPES, capture
from tests.bench.worker import repeat
from tests.models.arguments import positive, selection
from tests.models.cases import Case
from tests.models.host import add_host_arguments, host_from
from tests.models.process import CORES, StepError

from .kinds import KINDS, Layer

TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}
WIDEST_SPREAD = 10  # of the floors, over the least
MOST_DRAWS = 2000
BRIEFLY = "--warm-up", "0.05", "--runs", "20"
COLUMNS = "{:15} {:>4} {:>9} {:>9} {:>8} {:>8}  {}"


@dataclass(frozen=True)
class Trial:
    layer: Layer
    floor_ms: float
    inputs: list[torch.Tensor]
    case: Case


@dataclass(frozen=True)
class Timing:
    floor_ms: float
    ms: float
    torch_ms: float

    @property
    def is_cliff(self) -> bool:
        return self.ms > 3 * self.floor_ms and self.ms > self.torch_ms


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("ceilings", metavar="GB/S,TFLOP/S", help="as clfuse-host report gives them")
    parser.add_argument("--kinds", type=selection(KINDS), default="*", help=", ".join(KINDS))
    parser.add_argument("--cases", type=positive, default=3, help="of each kind")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--precision", choices=TYPES, default="fp32")
    parser.add_argument("--floor-us", type=float, default=20, help="the least that a layer has")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the models and their inputs")
    add_host_arguments(parser)
    return parser.parse_args()


def floor_ms(arguments: Namespace, layer: Layer) -> float:
    """Of a layer on PyTorch's meta device, which has shapes but no values."""
    inputs = [torch.empty(shape) for shape in layer.inputs]
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        output = layer.module(*inputs)
    elements = sum(each.numel() for each in (*inputs, *layer.module.parameters(), output))
    gb_per_s, tflop_per_s = map(float, arguments.ceilings.split(","))
    moving = elements * TYPES[arguments.precision].itemsize / gb_per_s / 1e6
    return float(max(moving, layer.useful * counter.get_total_flops() / tflop_per_s / 1e9))


def draw(arguments: Namespace, kind: str, number: int) -> tuple[Layer, float]:
    """The first of its draws whose floor is in range, and that floor."""
    for attempt in range(MOST_DRAWS):
        seed = f"{arguments.seed} {kind} {number} {attempt}"
        with torch.device("meta"):
            floor = floor_ms(arguments, KINDS[kind](Random(seed)))
        if 1 <= floor * 1000 / arguments.floor_us <= WIDEST_SPREAD:
            return KINDS[kind](Random(seed)), floor
    sys.exit(f"no {kind} has a floor near {arguments.floor_us} us")


def write_case(layer: Layer, inputs: list[torch.Tensor], directory: Path) -> Case:
    case = Case(directory / "model.onnx", directory)
    directory.mkdir(parents=True, exist_ok=True)
    names = [f"x{index}" for index in range(len(inputs))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that this exporter, the quicker, is the older
        torch.onnx.export(layer.module, tuple(inputs), case.model, input_names=names, dynamo=False)
    for name, value in zip(names, inputs, strict=True):
        np.save(directory / f"{name}.npy", value.cpu().numpy())
    return case


def set_up(arguments: Namespace, kind: str, number: int, folder: Path) -> Trial:
    layer, floor = draw(arguments, kind, number)
    device, element = "cuda" if torch.cuda.is_available() else "cpu", TYPES[arguments.precision]
    layer.module.eval().to(device, element)
    inputs = [torch.randn(shape, device=device, dtype=element) for shape in layer.inputs]
    return Trial(layer, floor, inputs, write_case(layer, inputs, folder / f"{kind}-{number}"))


def measure(arguments: Namespace, trial: Trial) -> Timing:
    """Raises if the two runtimes' results differ."""
    module, inputs = trial.layer.module, trial.inputs
    host = host_from(arguments)
    report, (ours,) = host.execute("bench", trial.case, arguments.precision, *BRIEFLY)
    theirs = module(*inputs).double()
    error = float((torch.from_numpy(ours).to(theirs.device) - theirs).norm() / theirs.norm())
    if not error <= TOLERANCES[arguments.precision]:
        raise StepError(f"its result is {error:.1e} from PyTorch's")
    infer = capture(module, inputs).infer if theirs.is_cuda else lambda: module(*inputs)
    torch_ms = 1000 * statistics.median(repeat(infer, 0.05, 20))
    return Timing(trial.floor_ms, report["median_ms"], torch_ms)


def one_of_each(arguments: Namespace, number: int) -> Iterator[tuple[str, Timing | None]]:
    """Compiles the layers side by side, and then times them one by one. None is a failure."""
    run = host_from(arguments).execute
    with tempfile.TemporaryDirectory() as folder:
        trials = {}
        with ThreadPoolExecutor(CORES) as pool:
            for kind in arguments.kinds:
                trials[kind] = set_up(arguments, kind, number, Path(arguments.keep or folder))
                pool.submit(run, "run", trials[kind].case, arguments.precision)
        for kind, trial in trials.items():
            shapes = " ".join("x".join(map(str, shape)) for shape in trial.layer.inputs)
            words = f"{shapes} {trial.layer.words}"
            try:
                timing = measure(arguments, trial)
            except StepError as error:
                print(f"{kind} {number} FAILED: {words}: {error}", flush=True)
                yield kind, None
                continue
            floor, ms = timing.floor_ms, timing.ms
            figures = (f"{each:.3g}" for each in (floor, ms, ms / floor, ms / timing.torch_ms))
            print(COLUMNS.format(kind, number, *figures, words), flush=True)
            yield kind, timing


def print_ranking(timings: dict[str, list[Timing]]) -> None:
    def over(times: list[Timing], field: str) -> float:
        return statistics.geometric_mean(each.ms / getattr(each, field) for each in times)

    print("\nkind            / floor / PyTorch  cliffs")
    for kind, times in sorted(timings.items(), key=lambda each: -over(each[1], "floor_ms")):
        ratios, cliffs = (
            (over(times, "floor_ms"), over(times, "torch_ms")),
            sum(each.is_cliff for each in times),
        )
        print("{:15} {:7.1f} {:9.2f}".format(kind, *ratios), f"{cliffs:3} of {len(times)}")
    every = [each for times in timings.values() for each in times]
    print(f"{sum(not each.is_cliff for each in every)} of {len(every)} layers are no cliff")


@torch.no_grad()
def main() -> int:
    arguments = parse_arguments()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    timings, failures = dict[str, list[Timing]](), 0
    print(COLUMNS.format("kind", "case", "floor, ms", "ms", "/ floor", "/ PyTorch", "layer"))
    for number in range(arguments.cases):
        for kind, timing in one_of_each(arguments, number):
            if timing:
                timings.setdefault(kind, []).append(timing)
            failures += not timing
    print_ranking(timings)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
