"""Super-resolution in the style of EDSR's baseline: no norms, and pixel shuffles at the end."""

from torch import Tensor, nn

WIDTH, BLOCKS = 64, 16


class Skipped(nn.Sequential):
    def forward(self, image: Tensor) -> Tensor:
        return image + super().forward(image)


def convolution(inputs: int = WIDTH, outputs: int = WIDTH) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def upscaler() -> nn.Module:
    """Gives an image of four times the sides."""
    blocks = [Skipped(convolution(), nn.ReLU(), convolution()) for _ in range(BLOCKS)]
    layers = [convolution(inputs=3), Skipped(*blocks, convolution())]
    for _ in range(2):
        layers += [convolution(outputs=4 * WIDTH), nn.PixelShuffle(2)]
    return nn.Sequential(*layers, convolution(outputs=3))
