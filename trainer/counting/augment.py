"""Changes to model inputs that leave them physically plausible."""

import numpy as np
import torch
from jaxtyping import Bool, Float, Int8, Shaped
from torch import Tensor

from edge.counting.grid import LEVEL_UNIT, MAP_ROWS, MAPS, RANGE_CELLS
from edge.counting.history import PLANES, WINDOWS_S

Maps = Float[Tensor, "batch plane row range"]

MAX_SHIFT_CELLS = 5
DOPPLER_FLIP_SHARE = 0.1

_ANGLE_DROP_SHARE = 0.05
_GATED_SHARE = 0.1
_GRID_SHIFT_CELLS = (-1.5, 2.5)
_STRETCH = (0.88, 1.15)
_MAX_TURN_ROWS = 3
_GAIN_SPREAD_DB = 3.0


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
    turn = random.integers(-_MAX_TURN_ROWS, _MAX_TURN_ROWS + 1, batch)
    flipped = _planes(macro_speed=doppler, micro_speed=doppler, macro_azimuth=azimuth, micro_azimuth=azimuth)
    turned = _planes(macro_azimuth=turn, micro_azimuth=turn)
    hidden = _planes(macro_azimuth=blind, micro_azimuth=blind, elevation=blind)
    flipped_, turned_, hidden_ = _beside(maps, np.stack([flipped, turned, hidden]))[..., None, None]
    rows = torch.arange(MAP_ROWS, device=maps.device)[:, None]
    rows = (torch.where(flipped_ > 0, MAP_ROWS - 1 - rows, rows) + turned_) % MAP_ROWS
    echoes, watched = maps[:, :-1], maps[:, -1:]
    echoes = echoes.gather(2, rows.long().expand_as(echoes)).mul_(1 - hidden_)
    if vary_gain:  # empty cells stay empty
        echoes = echoes.addcmul_(echoes.clamp(max=0.5), 2 * _gains(maps, random)).clamp_(min=0)
    warp = _range_warp(maps, random)
    moved = (density[:, None] @ (warp / warp.sum(2, keepdim=True).clamp(min=1e-3)))[:, 0]
    warped = torch.cat([echoes, watched], dim=1).flatten(1, 2) @ warp
    return warped.view_as(maps), moved


def _range_warp(maps: Maps, random: np.random.Generator) -> Float[Tensor, "batch before after"]:
    """Linear interpolation that shifts and stretches range. The ends repeat the outermost cells."""
    draws = np.stack([random.uniform(*_GRID_SHIFT_CELLS, len(maps)), random.uniform(*_STRETCH, len(maps))])
    shift, stretch = _beside(maps, draws.astype(np.float32))[..., None, None]
    cells = torch.arange(RANGE_CELLS, device=maps.device)
    sources = ((cells - shift) / stretch).clamp(0, RANGE_CELLS - 1)
    return (1 - (cells[:, None] - sources).abs()).clamp(min=0)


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


def superpose(
    first: Float[Tensor, "batch ..."], second: Float[Tensor, "batch ..."]
) -> Float[Tensor, "batch ..."]:
    """Snapshots whose power is the sum of two others'. They hold no noise floor, which would add up too."""
    kind = torch.bfloat16 if first.is_cuda else torch.float32
    power = (first.to(kind) * LEVEL_UNIT).exp_().sub_(1).add_((second.to(kind) * LEVEL_UNIT).exp_())
    return power.log_().div_(LEVEL_UNIT)


def _gains(maps: Maps, random: np.random.Generator) -> Float[Tensor, "batch plane 1 range"]:
    """Changes of level: one for all, one that tilts along range, and one that parts micro from macro."""
    spread = _GAIN_SPREAD_DB * np.log(10) / 10 / LEVEL_UNIT
    overall, tilt, micro = random.normal(0, spread, (3, len(maps), 1, 1, 1))
    is_micro = np.array([name.startswith("micro") for name in PLANES[:-1]])[:, None, None]
    slope = _beside(maps, tilt.astype(np.float32)) * torch.linspace(-1, 1, RANGE_CELLS, device=maps.device)
    return _beside(maps, (overall + micro / 2 * is_micro).astype(np.float32)) + slope


def _beside(maps: Maps, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(maps.device, non_blocking=True)


def _planes(**chosen: Shaped[np.ndarray, " batch"]) -> Int8[np.ndarray, "batch plane"]:
    """Each sample's value for the planes of the named maps, and 0 for others. The last plane is left out."""
    nothing = np.zeros_like(next(iter(chosen.values())))
    by_map = np.stack([chosen.get(name, nothing) for name in (*MAPS, "traces")], axis=1)
    return by_map.repeat(len(WINDOWS_S), axis=1)[:, :-1].astype(np.int8)


def _chance(maps: Maps, chosen: Bool[np.ndarray, "batch ..."]) -> Bool[Tensor, "batch plane 1 1"]:
    return _beside(maps, chosen).view(len(maps), -1, 1, 1)
