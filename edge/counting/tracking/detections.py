"""The peaks of the detector's map, each with the share of a person that lies around it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from edge.counting.evidence.grid import AZIMUTH_AXIS, RANGE_AXIS_M, RANGE_CELLS, GridMap

_FAINTEST_CELL = 5e-4
_FAINTEST_PEAK = 0.004
_FAINTEST_SCORE = 0.08
_SAME_PEAK_M = 0.4
_REACH_M = 0.8
_MOST_PEAKS = 64
# Azimuth times range is a distance. The range is capped, since angle errors do not shrink with it.
_MIN_AZIMUTH_SCALE_M, _MAX_AZIMUTH_SCALE_M = 1.0, 4.0


class Detection(NamedTuple):
    """`azimuth` is a sine. `score` is roughly the chance that someone is there."""

    range_m: float
    azimuth: float
    score: float


def separation_m(some: np.ndarray, others: np.ndarray) -> Float[np.ndarray, "some other"]:
    """Between places whose first columns are range and azimuth, as far as the sensor tells them apart."""
    range_m, azimuth = some[:, :1], some[:, 1:2]
    azimuth_scale_m = ((range_m + others[:, 0]) / 2).clip(_MIN_AZIMUTH_SCALE_M, _MAX_AZIMUTH_SCALE_M)
    return np.hypot(range_m - others[:, 0], (azimuth - others[:, 1]) * azimuth_scale_m)


def detect(people_map: GridMap) -> list[Detection]:
    """A peak that holds more than one person's share gives a detection for each."""
    values = people_map.ravel()
    cells = np.flatnonzero(values > _FAINTEST_CELL)
    shares = values[cells].astype(float)
    places = np.column_stack([RANGE_AXIS_M[cells % RANGE_CELLS], AZIMUTH_AXIS[cells // RANGE_CELLS]])
    tops = np.flatnonzero(
        (shares >= _neighbourhood_max(people_map).ravel()[cells]) & (shares > _FAINTEST_PEAK)
    )
    if not tops.size:
        return []
    peaks = places[tops[np.argsort(-shares[tops], kind="stable")[:_MOST_PEAKS]]]
    peaks = peaks[~np.tril(separation_m(peaks, peaks) < _SAME_PEAK_M, -1).any(axis=1)]
    distance_m = separation_m(places, peaks)
    owner = np.where(distance_m.min(axis=1) < _REACH_M, distance_m.argmin(axis=1), -1)
    found = [
        each for peak in range(len(peaks)) for each in _split(places[owner == peak], shares[owner == peak])
    ]
    return sorted(found, key=lambda detection: -detection.score)


def _neighbourhood_max(people_map: GridMap) -> GridMap:
    from scipy.ndimage import maximum_filter  # slow to load

    return maximum_filter(people_map, 3)


def _split(places: Float[np.ndarray, "cell 2"], shares: Float[np.ndarray, " cell"]) -> list[Detection]:
    total = float(shares.sum())
    if total < _FAINTEST_SCORE:
        return []
    centre = shares @ places / total
    if total < 1 + 2 * _FAINTEST_SCORE:
        return [Detection._make([*centre.tolist(), min(total, 1.0)])]
    # People who share a peak are placed along the axis in which it is drawn out.
    scale = np.array([1, np.clip(centre[0], _MIN_AZIMUTH_SCALE_M, _MAX_AZIMUTH_SCALE_M)])
    offsets_m = (places - centre) * scale
    variances, axes = np.linalg.eigh((offsets_m.T * shares) @ offsets_m / total)
    half_length = axes[:, 1] * np.sqrt(variances[1] - variances[0]) / scale
    scores = np.minimum(total - np.arange(int(total - _FAINTEST_SCORE) + 1), 1)
    along = np.linspace(-1, 1, len(scores))
    along -= along @ scores / scores.sum()
    return [
        Detection._make([*(centre + step * half_length).tolist(), float(score)])
        for step, score in zip(along, scores, strict=True)
    ]
