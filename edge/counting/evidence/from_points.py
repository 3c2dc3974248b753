"""Evidence from point clouds: how many points each cell gave, and how fast and strong they were."""

import numpy as np
from jaxtyping import Float

from edge.counting.evidence.grid import (
    AZIMUTH_CELLS,
    AZIMUTH_STEP,
    GRID_CELLS,
    GRID_SHAPE,
    RANGE_CELLS,
    RANGE_STEP_M,
    RangeGates,
    Snapshot,
    open_ranges,
    snapshot_of,
)
from edge.counting.evidence.history import Recipe
from edge.radar import PointProfile, PointStep
from edge.radar.points import DOPPLER_M_S, INTENSITY, X_M, Z_M

POINT_RECIPE = Recipe(
    name="located-points-1",
    planes=("approaching", "slow", "receding", "still", "speed", "intensity"),
    window_edges=(0, 1, 2, 4, 8, 16, 28, 48),
)

LEVELS_PER_NEPER = 40.0
_SLOW_M_S = 0.25
_STILL_M_S = 0.005
_FASTEST_M_S = 5.0
# Counts are scaled to this span, since a step holds more frames at one time than at another.
_COUNTED_OVER_S = 0.5


class PointEvidence:
    """Turns steps of points into snapshots. It keeps nothing from step to step.

    A point's elevation is too noisy to place it on the floor, so the grid takes its slant range.
    """

    recipe = POINT_RECIPE
    has_angle = True
    resolution = (0.0, 0.0, 0.0, 0.0)

    def __init__(
        self, profile: PointProfile, excluded_ranges_m: RangeGates = (), with_elevation: bool = False
    ) -> None:
        self._profile, self._with_elevation = profile, with_elevation
        self.watched = open_ranges(excluded_ranges_m)
        self._is_watched = np.append(self.watched, 0) > 0

    def snapshot(self, step: PointStep) -> Snapshot:
        range_m = np.linalg.norm(step.points[:, :3], axis=1)
        range_cell = np.fmin(range_m / RANGE_STEP_M + 0.5, RANGE_CELLS).astype(int)
        kept = self._is_watched[range_cell] & (range_m > 0)
        points, range_m = step.points[kept], range_m[kept]
        azimuth = points[:, X_M] / range_m
        column = np.minimum((azimuth + 1) / AZIMUTH_STEP, AZIMUTH_CELLS - 1).astype(int)
        place = column * RANGE_CELLS + range_cell[kept]
        speed_m_s = points[:, DOPPLER_M_S]
        is_still = abs(speed_m_s) < _STILL_M_S
        motion = (speed_m_s > -_SLOW_M_S).astype(int) + (speed_m_s > _SLOW_M_S) + 2 * is_still
        # Still points are ranked apart, or strong walls would make every walker look like a faint ghost.
        rank = np.zeros(len(points))
        for own in (is_still, ~is_still):
            rank[own] = _ranks(points[own, INTENSITY])
        sums = [
            np.bincount(place + motion * GRID_CELLS, minlength=4 * GRID_CELLS),
            np.bincount(place, np.minimum(abs(speed_m_s), _FASTEST_M_S), GRID_CELLS),
            np.bincount(place, rank**2 * 3, GRID_CELLS),
        ]
        planes = np.concatenate(sums, dtype=np.float32)
        planes *= _COUNTED_OVER_S / (max(step.frames, 1) * self._profile.frame_period_s)
        snapshot = snapshot_of(planes, LEVELS_PER_NEPER, least=0.02)
        snapshot = snapshot._replace(places=np.column_stack([range_m, azimuth]))
        if self._with_elevation:
            sums = [np.bincount(place, weight, GRID_CELLS) for weight in (None, points[:, Z_M] / range_m)]
            return snapshot._replace(elevation=np.reshape(sums, (2, *GRID_SHAPE)))
        return snapshot


def _ranks(intensities: Float[np.ndarray, " point"]) -> Float[np.ndarray, " point"]:
    """From 0 to 1, since intensity comes in any unit. Equal values share their mean rank."""
    ordered = np.sort(intensities)
    twice = ordered.searchsorted(intensities, "left") + ordered.searchsorted(intensities, "right")
    return twice / (2 * max(len(ordered), 1))
