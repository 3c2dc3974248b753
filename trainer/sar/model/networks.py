"""The three networks. Each is a deterministic trunk, then a head that is Bayesian or plain.

A detector may also have a small network that judges novelty.
"""

import copy
from typing import Any

import msgspec
import torch
from torch import nn
from torch.nn import functional

from edge.errors import RadarEdgeError
from edge.sar.details import NetworkName, SarDetails
from trainer.precision import fast_maths
from trainer.sar.model.bayes import BayesConv, FeatureMaps

BOX_CHANNELS = 4  # the centre's offset in steps, then the logarithm of the size in steps
DEFAULT_WIDTHS: dict[NetworkName, int] = {"detector": 16, "compact": 16, "paper": 32}

_DILATIONS = (1, 1, 2, 3, 4, 2, 1, 1)
DETECTOR_STEP_PX = 8
DETECTOR_WINDOW_PX = 42 + 2 * DETECTOR_STEP_PX * sum(_DILATIONS)
_NOVELTY_DILATIONS = (1, 2, 3)
_NOVELTY_WINDOW_PX = 30 + 2 * DETECTOR_STEP_PX * sum(_NOVELTY_DILATIONS)
_COMPACT_STRIDE_PX = 4
_COMPACT_SHRINK_PX = 32
_MIN_WINDOW_PX = 40
_MAX_WINDOW_PX = 256
_INITIAL_CLUTTER_LOGIT = 4.0


class SarNetwork(nn.Module):
    """Gives class logits, then any box channels, for each window of a training crop."""

    calibration: torch.Tensor

    def __init__(self, details: SarDetails) -> None:
        super().__init__()
        check_geometry(details)
        self.details = details
        self.norms_frozen = False
        build = {"detector": _detector, "compact": _compact, "paper": _paper}[details.network]
        self.trunk, self.head = build(details)
        self.novelty = NoveltyNetwork() if details.judges_novelty else None
        for block in self._blocks():
            block.padded = details.regresses_boxes  # so that training spends nothing on a crop's context
        # A scale for all logits and an offset for the targets', fitted after training and applied on export.
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    def forward(self, image: FeatureMaps) -> FeatureMaps:
        with fast_maths(image.device):
            features = self.trunk(image)
        return self.head(features.float())

    def train(self, mode: bool = True) -> "SarNetwork":
        super().train(mode)
        self.trunk.train(mode and not self.norms_frozen)
        return self

    def with_novelty(self, novelty: "NoveltyNetwork | None") -> "SarNetwork":
        """A copy with another novelty network, or with none."""
        network = copy.deepcopy(self)
        network.novelty = novelty
        network.details = msgspec.structs.replace(self.details, judges_novelty=novelty is not None)
        return network

    def for_inference(self) -> "SarNetwork":
        """A copy on the CPU, unpadded. Batch norms are folded in, which also speeds up the export."""
        network = copy.deepcopy(self).cpu().eval()
        for block in network._blocks():
            block.conv, block.norm = nn.utils.fuse_conv_bn_eval(block.conv, block.norm), nn.Identity()
            block.padded = False
        return network.requires_grad_(False)

    def _blocks(self) -> list[Any]:
        return [layer for layer in self.modules() if isinstance(layer, _Block)]


class NoveltyNetwork(nn.Module):
    """For each of a detector's windows, a logit that is high if its middle is unlike the training scenes.

    It reads the image itself, because the trunk has learned to ignore whatever is not a target.
    """

    margin_px = (DETECTOR_WINDOW_PX - _NOVELTY_WINDOW_PX) // 2

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            _Block(1, 8, stride=2),
            _Block(8, 16, stride=2),
            _Block(16, 16),
            _Block(16, 32, stride=2),
            *(_Block(32, 32, dilation=dilation) for dilation in _NOVELTY_DILATIONS),
        )
        self.logit = nn.Conv2d(32, 1, 1)

    def forward(self, image: FeatureMaps) -> FeatureMaps:
        return self.logit(self.blocks(image))


