"""Ghosts for a simulated person at a desk, beyond the paths that the simulator traces.

A real one fills more angles and ranges, and lights up desk and room far more richly. A network that has not
seen this counts a crowd.
"""

from collections.abc import Iterator

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from edge.counting.classifier.history import HISTORY_STEPS, PLANES
from edge.counting.evidence.grid import RANGE_AXIS_M, RANGE_CELLS
from trainer.counting.augment.transforms import LEVEL_PER_DB, Maps, augment_grid
from trainer.counting.data.batches import Batch, Buckets
from trainer.counting.data.pool import Pool
from trainer.precision import fast_dtype

_SPREAD_SHARE, _GHOST_SHARE = 0.3, 0.5
_SPREAD_CELLS = 4
# How steeply an echo falls from cell to cell at the sensor, and how much more with each metre.
_FALL_DB, _FALL_DB_PER_M = (0.5, 5.0), 4.0
# For each ghost: how many cells it lies behind the person, and how many dB below.
_GHOSTS = (((0, 3), (2, 14)), ((4, 18), (12, 26)), ((14, 30), (10, 26)))
_WITH_ANGLES = [index for index, name in enumerate(PLANES) if "azimuth" in name or "elevation" in name]


def ghost_batches(desks: Pool, crowds: Pool, size: int, random: np.random.Generator) -> Iterator[Batch]:
    """Endless batches of `desks`, with ghosts made of `crowds`.

    A donor has its host's profile and is as long past start-up, or it would be told from real echoes.
    """
    ages = HISTORY_STEPS + 1
    profile_ids = np.array([crowds.profiles.get(profile, len(crowds.profiles)) for profile in desks.profiles])
    host_keys = profile_ids[desks.profile_ids] * ages + desks.ages.clip(max=HISTORY_STEPS)
    several = np.flatnonzero(crowds.counts > 1)
    keys = (crowds.profile_ids * ages + crowds.ages.clip(max=HISTORY_STEPS))[several]
    donors, dtype = Buckets(several, keys, (len(crowds.profiles) + 1) * ages), fast_dtype(desks.device)
    while True:
        steps = random.integers(len(desks), size=size)
        steps = steps[np.argsort(-donors.sizes[host_keys[steps]])]
        inputs = desks.inputs(steps, dtype=dtype)
        if hosts := np.count_nonzero(donors.sizes[host_keys[steps]]):
            donated = crowds.inputs(donors.draw(host_keys[steps[:hosts]], random), dtype=dtype)
            add_ghosts(inputs[:hosts], donated, random)
        inputs, density = augment_grid(inputs, desks.density(steps), random)
        yield Batch(inputs, desks.beside(desks.counts[steps]), density)


def add_ghosts(maps: Maps, crowds: Maps, random: np.random.Generator) -> None:
    """Lays faint copies of a crowd behind each sample's person, in place: real ghosts are as speckled."""
    cells, trace = np.arange(RANGE_CELLS), PLANES.index("micro_trace")
    for sample, crowd in zip(maps, crowds, strict=True):
        echoes, donor = sample[:-1], crowd[:-1]
        peak, donor_peak = (int(each[trace, 0].argmax()) for each in (echoes, donor))
        gap = echoes.amax((1, 2), keepdim=True) - donor.amax((1, 2), keepdim=True)
        for behind_cells, below_db in _GHOSTS:
            source = cells - (peak + random.integers(*behind_cells) - donor_peak)
            behind = (source >= 0) & (source < RANGE_CELLS) & (cells >= peak - 1)
            if random.random() < _GHOST_SHARE:
                ghost = donor + (gap - random.uniform(*below_db) * LEVEL_PER_DB).clamp(max=0)
                echoes[..., behind] = echoes[..., behind].maximum(ghost[..., source[behind]])
        if random.random() < _SPREAD_SHARE:
            _spread(echoes, random)


def _spread(echoes: Float[Tensor, "plane row range"], random: np.random.Generator) -> None:
    """Sideways in angle, and backwards in range."""
    falls_db = random.uniform(*_FALL_DB, (2, 1)) + _FALL_DB_PER_M * RANGE_AXIS_M
    by_angle, by_range = torch.from_numpy(falls_db * LEVEL_PER_DB).to(echoes)
    angles = echoes[_WITH_ANGLES[0] : _WITH_ANGLES[-1] + 1]
    for _ in range(_SPREAD_CELLS):
        angles.copy_(angles.maximum(angles.roll(1, dims=1).maximum(angles.roll(-1, dims=1)) - by_angle))
        echoes[..., 1:] = echoes[..., 1:].maximum((echoes - by_range)[..., :-1])
