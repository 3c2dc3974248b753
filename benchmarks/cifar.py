"""CIFAR-10 and the ResNets that classify it."""

import io
from itertools import pairwise

import numpy as np
import torch
from PIL import Image
from torch import nn

from benchmarks.harness import real_data
from trainer.feedback import Examples
from trainer.precision import fast_maths

TRAINING_IMAGES = 50_000


class _Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = 1 if before == after else 2
        self.body = nn.Sequential(_conv(before, after, 3, stride), nn.ReLU(), _conv(after, after, 3, 1))
        self.shortcut = nn.Identity() if stride == 1 else _conv(before, after, 1, stride)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return (self.body(maps) + self.shortcut(maps)).relu()


def _conv(before: int, after: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after))


class ResNet(nn.Module):
    """A stem of the first width, then one block for each of the others."""

    def __init__(self, widths: tuple[int, ...], stem_stride: int) -> None:
        super().__init__()
        blocks = [_Block(*pair) for pair in pairwise(widths)]
        self.body = nn.Sequential(_conv(3, widths[0], 3, stem_stride), nn.ReLU(), *blocks)
        self.classify = nn.Linear(widths[-1], 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        with fast_maths(images.device):
            features = self.body(images)
        return self.classify(features.float().mean((2, 3)))


def load_cifar(device: torch.device) -> Examples:
    """The training images, then the test images."""
    with np.load(real_data("cifar10/cifar10_jpegbytes.npz")) as archive:
        pixels = [
            np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB"))
            for part in ("train", "test")
            for jpeg in np.split(archive[f"jpeg_{part}"], archive[f"offsets_{part}"][1:-1])
        ]
        labels = torch.as_tensor(np.concatenate([archive["y_train"], archive["y_test"]])).long().to(device)
    images = torch.as_tensor(np.stack(pixels)).to(device)
    return Examples(labels, lambda indices: images[indices].permute(0, 3, 1, 2) / 64 - 1.9)
