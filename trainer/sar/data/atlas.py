"""All training pixels and boxes on the training device, so that a batch needs no loader."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from edge.sar.boxes import Boxes, centres, sizes
from edge.sar.model_input import Amplitude

# How much of a scene one crop can show, with its zoom and the rings around its edge.
MAX_CROP_SPAN_PX = 700
_MAX_VALUE = 1e4  # fits float16


@dataclass(frozen=True)
class Example:
    """A scene, or a chip with one box of no size at its centre. Amplitude is relative to its level."""

    amplitude: Amplitude
    boxes: Boxes
    classes: Int[np.ndarray, " box"]
    sha256: str
    is_chip: bool = False

    @property
    def group(self) -> str:
        """The checksum, which keeps copies of one file on the same side of a split."""
        return self.sha256

    @property
    def count(self) -> int:
        """Splits are stratified by this: a chip's class, or a scene's number of targets, capped."""
        return int(self.classes[0]) if self.is_chip else min(len(self.boxes), 3)


class Rasters:
    """Rasters of many sizes in one flat tensor. Each reads as zero beyond its edges."""

    def __init__(self, rasters: Sequence[np.ndarray], device: torch.device) -> None:
        values = np.concatenate([raster.ravel().clip(max=_MAX_VALUE) for raster in rasters], dtype=np.float16)
        self._values = torch.from_numpy(values).to(device)
        self._starts = torch.tensor(np.cumsum([0, *(raster.size for raster in rasters)]), device=device)
        self.sizes = torch.tensor([raster.shape[::-1] for raster in rasters], device=device)

    def at(
        self, index: Int[Tensor, " batch"], x: Float[Tensor, "batch point"], y: Float[Tensor, "batch point"]
    ) -> Float[Tensor, "batch point"]:
        """The nearest value: interpolation would smooth the speckle."""
        width, height = self.sizes[index, :, None].unbind(1)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        return self._values[self._starts[index, None] + (y.long() * width + x.long()) * inside] * inside


class Atlas:
    """Every scene's boxes are padded to the same number, with class 0."""

    def __init__(self, examples: Sequence[Example], device: torch.device) -> None:
        self.device = device
        self.scene_count = len(examples)
        self.pixels = Rasters([example.amplitude for example in examples], device)
        table = np.zeros(
            (len(examples), max(1, *(len(example.boxes) for example in examples)), 5), np.float32
        )
        for row, example in zip(table, examples, strict=True):
            row[: len(example.boxes)] = np.c_[centres(example.boxes), sizes(example.boxes), example.classes]
        boxes = torch.from_numpy(table).to(device)
        self.box_centres, self.box_sizes, self.classes = boxes[..., :2], boxes[..., 2:4], boxes[..., 4].long()
        self.target_scenes, slots = self.classes.nonzero().unbind(1)
        self.target_centres = self.box_centres[self.target_scenes, slots]
        self.most_near_a_crop = max(1, *(_most_near_a_crop(example.boxes) for example in examples))


def _most_near_a_crop(boxes: Boxes) -> int:
    """An upper bound: the centres of the boxes that touch a crop lie in two by two squares of this side."""
    side_px = MAX_CROP_SPAN_PX + sizes(boxes).max(initial=0)
    return 4 * int(np.unique(centres(boxes) // side_px, axis=0, return_counts=True)[1].max(initial=0))
