"""PyTorch with cuDNN and cuBLAS, eager or through torch.compile, replayed as a CUDA graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.nn import functional

from tests.bench.rows import KernelRow, ModelRow
from tests.models.networks import build, output_list

from . import AbsentError, Job, Prepared

DEVICE = "cuda"
TYPES = {"fp32": torch.float32, "fp16": torch.float16}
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


def model_call(row: ModelRow, job: Job) -> Call:
    network = build(row.export.model, row.export.pretrained)
    if any(isinstance(each, nn.BatchNorm2d) for each in network.modules()):
        network = fuse(network).eval()
    element = TYPES[job.precision]
    layout = torch.channels_last if job.precision == "fp16" else torch.contiguous_format
    network = network.to(DEVICE, element, memory_format=layout)
    feed = job.case.feed()
    arguments = []
    for each in row.export.model.inputs:
        value = torch.from_numpy(feed[each.name]).to(DEVICE)
        if value.is_floating_point():
            value = value.to(element)
        arguments.append(value.contiguous(memory_format=layout) if value.dim() == 4 else value)
    return network, arguments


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
    if "compile" in job.options:
        function = compile_then_wait(function, job)
    else:
        job.await_turn()
    return capture(function, arguments)
