"""Augmented crops, drawn on the device with fixed shapes and no copy to the host."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from edge.sar.model_input import INPUT_GAIN, MAX_RELATIVE_AMPLITUDE
from trainer.sar.data.atlas import Atlas, Rasters

Offsets = Float[Tensor, "batch point"]
_BLANKED_SHARE = 0.1


@dataclass(frozen=True)
class Augmentation:
    """The largest change of each kind, as a factor or an angle."""

    zoom: float = 1.0
    stretch: float = 1.0
    gain: float = 1.0
    contrast: float = 1.0
    speckle: float = 0.0
    turn_rad: float = 0.0
    mirror: bool = False


@dataclass(frozen=True)
class Crops:
    """A point p, from a crop's centre, shows `centre + to_scene @ p`. It is blank beyond a slanted edge."""

    scene: Int[Tensor, " batch"]
    centre: Float[Tensor, "batch 2"]
    to_scene: Float[Tensor, "batch 2 2"]
    edge_normal: Float[Tensor, "batch 2"]
    edge_distance_px: Float[Tensor, "batch 1"]

    def sample(self, rasters: Rasters, x: Offsets, y: Offsets) -> Offsets:
        matrix, centre = self.to_scene[..., None], self.centre[..., None]
        scene_x = centre[:, 0] + matrix[:, 0, 0] * x + matrix[:, 0, 1] * y
        scene_y = centre[:, 1] + matrix[:, 1, 0] * x + matrix[:, 1, 1] * y
        return rasters.at(self.scene, scene_x, scene_y) * self.shows(x, y)

    def shows(self, x: Offsets, y: Offsets) -> Bool[Tensor, "batch point"]:
        return self.edge_normal[:, :1] * x + self.edge_normal[:, 1:] * y < self.edge_distance_px

    def boxes(self, atlas: Atlas) -> tuple[Float[Tensor, "batch box 2"], Float[Tensor, "batch box 2"]]:
        """Centres and sizes in the crop's frame."""
        a, b, c, d = self.to_scene.flatten(1).unbind(1)
        inverse = (torch.stack([d, -b, -c, a], 1) / (a * d - b * c)[:, None]).view(-1, 1, 2, 2)
        offsets = atlas.box_centres[self.scene] - self.centre[:, None]
        sizes = atlas.box_sizes[self.scene]
        return (inverse * offsets[:, :, None]).sum(-1), (inverse.abs() * sizes[:, :, None]).sum(-1)


def spread(like: Tensor, *shape: int) -> Tensor:
    """Uniform random numbers from -1 to 1, one for each row of `like`."""
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1


def factor(most: float, like: Tensor, *shape: int) -> Tensor:
    """Random factors from 1 / `most` to `most`, one for each row of `like`."""
    return (math.log(most) * spread(like, *shape)).exp()


def lattice(count: int, step_px: int, device: torch.device) -> tuple[Offsets, Offsets]:
    """The x and y of a square of points about a crop's centre, row by row."""
    line = (torch.arange(count, device=device) - (count - 1) / 2) * step_px
    return line.repeat(count)[None], line[:, None].expand(count, count).reshape(1, -1)


def place_crops(
    scene: Int[Tensor, " batch"], centre: Float[Tensor, "batch 2"], size_px: int, change: Augmentation
) -> Crops:
    angle = spread(scene) * change.turn_rad
    scale = factor(change.zoom, scene, 1) * factor(change.stretch, scene, 2)
    if change.mirror:
        angle = angle + (spread(scene) > 0) * (math.pi / 2)
        scale = scale * torch.where(spread(scene, 2) > 0, 1.0, -1.0)
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    # A swath's slanted edge against nodata must not look like a target.
    bearing = spread(scene) * math.pi
    blanked = spread(scene, 1).abs() < _BLANKED_SHARE
    distance_px = torch.where(blanked, (0.1 + 0.4 * spread(scene, 1).abs()) * size_px, 2.0 * size_px)
    normal = torch.stack([bearing.cos(), bearing.sin()], 1)
    return Crops(scene, centre, turn * scale[:, None], normal, distance_px)


def render(
    atlas: Atlas, crops: Crops, size_px: int, change: Augmentation
) -> Float[Tensor, "batch 1 row column"]:
    return augmented_input(crop_amplitude(atlas, crops, size_px), change)


def crop_amplitude(atlas: Atlas, crops: Crops, size_px: int) -> Float[Tensor, "batch 1 row column"]:
    return (
        crops.sample(atlas.pixels, *lattice(size_px, 1, atlas.device)).float().view(-1, 1, size_px, size_px)
    )


def augmented_input(
    amplitude: Float[Tensor, "batch 1 row column"], change: Augmentation
) -> Float[Tensor, "batch 1 row column"]:
    amplitude = amplitude ** factor(change.contrast, amplitude, 1, 1, 1)
    speckle = torch.randn_like(amplitude) * (change.speckle * spread(amplitude, 1, 1, 1).clamp(min=0))
    amplitude = amplitude * speckle.exp() * factor(change.gain, amplitude, 1, 1, 1)
    return (INPUT_GAIN * amplitude.clamp(max=MAX_RELATIVE_AMPLITUDE)).log1p()
