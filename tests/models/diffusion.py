"""Image generators: Stable Diffusion's VAE decoder, a U-Net of its blocks, and DiT."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .blocks import Attention, perceptron

GROUPS = 32
LATENT_CHANNELS = 4
TEXT_WIDTH = 768
LONGEST_PERIOD = 10000


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


def normalised_convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.GroupNorm(GROUPS, inputs), nn.SiLU(), convolution(inputs, outputs))


def enlargement(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Upsample(scale_factor=2.0), convolution(width, width))


def as_tokens(image: Tensor) -> Tensor:
    return image.flatten(2).transpose(1, 2)


def as_image(tokens: Tensor, like: Tensor) -> Tensor:
    return tokens.transpose(1, 2).reshape(like.shape)


class StepEmbedding(nn.Module):
    """Sinusoids of the step's number, through a perceptron."""

    def __init__(self, sinusoids: int, width: int) -> None:
        super().__init__()
        self.pairs = sinusoids // 2
        self.first, self.second = nn.Linear(sinusoids, width), nn.Linear(width, width)

    def forward(self, step: Tensor) -> Tensor:
        # In fp32 whatever the weights' type: a half cannot hold an angle of hundreds of radians.
        places = torch.arange(self.pairs, dtype=torch.float32, device=step.device) / self.pairs
        angles = step[:, None].float() * torch.exp(-math.log(LONGEST_PERIOD) * places)
        waves = torch.cat([angles.cos(), angles.sin()], 1).to(self.first.weight.dtype)
        return self.second(functional.silu(self.first(waves)))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, step_width: int | None = None) -> None:
        super().__init__()
        self.first = normalised_convolution(inputs, outputs)
        self.step = nn.Linear(step_width, outputs) if step_width else None
        self.second = normalised_convolution(outputs, outputs)
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, image: Tensor, step: Tensor | None = None) -> Tensor:
        hidden = self.first(image)
        if self.step is not None:
            hidden = hidden + self.step(functional.silu(step))[:, :, None, None]
        return self.shortcut(image) + self.second(hidden)


class PixelAttention(nn.Module):
    """One head, as wide as the image has channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(GROUPS, width)
        self.attention = Attention(width, heads=1)

    def forward(self, image: Tensor) -> Tensor:
        return image + as_image(self.attention(as_tokens(self.norm(image))), image)


def vae_decoder(widths: tuple[int, ...] = (512, 512, 256, 128)) -> nn.Module:
    """Each level after the first doubles the latent's sides."""
    width = widths[0]
    layers = [nn.Conv2d(LATENT_CHANNELS, LATENT_CHANNELS, 1), convolution(LATENT_CHANNELS, width)]
    layers += [Residual(width, width), PixelAttention(width), Residual(width, width)]
    for level, outputs in enumerate(widths):
        if level:
            layers.append(enlargement(width))
        layers += [Residual(inputs, outputs) for inputs in (width, outputs, outputs)]
        width = outputs
    return nn.Sequential(*layers, normalised_convolution(width, 3))


class GuidedBlock(nn.Module):
    """A residual block, then attention to the image and to the text, and a gated perceptron."""

    def __init__(self, inputs: int, width: int, step_width: int, heads: int = 8) -> None:
        super().__init__()
        self.residual = Residual(inputs, width, step_width)
        self.entry = nn.Sequential(nn.GroupNorm(GROUPS, width), nn.Conv2d(width, width, 1))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_image = Attention(width, heads)
        self.to_text = Attention(width, heads, TEXT_WIDTH)
        self.widen, self.narrow = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)
        self.exit = nn.Conv2d(width, width, 1)

    def forward(self, image: Tensor, step: Tensor, text: Tensor) -> Tensor:
        image = self.residual(image, step)
        tokens = as_tokens(self.entry(image))
        tokens = tokens + self.to_image(self.norms[0](tokens))
        tokens = tokens + self.to_text(self.norms[1](tokens), text)
        values, gates = self.widen(self.norms[2](tokens)).chunk(2, -1)
        tokens = tokens + self.narrow(values * functional.gelu(gates))
        return image + self.exit(as_image(tokens, image))


