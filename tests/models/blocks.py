"""Attention, and stacks of one kind of block."""

from torch import Tensor, nn
from torch.nn import functional


class Attention(nn.Module):
    """Of a sequence to itself, or to a context of another width."""

    def __init__(self, width: int, heads: int, context_width: int | None = None) -> None:
        super().__init__()
        self.split = (heads, width // heads)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(context_width or width, width)
        self.value = nn.Linear(context_width or width, width)
        self.output = nn.Linear(width, width)

    def heads(self, tokens: Tensor) -> Tensor:
        return tokens.reshape(tokens.shape[0], -1, *self.split).transpose(1, 2)

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        source = tokens if context is None else context
        operands = self.query(tokens), self.key(source), self.value(source)
        mixed = functional.scaled_dot_product_attention(*map(self.heads, operands))
        return self.output(mixed.transpose(1, 2).flatten(2))


def perceptron(width: int, approximation: str = "none") -> nn.Sequential:
    hidden = 4 * width
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(approximation), nn.Linear(hidden, width))


class EncoderLayer(nn.Module):
    """BERT's, with no mask."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.middle_norm = nn.LayerNorm(width)
        self.perceptron = perceptron(width)
        self.last_norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.middle_norm(tokens + self.attention(tokens))
        return self.last_norm(tokens + self.perceptron(tokens))


def encoder_layers() -> nn.Module:
    return nn.Sequential(*(EncoderLayer(768, 12) for _ in range(12)))


def bottlenecks() -> nn.Module:
    """Eight blocks of ResNet-50's first stage."""
    from torchvision.models.resnet import Bottleneck

    return nn.Sequential(*(Bottleneck(256, 64) for _ in range(8)))