class _Block(nn.Module):
    """Unpadded, because padding would make a window's result depend on where its tile ends."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 2 + stride, stride, dilation=dilation, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.residual = inputs == outputs and stride == 1
        self.trim = dilation
        self.padded = True

    def forward(self, maps: FeatureMaps) -> FeatureMaps:
        conv, trim = self.conv, self.trim
        padding = trim if self.padded else 0
        result = self.norm(
            functional.conv2d(maps, conv.weight, conv.bias, conv.stride, padding, conv.dilation)
        )
        if self.residual:
            result = result + (maps if self.padded else maps[:, :, trim:-trim, trim:-trim])
        return result.relu()


def _layer(details: SarDetails, inputs: int, outputs: int, kernel: int = 1, padding: int = 0) -> nn.Conv2d:
    return (BayesConv if details.bayesian else nn.Conv2d)(inputs, outputs, kernel, padding=padding)


def _detector(details: SarDetails) -> tuple[nn.Sequential, nn.Sequential]:
    width = details.width
    trunk = nn.Sequential(
        _Block(1, width, stride=2),
        _Block(width, width),
        _Block(width, 2 * width, stride=2),
        _Block(2 * width, 2 * width),
        _Block(2 * width, 2 * width),
        _Block(2 * width, 4 * width, stride=2),
        *(_Block(4 * width, 4 * width, dilation=dilation) for dilation in _DILATIONS),
    )
    last = _layer(details, 3 * width, len(details.classes) + BOX_CHANNELS)
    assert last.bias is not None
    last.bias.data[0] = _INITIAL_CLUTTER_LOGIT
    return trunk, nn.Sequential(_layer(details, 4 * width, 3 * width), nn.ReLU(), last)


def _compact(details: SarDetails) -> tuple[nn.Sequential, nn.Sequential]:
    width = details.width
    span = (details.window_px - _COMPACT_SHRINK_PX) // _COMPACT_STRIDE_PX
    trunk = nn.Sequential(
        _Block(1, width),
        _Block(width, 2 * width, stride=2),
        *(_Block(2 * width, 2 * width) for _ in range(2)),
        _Block(2 * width, 4 * width, stride=2),
        *(_Block(4 * width, 4 * width) for _ in range(2)),
        *(nn.Conv2d(4 * width, 8 * width, 1, bias=False), nn.BatchNorm2d(8 * width), nn.ReLU()),
        nn.AvgPool2d(span, details.step_px // _COMPACT_STRIDE_PX),
    )
    head = nn.Sequential(
        *(_layer(details, 8 * width, 8 * width), nn.ReLU()),
        _layer(details, 8 * width, len(details.classes)),
    )
    return trunk, head


def _paper(details: SarDetails) -> tuple[nn.Sequential, nn.Sequential]:
    """Three padded convolutions and three dense layers, all Bayesian, so no trunk is shared."""
    layers: list[nn.Module] = []
    channels, side = 1, details.window_px
    for outputs in (details.width, 2 * details.width, 4 * details.width):
        layers += [_layer(details, channels, outputs, 5, padding=2), nn.Softplus(), nn.MaxPool2d(3, 2)]
        channels, side = outputs, (side - 1) // 2
    hidden = 1000 * details.width // DEFAULT_WIDTHS["paper"]
    layers += [nn.Flatten(), nn.Unflatten(1, (channels * side * side, 1, 1))]
    layers += [_layer(details, channels * side * side, hidden), nn.Softplus()]
    layers += [_layer(details, hidden, hidden), nn.Softplus(), _layer(details, hidden, len(details.classes))]
    return nn.Sequential(), nn.Sequential(*layers)


def check_geometry(details: SarDetails) -> None:
    window, step = details.window_px, details.step_px
    if details.regresses_boxes:
        if (window, step) != (DETECTOR_WINDOW_PX, DETECTOR_STEP_PX):
            raise RadarEdgeError("The detector's window and step are fixed. Leave out --window and --step.")
    elif window % 4 or step % 4 or not _MIN_WINDOW_PX <= window <= _MAX_WINDOW_PX or step > window:
        raise RadarEdgeError(
            f"A window of {window} px and a step of {step} px do not fit. Both are multiples of 4, the "
            f"window is {_MIN_WINDOW_PX} to {_MAX_WINDOW_PX} px, and the step is at most the window."
        )
