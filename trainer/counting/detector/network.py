"""A small U-Net from the evidence grid to a map of where people are."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

Features = Float[Tensor, "batch channel azimuth range"]

_EMPTY_LOGIT = -7.0


class Detector(nn.Module):
    """Each cell of its map is the expected number of people there, so a person's cells sum to 1."""

    def __init__(self, channels: int, width: int = 32) -> None:
        super().__init__()
        self.width, wide = width, 2 * width
        self.fine = nn.Sequential(
            nn.Conv2d(channels, wide, 2, stride=2),
            nn.ReLU(inplace=True),
            nn.Conv2d(wide, width, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1),
        )
        self.coarse = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(width, wide, 2, stride=2),
            _Block(wide),
            _Block(wide, dilation=2),
            _Block(wide),
            nn.Conv2d(wide, 4 * width, 1),
            nn.PixelShuffle(2),
        )
        self.head = nn.Sequential(
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, 4, 1),
            nn.PixelShuffle(2),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def logits(self, evidence: Features) -> Float[Tensor, "batch azimuth range"]:
        fine = self.fine(evidence)
        return self.head(fine + self.coarse(fine))[:, 0].float() + _EMPTY_LOGIT

    def forward(self, evidence: Features) -> Float[Tensor, "batch azimuth range"]:
        return self.logits(evidence).sigmoid()


class _Block(nn.Module):
    """A residual block. Each cell also sees the strongest features at its range, nearer, and at its azimuth.

    A ghost's source lies in one of those places, and so does whoever hides a person.
    """

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.nearby = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
        self.by_range = nn.Conv2d(2 * width, width, 1, bias=False)
        self.by_azimuth = nn.Conv2d(width, width, 1, bias=False)
        self.mix = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Features) -> Features:
        azimuths, ranges = features.shape[2:]
        same_range = functional.max_pool2d(features, (azimuths, 1))
        nearer = functional.max_pool2d(
            functional.pad(same_range, (ranges, 0))[..., :-1], (1, ranges), stride=1
        )
        same_azimuth = functional.max_pool2d(features, (1, ranges))
        context = self.by_range(torch.cat([same_range, nearer], dim=1)) + self.by_azimuth(same_azimuth)
        return features + self.mix((self.nearby(features) + context).relu_())
