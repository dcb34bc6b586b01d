"""Random weights that test something.

A library's initial weights make many networks ignore their input or underflow in fp16, so that
a comparison of outputs passes whatever the backend does. These keep activations near one.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def batch_norms(network: nn.Module) -> list[nn.Module]:
    kinds = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
    return [each for each in network.modules() if isinstance(each, kinds)]


@torch.no_grad()
def draw_weights(network: nn.Module, calibration: Sequence[Tensor]) -> None:
    """Redraws the parameters that start out trivial, from PyTorch's global generator."""
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0, 0.1)
        elif name.endswith("layer_scale"):  # ConvNeXt's 1e-6 would hide its blocks
            parameter.uniform_(0.4, 0.6)
        elif not parameter.any():
            parameter.normal_(0, 0.02)

    network.eval()
    norms = batch_norms(network)
    for norm in norms:
        norm.weight.uniform_(0.4, 0.6)
        norm.bias.normal_(0.5, 0.1)
        norm.momentum = 1
        norm.train()  # only the norms: dropout would disturb their statistics
    if norms:
        network(*calibration)
    network.eval()
