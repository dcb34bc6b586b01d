"""PyTorch with cuDNN and cuBLAS, eager or through torch.compile, replayed as a CUDA graph."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from tests.bench.rows import KernelRow, ModelRow
from tests.models.networks import build, convert, output_list
from tests.models.weights import batch_norms

from . import AbsentError, Job, Prepared

DEVICE = "cuda"
TYPES = {"fp32": torch.float32, "fp16": torch.float16}
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}  # by the number of axes
OPERATORS: dict[str, Callable[..., Tensor]] = {
    "MatMul": torch.matmul,
    "Neg": torch.neg,
    "Add": torch.add,
    "Softmax": lambda x: x.softmax(-1),
    "LayerNormalization": lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
    "MaxPool": lambda x: functional.max_pool2d(x, 3, stride=2, padding=1),
}

Call = tuple[Callable[..., Any], list[Tensor]]


def kernel_call(row: KernelRow, job: Job) -> Call:
    values = [*job.case.feed().values(), *row.kernel.constants().values()]
    return OPERATORS[row.kernel.operator], [torch.from_numpy(each).to(DEVICE) for each in values]


def fold_batch_norms(network: nn.Module) -> nn.Module:
    """Those that neither way reaches stay, for freezing to fold."""
    norms = set(batch_norms(network))
    for sequence in [each for each in network.modules() if isinstance(each, nn.Sequential)]:
        for index, (first, second) in enumerate(pairwise(list(sequence))):
            if isinstance(first, nn.Conv1d | nn.Conv2d | nn.Conv3d) and second in norms:
                sequence[index] = fuse_conv_bn_eval(first, second)
                sequence[index + 1] = nn.Identity()
    if batch_norms(network):
        with suppress(Exception):  # torch.fx cannot trace every network, and fails in many ways
            network = fuse(network)
    return network.eval()


def laid_out(value: Tensor, precision: str) -> Tensor:
    layout = CHANNELS_LAST.get(value.dim()) if precision == "fp16" else None
    return value.to(memory_format=layout) if layout else value


def model_call(row: ModelRow, job: Job) -> Call:
    element = TYPES[job.precision]
    network = fold_batch_norms(build(row.export.model, row.export.pretrained))
    network = convert(network, DEVICE, element)
    for parameter in network.parameters():
        parameter.data = laid_out(parameter.data, job.precision)
    feed = job.case.feed()
    values = (torch.from_numpy(feed[each.name]).to(DEVICE) for each in row.export.model.inputs)
    typed = (each.to(element) if each.is_floating_point() else each for each in values)
    return network, [laid_out(each, job.precision) for each in typed]


def compile_then_wait(function: Callable[..., Any], job: Job) -> Any:
    """Compiles beside the other workers, but lets the first run, which autotunes, wait its turn."""
    from torch._dynamo import lookup_backend
    from torch._inductor import config

    def backend(graph: Any, example: Any) -> Any:
        compiled = lookup_backend("inductor")(graph, example)
        job.await_turn()
        return compiled

    config.freezing = True
    return torch.compile(function, backend=backend)


def take_turns_at_trials() -> None:
    """Lets only one worker at a time have Inductor time a candidate kernel."""
    from torch._inductor.runtime.benchmarking import benchmarker

    time_kernel = benchmarker.benchmark_gpu
    lock = os.open(__file__, os.O_RDONLY)  # any file that all workers know

    def time_alone(trial: Callable[[], Any], *arguments: Any, **keywords: Any) -> Any:
        trial()  # A first run may compile for seconds, and hold trials of its own.
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            return time_kernel(trial, *arguments, **keywords)
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)

    benchmarker.benchmark_gpu = time_alone


def autotune_then_wait(function: Callable[..., Any], arguments: list[Tensor], job: Job) -> Any:
    """Nearly all of this search is compiling, so it runs beside the other workers."""
    from torch._inductor import config

    config.freezing = True
    take_turns_at_trials()
    compiled = torch.compile(function, mode="max-autotune-no-cudagraphs")  # `capture` makes one
    compiled(*arguments)
    torch.cuda.synchronize()
    job.await_turn()
    return compiled


def capture(function: Callable[..., Any], arguments: list[Tensor]) -> Prepared:
    side = torch.cuda.Stream()  # PyTorch asks for the warm-up to be off the default stream
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            function(*arguments)
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()  # forgets the workspaces that cuDNN's search tried
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = output_list(function(*arguments))

    # The graph holds bare addresses, so the weights and inputs must live as long as this does.
    def infer(_alive: object = (function, arguments)) -> None:
        graph.replay()
        torch.cuda.synchronize()

    return Prepared(
        infer=infer,
        outputs=lambda: [each.cpu().numpy() for each in outputs],
        device=torch.cuda.get_device_name(),
        version=str(torch.__version__),
        device_bytes=torch.cuda.max_memory_allocated(),
    )


@torch.no_grad()
def prepare(job: Job) -> Prepared:
    if not torch.cuda.is_available():
        raise AbsentError("no CUDA device")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    row = job.row
    call = kernel_call(row, job) if isinstance(row, KernelRow) else model_call(row, job)
    function, arguments = call
    if job.options.get("compile") == "max-autotune":
        function = autotune_then_wait(function, arguments, job)
    elif "compile" in job.options:
        function = compile_then_wait(function, job)
    else:
        job.await_turn()
    return capture(function, arguments)
