"""The compact network that ships, and the two-branch network that it is measured against."""

from typing import ClassVar, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from edge.counting.classifier.grid import MAP_ROWS
from edge.counting.classifier.history import PLANES, STEP_S
from edge.counting.classifier.tracker import CLASSES, MAX_COUNT
from edge.counting.details import GRID_RECIPE, RAW_RECIPE
from edge.counting.evidence.grid import RANGE_CELLS

EMBEDDING_SIZE = 32


class Outputs(NamedTuple):
    logits: Float[Tensor, "batch count"]
    embedding: Float[Tensor, "batch embedding"]
    density: Float[Tensor, "batch range"] | None = None


class CountingNetwork(nn.Module):
    """Calling it gives logits, like any classifier. `noise_std` suits its input in stability training."""

    kind: ClassVar[str]
    recipe: ClassVar[str]
    noise_std: ClassVar[float]
    default_width: ClassVar[int]

    def __init__(self, input_shape: tuple[int, ...], width: int | None) -> None:
        super().__init__()
        self.input_shape = input_shape
        self.width = width or self.default_width

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def outputs(self, maps: Float[Tensor, "batch plane row range"]) -> Outputs:
        raise NotImplementedError

    def forward(self, maps: Float[Tensor, "batch plane row range"]) -> Float[Tensor, "batch count"]:
        return self.outputs(maps).logits


def conv_block(
    inputs: int,
    outputs: int,
    kernel: tuple[int, int],
    stride: tuple[int, int] = (1, 1),
    dilation: int = 1,
) -> nn.Sequential:
    padding = ((kernel[0] - 1) // 2, dilation * (kernel[1] - 1) // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, (1, dilation), bias=False)
    convolution.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class CompactNetwork(CountingNetwork):
    """Finds people as a density along range, and scores each count by its sum and by the whole scene."""

    kind, recipe, noise_std, default_width = "compact", GRID_RECIPE, 0.03, 24

    def __init__(self, input_shape: tuple[int, ...], width: int | None = None) -> None:
        super().__init__(input_shape, width)
        width, trunk = self.width, 4 * self.width
        planes, narrow = len(PLANES) // 3, max(1, 2 * width // 3)

        def plain_stem() -> nn.Sequential:
            return nn.Sequential(
                conv_block(planes, narrow, (4, 3), (2, 1)), conv_block(narrow, width, (4, 4), (2, 2))
            )

        azimuth_stem = nn.Sequential(
            conv_block(planes, width, (4, 3), (2, 1)),
            conv_block(width, 2 * width, (3, 4), (1, 2)),
            _Residual(conv_block(2 * width, 2 * width, (3, 3))),
            conv_block(2 * width, 2 * width, (4, 1), (2, 1)),
        )
        # Speed, azimuth and the other planes have unrelated rows, so each third has a stem of its own.
        self.stems = nn.ModuleList([plain_stem(), azimuth_stem, plain_stem()])
        self.merge = conv_block(width * MAP_ROWS, trunk, (1, 1))
        self.at_range = nn.Parameter(torch.zeros(trunk, 1, RANGE_CELLS // 2))
        # Wide enough to see a ghost and its source at once.
        self.trunk = nn.Sequential(
            *(
                _Residual(
                    conv_block(trunk, trunk, (1, 3), dilation=dilation),
                    nn.Conv2d(trunk, trunk, 1, bias=False),
                    nn.BatchNorm2d(trunk),
                )
                for dilation in (1, 2, 4, 8, 1)
            )
        )
        self.density = nn.Conv2d(trunk, 1, 1)
        self.embed = nn.Sequential(nn.Linear(2 * trunk, trunk), nn.ReLU(), nn.Linear(trunk, EMBEDDING_SIZE))
        self.classify = nn.Linear(EMBEDDING_SIZE, CLASSES + 1)
        nn.init.constant_(self.density.bias, -2.0)  # type: ignore[arg-type]

    def ignore_past(self) -> None:
        """Read the present frame alone from now on, and leave memory to the tracker.

        Given the last seconds as well, a network recognises a few recordings instead of counting in them.
        """
        present = torch.tensor([name.endswith(f"_{STEP_S:g}s") for name in PLANES], device=self.device)
        for stem, planes in zip(self.stems, present.chunk(len(self.stems)), strict=True):
            weight, mask = next(stem.parameters()), planes[:, None, None]
            weight.data *= mask
            weight.register_hook(mask.mul)

    def outputs(self, maps: Float[Tensor, "batch plane row range"]) -> Outputs:
        # Channels lie last in memory throughout, which a CPU trains on fastest.
        thirds = (
            third.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2) for third in maps.chunk(3, dim=1)
        )
        stems = torch.cat([stem(third) for stem, third in zip(self.stems, thirds, strict=True)], dim=1)
        features = self.merge(stems.permute(0, 3, 2, 1).flatten(2)[:, None].permute(0, 3, 1, 2))
        features = self.trunk(features + self.at_range.to(features))
        with torch.autocast(maps.device.type, enabled=False):
            features = features.float()
            density = nn.functional.softplus(self.density(features)).flatten(1)
            embedding = self.embed(torch.cat([features.mean((2, 3)), features.amax((2, 3))], dim=1))
            offsets, sharpness = self.classify(embedding).split(CLASSES, dim=1)
            miss = density.sum(1, keepdim=True).clamp(max=MAX_COUNT + 1) - torch.arange(
                CLASSES, device=maps.device
            )
            return Outputs(offsets - nn.functional.softplus(sharpness) * miss * miss, embedding, density)


class TwoBranchNetwork(CountingNetwork):
    """A macro and a micro branch of 5 × 5 blocks, which a 2 × 2 cross-convolution joins after each block.

    At width 128 the last map has 1024 channels.
    """

    kind, recipe, noise_std, default_width = "two-branch", RAW_RECIPE, 0.01, 64

    def __init__(self, input_shape: tuple[int, ...], width: int | None = None) -> None:
        super().__init__(input_shape, width)
        widths = [self.width, 2 * self.width, 4 * self.width]
        stages = list(zip([input_shape[0] // 2, *widths], widths, strict=False))
        self.macro, self.micro = (
            nn.ModuleList(
                nn.Sequential(conv_block(inputs, outputs, (5, 5)), nn.MaxPool2d(2, ceil_mode=True))
                for inputs, outputs in stages
            )
            for _ in range(2)
        )
        self.cross = nn.ModuleList(
            nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), conv_block(2 * width, 2 * width, (2, 2)))
            for width in widths
        )
        self.embed = nn.Sequential(nn.Linear(2 * widths[-1], 128), nn.ReLU(), nn.Linear(128, EMBEDDING_SIZE))
        self.classify = nn.Linear(EMBEDDING_SIZE, CLASSES)

    def outputs(self, maps: Float[Tensor, "batch channel doppler range"]) -> Outputs:
        for macro_block, micro_block, cross in zip(self.macro, self.micro, self.cross, strict=True):
            half = maps.shape[1] // 2
            maps = cross(torch.cat([macro_block(maps[:, :half]), micro_block(maps[:, half:])], dim=1))
        embedding = self.embed(maps.mean((2, 3))).float()
        return Outputs(self.classify(embedding).float(), embedding)


NETWORKS: dict[str, type[CountingNetwork]] = {kind.kind: kind for kind in (CompactNetwork, TwoBranchNetwork)}