class DiffusionUNet(nn.Module):
    """The two finest levels of Stable Diffusion 1.5, with one block each way in each."""

    def __init__(self, fine: int = 320, coarse: int = 640) -> None:
        super().__init__()
        step_width = 4 * fine
        self.step = StepEmbedding(fine, step_width)
        self.stem = convolution(LATENT_CHANNELS, fine)
        self.fine_down = GuidedBlock(fine, fine, step_width)
        self.shrink = convolution(fine, fine, stride=2)
        self.coarse_down = GuidedBlock(fine, coarse, step_width)
        self.middle = Residual(coarse, coarse, step_width)
        self.coarse_up = GuidedBlock(2 * coarse, coarse, step_width)
        self.enlarge = enlargement(coarse)
        self.fine_up = GuidedBlock(coarse + fine, fine, step_width)
        self.head = normalised_convolution(fine, LATENT_CHANNELS)

    def forward(self, latent: Tensor, step: Tensor, text: Tensor) -> Tensor:
        step = self.step(step)
        fine = self.fine_down(self.stem(latent), step, text)
        coarse = self.coarse_down(self.shrink(fine), step, text)
        coarse = self.coarse_up(torch.cat([self.middle(coarse, step), coarse], 1), step, text)
        return self.head(self.fine_up(torch.cat([self.enlarge(coarse), fine], 1), step, text))


class Modulated(nn.Module):
    """A layer norm whose scale and shift come from the condition, as do `gates` more vectors."""

    def __init__(self, width: int, gates: int) -> None:
        super().__init__()
        self.parts = 2 + gates
        self.norm = nn.LayerNorm(width, eps=1e-6, elementwise_affine=False)
        self.linear = nn.Linear(width, self.parts * width)

    def forward(self, tokens: Tensor, condition: Tensor) -> Any:
        scale, shift, *gates = self.linear(functional.silu(condition))[:, None].chunk(self.parts, 2)
        return self.norm(tokens) * (1 + scale) + shift, *gates


class GatedBranch(nn.Module):
    def __init__(self, width: int, inner: nn.Module) -> None:
        super().__init__()
        self.norm = Modulated(width, gates=1)
        self.inner = inner

    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        normalised, gate = self.norm(tokens, condition)
        return tokens + gate * self.inner(normalised)


class DiT(nn.Module):
    """DiT-S/2, for a latent of 32x32 and one of ImageNet's classes."""

    def __init__(self, width: int = 384, heads: int = 6, layers: int = 12) -> None:
        super().__init__()
        self.side, patch = 16, 2
        self.patches = nn.Conv2d(LATENT_CHANNELS, width, patch, stride=patch)
        self.places = nn.Parameter(torch.randn(self.side**2, width) / 2)
        self.step = StepEmbedding(256, width)
        self.classes = nn.Embedding(1000, width)
        self.branches = nn.ModuleList(
            GatedBranch(width, inner)
            for _ in range(layers)
            for inner in (Attention(width, heads), perceptron(width, "tanh"))
        )
        self.norm = Modulated(width, gates=0)
        self.head = nn.Linear(width, 2 * LATENT_CHANNELS * patch**2)  # the noise and its variance
        self.unfold = nn.PixelShuffle(patch)

    def forward(self, latent: Tensor, step: Tensor, label: Tensor) -> Tensor:
        condition = self.step(step) + self.classes(label)
        tokens = as_tokens(self.patches(latent)) + self.places
        for branch in self.branches:
            tokens = branch(tokens, condition)
        patches = self.head(self.norm(tokens, condition)[0]).transpose(1, 2)
        return self.unfold(patches.reshape(latent.shape[0], -1, self.side, self.side))
