"""The child process that prints how far PyTorch's own fp16 is from a case's expected outputs."""

import sys
from pathlib import Path

import torch

from .accuracy import worst_error
from .cases import Case, Export
from .networks import build, convert, output_list


@torch.no_grad()
def half_error(export: Export, case: Case) -> float:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = convert(build(export.model, export.pretrained), device, torch.float16)
    feed = case.feed()
    values = [torch.from_numpy(feed[each.name]).to(device) for each in export.model.inputs]
    result = network(*(each.half() if each.is_floating_point() else each for each in values))
    return worst_error([each.cpu().numpy() for each in output_list(result)], case.expected())


if __name__ == "__main__":
    print(half_error(Export.from_json(sys.argv[1]), Case(Path(sys.argv[2]), Path(sys.argv[3]))))
