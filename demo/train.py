"""Trains the demo's network, and writes digits.onnx and ten held-out samples beside this file.

Needs the `models` dependency group of pyproject.toml. README.md credits the data.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

HERE = Path(__file__).parent
EPOCHS = 20
BATCH = 64
LARGEST_COUNT = 16  # a pixel counts the inked points of a 4x4 block


def convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)
    )


class Network(nn.Module):  # type: ignore[misc]  # torch is not analysed
    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(1, 16)
        self.first = convolution(16, 16)
        self.second = convolution(16, 16)
        self.wide = convolution(16, 32)
        self.head = nn.Linear(32, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = self.stem(image).relu()
        x = (x + self.second(self.first(x).relu())).relu()
        x = self.wide(nn.functional.max_pool2d(x, 2)).relu()
        return self.head(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def train(images: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    network = Network()
    optimizer = torch.optim.AdamW(network.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()
    return nn.Sequential(network, nn.Softmax(dim=1)).eval()


def export(network: nn.Module) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(1, 1, 8, 8),),
        HERE / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
        do_constant_folding=False,  # keeps the batch normalisations, for clfuse to fuse
    )


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    images = torch.from_numpy(digits.images[:, None] / LARGEST_COUNT).float()
    labels = torch.from_numpy(digits.target)
    training, held_out = train_test_split(np.arange(len(labels)), test_size=0.2, random_state=0)

    network = train(images[training], labels[training])
    right = int((network(images[held_out]).argmax(1) == labels[held_out]).sum())
    print(f"{right} of {len(held_out)} held-out digits are right")

    export(network)
    (HERE / "samples").mkdir(exist_ok=True)
    for digit in range(10):
        first = next(index for index in held_out if labels[index] == digit)
        pixels = (images[first, 0] * 255).round().byte().numpy()
        Image.fromarray(pixels).save(HERE / "samples" / f"{digit}.png")


if __name__ == "__main__":
    main()
