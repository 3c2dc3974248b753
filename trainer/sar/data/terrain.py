"""Turns crops of the training scenes into unfamiliar ones, by laying simulated land over their speckle.

Nothing at sea casts a radar shadow, so most of the work is a map of heights and the shadows that follow.
"""

import math

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from trainer.sar.data.crops import factor, spread

Maps = Float[Tensor, "batch 1 row column"]

# The land is drawn at half the size, and enlarging it gives it a radar's soft edges.
_SHRINK = 2
_MOST_BLOCKS = 6
_TARGET_SPREADS = 7


def land_gain(amplitude: Maps) -> Maps:
    """What to multiply the crops by. Each gets some of fields, roads, woods, blocks and point scatterers."""
    small = functional.avg_pool2d(amplitude, _SHRINK)
    fields = (_noise(small, 6, 48) * _between(small, 0.5, 2)).round() * _between(small, 0.1, 0.5)
    rough = _noise(small, 2, 12) * _between(small, 0.1, 0.5)
    gain = (fields * _chance(small, 0.25) + rough * _chance(small, 0.25)).exp()
    roads = (_noise(small, 32, 64).abs() < _between(small, 0.03, 0.15)) & _chance(small, 0.2)
    gain = torch.where(roads, _between(small, 0.2, 0.7), gain)

    woods = (_noise(small, 3, 24) > _between(small, 0.8, 2.8)) & _chance(small, 0.35)
    blocks = _blocks(small) & _chance(small, 0.4)
    grain = _noise(small, 1, 4)
    gain = torch.where(woods, (0.4 * grain).exp() * _between(small, 1, 4), gain)
    gain = torch.where(blocks, (0.5 * grain).exp() * _between(small, 1.5, 8), gain)
    points = (torch.rand_like(small) < 0.003 * _between(small, 0, 1) ** 3) & _chance(small, 0.25)
    gain = torch.where(points, _between(small, 4, 15), gain)

    # Heights are in lengths of shadow. The radar looks down the rows.
    targets = _bright_areas(small)
    solid = blocks | targets
    heights = (woods * _between(small, 4, 30)).maximum(solid * _between(small, 6, 30))
    heights = heights * (1 + 0.2 * _noise(small, 3, 8))
    reach = heights + torch.arange(small.shape[2], device=small.device)[:, None]
    shade = (reach.cummax(2).values > reach + 1).float()
    shade = torch.where(_chance(small, 0.5), _blurred(_blurred(shade)), shade) * ~solid
    # Noise fills a shadow in, so many are faint.
    gain = torch.where(targets, 1.0, gain).lerp(_between(small, 0.1, 0.7), shade)
    return functional.interpolate(gain, amplitude.shape[2:], mode="bilinear")


def _blurred(maps: Maps) -> Maps:
    return functional.conv2d(maps, maps.new_full((1, 1, 3, 3), 1 / 9), padding=1)


def _between(like: Maps, low: float, high: float) -> Float[Tensor, "batch 1 1 1"]:
    return low + (high - low) * spread(like, 1, 1, 1).abs()


def _chance(like: Maps, share: float) -> Tensor:
    return _between(like, 0, 1) < share


def _noise(like: Maps, finest_px: float, coarsest_px: float) -> Maps:
    """Of about unit variance. Each crop has its own blend of three grain sizes."""
    blend = torch.rand(3, len(like), 1, 1, 1, device=like.device) ** 2
    noise = torch.zeros_like(like)
    for number, weight in enumerate(blend / blend.norm(dim=0)):
        grain_px = finest_px * (coarsest_px / finest_px) ** (number / 2)
        knots = [round(side / grain_px) + 1 for side in like.shape[2:]]
        coarse = torch.randn(len(like), 1, *knots, device=like.device)
        noise += 1.4 * weight * functional.interpolate(coarse, like.shape[2:], mode="bilinear")
    return noise


def _blocks(like: Maps) -> Tensor:
    """Rectangles at any angle, of the sizes of vehicles and buildings."""
    y, x = (torch.linspace(-side / 2, side / 2, side, device=like.device) for side in like.shape[2:])
    shape = _MOST_BLOCKS, 1, 1
    right, down = x - spread(like, *shape) * x[-1], y[:, None] - spread(like, *shape) * y[-1]
    angle = spread(like, *shape) * math.pi
    along, across = right * angle.cos() + down * angle.sin(), down * angle.cos() - right * angle.sin()
    half_px = 6 * factor(2.5, like, 1, 1, 1) * factor(1.5, like, *shape)
    inside = (along.abs() < half_px) & (across.abs() < 0.45 * half_px * factor(2, like, *shape))
    return (inside & (spread(like, *shape) > 0)).any(1, keepdim=True)


def _bright_areas(amplitude: Maps) -> Tensor:
    """The crop's own targets, which are to stand on the land."""
    smooth = _blurred(_blurred(amplitude))
    sample = smooth.masked_fill(amplitude == 0, torch.nan)[..., ::4, ::4].flatten(1)
    median, high = sample.nanquantile(sample.new_tensor([0.5, 0.8]), 1).view(2, -1, 1, 1, 1)
    # Above the speckle's own peaks, however coarse it is.
    return smooth > (1.5 * median).maximum(median + _TARGET_SPREADS * (high - median))
