"""Changes to model inputs that leave them physically plausible."""

import numpy as np
import torch
from jaxtyping import Bool, Float, Int8, Shaped
from torch import Tensor

from edge.counting.classifier.grid import LEVEL_UNIT, MAP_ROWS, MAPS
from edge.counting.classifier.history import PLANES, WINDOWS_S
from edge.counting.evidence.grid import RANGE_CELLS

Maps = Float[Tensor, "batch plane row range"]

LEVEL_PER_DB = float(np.log(10)) / 10 / LEVEL_UNIT
MAX_SHIFT_CELLS = 5
DOPPLER_FLIP_SHARE = 0.1

_ANGLE_DROP_SHARE = 0.05
_GATED_SHARE = 0.07
_DISTORTED_SHARE = 0.4
_GRID_SHIFT_CELLS = (-1.5, 2.5)
_STRETCH = (0.88, 1.15)
_MAX_TURN_ROWS = 3
_GAIN_SPREAD_DB = 2.5


def flip_doppler(maps: Maps) -> Maps:
    """Mirror raw maps about the zero-speed row, which is `rows // 2`."""
    return maps.flip(2).roll(1 - maps.shape[2] % 2, dims=2)


def shift_range(maps: Float[Tensor, "batch ... range"], cells: Tensor) -> Float[Tensor, "batch ... range"]:
    """Move each sample `cells` farther away, or nearer if negative. Cells that are left stay as they were."""
    here = torch.arange(maps.shape[-1], device=maps.device)
    source = here - cells[:, None]
    source = torch.where((source < 0) | (source >= len(here)), here, source)
    return maps.gather(-1, source.view(len(maps), *[1] * (maps.dim() - 2), -1).expand_as(maps))


def augment_raw(maps: Maps, random: np.random.Generator) -> Maps:
    flipped = _chance(maps, random.random(len(maps)) < DOPPLER_FLIP_SHARE)
    cells = torch.from_numpy(random.integers(0, MAX_SHIFT_CELLS + 1, len(maps))).to(maps.device)
    return shift_range(torch.where(flipped, flip_doppler(maps), maps), cells)


def augment_grid(
    maps: Maps, density: Float[Tensor, "batch range"], random: np.random.Generator, vary_gain: bool = True
) -> tuple[Maps, Float[Tensor, "batch range"]]:
    """Flip speeds, turn and mirror angles, vary the gain, shift and stretch range, and hide some angles."""
    batch = len(maps)
    doppler, azimuth, blind = random.random((3, batch)) < [[DOPPLER_FLIP_SHARE], [0.5], [_ANGLE_DROP_SHARE]]
    turn = random.integers(-_MAX_TURN_ROWS, _MAX_TURN_ROWS + 1, batch) * (
        random.random(batch) < _DISTORTED_SHARE
    )
    flipped = _planes(macro_speed=doppler, micro_speed=doppler, macro_azimuth=azimuth, micro_azimuth=azimuth)
    turned = _planes(macro_azimuth=turn, micro_azimuth=turn)
    hidden = _planes(macro_azimuth=blind, micro_azimuth=blind, elevation=blind)
    flipped_, turned_, hidden_ = _beside(maps, np.stack([flipped, turned, hidden]))[..., None]
    rows = torch.arange(MAP_ROWS, device=maps.device)
    rows = (torch.where(flipped_ > 0, MAP_ROWS - 1 - rows, rows) + turned_) % MAP_ROWS
    rows += MAP_ROWS * torch.arange(batch * len(PLANES), device=maps.device).view(batch, -1, 1)
    maps = maps.reshape(-1, RANGE_CELLS).index_select(0, rows.flatten()).view_as(maps)
    maps *= (1 - hidden_[..., None]).to(maps)
    if vary_gain:  # empty cells stay empty
        maps.addcmul_(maps.clamp(max=0.5), _gains(maps, random).to(maps), value=2).clamp_(min=0)
    warp = _range_warp(maps, random)
    moved = (density[:, None] @ warp)[:, 0]
    moved *= density.sum(1, keepdim=True) / moved.sum(1, keepdim=True).clamp(min=1e-6)
    return (maps.flatten(1, 2) @ warp.to(maps)).view_as(maps), moved


def _range_warp(maps: Maps, random: np.random.Generator) -> Float[Tensor, "batch before after"]:
    """Shifts and stretches range by whole cells. The ends repeat the outermost ones.

    Interpolation would blur every sample, and a network that is used to wide echoes counts too few.
    """
    shift = random.uniform(*_GRID_SHIFT_CELLS, (len(maps), 1))
    stretch = random.uniform(*_STRETCH, shift.shape) ** (random.random(shift.shape) < _DISTORTED_SHARE)
    sources = np.rint((np.arange(RANGE_CELLS) - shift) / stretch).clip(0, RANGE_CELLS - 1)
    cells = torch.arange(RANGE_CELLS, device=maps.device)
    return (cells[:, None] == _beside(maps, sources.astype(np.int64))[:, None]).float()


def gate_ranges(
    maps: Maps, density: Float[Tensor, "batch range"], random: np.random.Generator
) -> tuple[Maps, Float[Tensor, "batch range"], Float[Tensor, " batch"]]:
    """Exclude a band or the far end of some samples whose places are known, and say how many that hides."""
    batch = len(maps)
    near = random.integers(0, RANGE_CELLS, batch)
    far = np.where(random.random(batch) < 0.5, near + random.integers(2, 12, batch), RANGE_CELLS)
    chosen = (random.random(batch) < _GATED_SHARE) & (far - near < RANGE_CELLS - 12)
    cells = np.arange(RANGE_CELLS)
    gate = torch.from_numpy(chosen[:, None] & (cells >= near[:, None]) & (cells < far[:, None]))
    gate = gate.to(maps.device, non_blocking=True) & ~density.isnan()
    return maps * ~gate[:, None, None], density * ~gate, (density.nan_to_num() * gate).sum(1)


def _gains(maps: Maps, random: np.random.Generator) -> Float[Tensor, "batch plane 1 range"]:
    """Changes of level: one for all, one that tilts along range, and one that parts micro from macro."""
    spread = _GAIN_SPREAD_DB * LEVEL_PER_DB
    overall, tilt, micro = random.normal(0, spread, (3, len(maps), 1, 1, 1))
    is_micro = np.array([name.startswith("micro") for name in PLANES])[:, None, None]
    slope = _beside(maps, tilt.astype(np.float32)) * torch.linspace(-1, 1, RANGE_CELLS, device=maps.device)
    gains = _beside(maps, (overall + micro / 2 * is_micro).astype(np.float32)) + slope
    gains[:, PLANES.index("watched")] = 0
    return gains


def _beside(maps: Maps, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(maps.device, non_blocking=True)


def _planes(**chosen: Shaped[np.ndarray, " batch"]) -> Int8[np.ndarray, "batch plane"]:
    """Each sample's value for the planes of the named maps, and 0 for others."""
    nothing = np.zeros_like(next(iter(chosen.values())))
    by_map = np.stack([chosen.get(name, nothing) for name in (*MAPS, "traces")], axis=1)
    return by_map.repeat(len(WINDOWS_S), axis=1).astype(np.int8)


def _chance(maps: Maps, chosen: Bool[np.ndarray, "batch ..."]) -> Bool[Tensor, "batch plane 1 1"]:
    return _beside(maps, chosen).view(len(maps), -1, 1, 1)
