"""How unlike the training scenes a patch is, by a Gaussian mixture over statistics of its texture.

The network's draws agree on any bright, compact object, so they cannot tell this by themselves.
"""

import numpy as np
from jaxtyping import Float

from edge.sar.details import Familiarity, Gaussian
from edge.sar.model_input import Amplitude, level_of
from edge.sar.scene import Scene

Statistics = Float[np.ndarray, "patch statistic"]
Centres = Float[np.ndarray, "patch 2"]

PATCH_PX = 192
_CELL_PX = 16
_MIN_CELLS = 9
_BLOCKS_PX = 2, 4, 8
_QUANTILES = 0.002, 0.1, 0.5, 0.9, 0.995
_LAGS_PX = 1, 2, 4, 8
STATISTICS = len(_BLOCKS_PX) * (len(_QUANTILES) - 1) + len(_LAGS_PX)
_FLOOR = 0.02
_MOST_PATCHES_A_SIDE = 12


def patch_centres(scene: Scene) -> Centres:
    """The x and y of patches spread evenly over the scene."""
    counts = (min(max(1, side // PATCH_PX), _MOST_PATCHES_A_SIDE) for side in (scene.width, scene.height))
    shares = np.stack(np.meshgrid(*((np.arange(count) + 0.5) / count for count in counts)), -1)
    return shares.reshape(-1, 2) * [scene.width, scene.height]


def statistics_at(scene: Scene, centres: Centres) -> Statistics:
    """NaN for a patch with too little data. A patch at an edge is moved into the scene."""
    size = np.minimum([scene.width, scene.height], PATCH_PX) // _CELL_PX * _CELL_PX
    corners = (centres - size / 2).clip(0, [scene.width, scene.height] - size).astype(int)
    statistics = np.full((len(centres), STATISTICS), np.nan)
    # From the top down, so that a TIFF's strips stay in the cache.
    for index in np.argsort(corners[:, 1]) if size.prod() else ():
        (left, top), (right, bottom) = corners[index].tolist(), (corners[index] + size).tolist()
        statistics[index] = _statistics(scene.read(slice(top, bottom), slice(left, right)))
    return statistics


def _statistics(patch: Amplitude) -> np.ndarray | float:
    """The dark and bright tails at several scales, which show shadows and targets, and the grain."""
    grid = patch.reshape(-1, _CELL_PX, patch.shape[1] // _CELL_PX, _CELL_PX).swapaxes(1, 2)
    cells = grid.reshape(-1, _CELL_PX, _CELL_PX)
    # Speckle has a few zeros. A blank area takes a cell's corner.
    corners = (cells[:, :3, :3], cells[:, :3, -3:], cells[:, -3:, :3], cells[:, -3:, -3:])
    cells = cells[np.all([corner.any((1, 2)) for corner in corners], 0)]
    if len(cells) < _MIN_CELLS:
        return np.nan
    means = cells = cells / np.float32(level_of(cells))
    gaps = []
    for _ in _BLOCKS_PX:
        means = (means[:, ::2, ::2] + means[:, 1::2, ::2] + means[:, ::2, 1::2] + means[:, 1::2, 1::2]) / 4
        ranked = np.sort(means, None)
        gaps += np.diff(np.log(ranked[np.multiply(_QUANTILES, ranked.size).astype(int)] + _FLOOR)).tolist()
    logs = np.log(cells + 10 * _FLOOR)
    for lag in _LAGS_PX:
        down, across = logs[:, lag:] - logs[:, :-lag], logs[..., lag:] - logs[..., :-lag]
        gaps.append((np.abs(down).mean() + np.abs(across).mean()) / 2)
    return np.log(np.add(gaps, _FLOOR))


def distances(statistics: Statistics, gaussians: tuple[Gaussian, ...]) -> Float[np.ndarray, " patch"]:
    """The Mahalanobis distance to the nearest Gaussian."""
    each = [
        np.linalg.norm((statistics - one.mean) @ np.reshape(one.whitening, (STATISTICS, -1)), axis=1)
        for one in gaussians
    ]
    return np.min(each, 0)


def novelty_at(scene: Scene, centres: Centres, familiarity: Familiarity) -> Float[np.ndarray, " patch"]:
    """Above 1 for an unfamiliar patch, and NaN for one with too little data to tell."""
    return distances(statistics_at(scene, centres), familiarity.gaussians) / familiarity.max_distance
