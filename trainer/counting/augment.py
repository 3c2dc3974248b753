"""Changes to model inputs that leave them physically plausible."""

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from edge.counting.grid import LEVEL_UNIT, MAPS, RANGE_CELLS
from edge.counting.history import PLANES, WINDOWS_S

Maps = Float[Tensor, "batch plane row range"]

MAX_SHIFT_CELLS = 5
DOPPLER_FLIP_SHARE = 0.1

_ANGLE_DROP_SHARE = 0.05
_GATED_SHARE = 0.1
_GRID_SHIFT_CELLS = (-1, 3)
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
    maps: Maps, density: Float[Tensor, "batch range"], random: np.random.Generator
) -> tuple[Maps, Float[Tensor, "batch range"]]:
    """Flip speeds and azimuth, vary the gain, shift in range, and now and then hide the angles."""
    batch = len(maps)
    doppler, azimuth = random.random((2, batch)) < [[DOPPLER_FLIP_SHARE], [0.5]]
    blind = random.random(batch) < _ANGLE_DROP_SHARE
    flipped = _planes(
        batch, macro_speed=doppler, micro_speed=doppler, macro_azimuth=azimuth, micro_azimuth=azimuth
    )
    hidden = _planes(batch, macro_azimuth=blind, micro_azimuth=blind, elevation=blind)
    echoes, watched = maps[:, :-1], maps[:, -1:]
    echoes = torch.where(_chance(maps, flipped), echoes.flip(2), echoes) * _chance(maps, ~hidden)
    gains = _gains(maps, random)
    echoes = torch.addcmul(echoes, echoes.clamp(max=0.5), 2 * gains).clamp_(min=0)  # empty cells stay empty
    cells = torch.from_numpy(random.integers(*_GRID_SHIFT_CELLS, batch, endpoint=True)).to(
        maps.device, non_blocking=True
    )
    inside = torch.arange(RANGE_CELLS, device=maps.device) - cells[:, None]
    inside = (inside >= 0) & (inside < RANGE_CELLS)
    echoes = shift_range(echoes, cells) * inside[:, None, None]
    return torch.cat([echoes, shift_range(watched, cells)], dim=1), shift_range(density, cells) * inside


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
    power = (first.to(kind) * LEVEL_UNIT).exp_().add_((second.to(kind) * LEVEL_UNIT).expm1_())
    return power.log_().div_(LEVEL_UNIT)


def _gains(maps: Maps, random: np.random.Generator) -> Float[Tensor, "batch plane 1 range"]:
    """Changes of level: one for all, one that tilts along range, and one that parts micro from macro."""
    spread = _GAIN_SPREAD_DB * np.log(10) / 10 / LEVEL_UNIT
    overall, tilt, micro = random.normal(0, spread, (3, len(maps), 1, 1, 1))
    is_micro = np.array([name.startswith("micro") for name in PLANES[:-1]])[:, None, None]
    by_plane, by_range = overall + micro / 2 * is_micro, tilt * np.linspace(-1, 1, RANGE_CELLS)
    return _beside(maps, by_plane.astype(np.float32)) + _beside(maps, by_range.astype(np.float32))


def _beside(maps: Maps, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(maps.device, non_blocking=True)


def _planes(batch: int, **chosen: Bool[np.ndarray, " batch"]) -> Bool[np.ndarray, "batch plane"]:
    """The planes of the named maps, for the samples chosen for each. The last plane is left out."""
    by_map = np.stack([chosen.get(name, np.zeros(batch, bool)) for name in (*MAPS, "traces")], axis=1)
    return by_map.repeat(len(WINDOWS_S), axis=1)[:, :-1].copy()


def _chance(maps: Maps, chosen: Bool[np.ndarray, "batch ..."]) -> Bool[Tensor, "batch plane 1 1"]:
    return _beside(maps, chosen).view(len(maps), -1, 1, 1)
