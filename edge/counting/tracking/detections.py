"""The peaks of the detector's map, each with the share of a person that lies around it."""

import cmath
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from edge.counting.evidence.grid import AZIMUTH_AXIS, GRID_CELLS, GRID_SHAPE, RANGE_AXIS_M, GridMap

_FAINTEST_CELL = 5e-4
_FAINTEST_PEAK = 0.004
_FAINTEST_SCORE = 0.08
_SAME_PEAK_M = 0.4
_REACH_M = 0.8
_MOST_PEAKS = 64
# Azimuth times range is a distance. The range is capped, since angle errors do not shrink with it.
_MIN_AZIMUTH_SCALE_M, _MAX_AZIMUTH_SCALE_M = 1.0, 4.0

# Each cell's range and azimuth, and the cells of the 3 by 3 square around it.
_PLACES = np.stack(np.meshgrid(RANGE_AXIS_M, AZIMUTH_AXIS), axis=-1).reshape(GRID_CELLS, 2)
_NEIGHBOURS = sliding_window_view(
    np.pad(np.arange(GRID_CELLS).reshape(GRID_SHAPE), 1, "edge"), (3, 3)
).reshape(GRID_CELLS, 9)


class Detection(NamedTuple):
    """`azimuth` is a sine. `score` is roughly the chance that someone is there."""

    range_m: float
    azimuth: float
    score: float


def separation_m(some: np.ndarray, others: np.ndarray) -> Float[np.ndarray, "some other"]:
    """Between places whose first columns are range and azimuth, as far as the sensor tells them apart."""
    range_m, azimuth = some[:, :1], some[:, 1:2]
    scale_m = np.minimum(np.maximum((range_m + others[:, 0]) / 2, _MIN_AZIMUTH_SCALE_M), _MAX_AZIMUTH_SCALE_M)
    return np.sqrt((range_m - others[:, 0]) ** 2 + ((azimuth - others[:, 1]) * scale_m) ** 2)


def detect(people_map: GridMap) -> list[Detection]:
    """A peak that holds more than one person's share gives a detection for each."""
    values = people_map.ravel()
    bright = np.flatnonzero(values > _FAINTEST_PEAK)
    tops = bright[values[bright] >= values[_NEIGHBOURS[bright]].max(axis=1)]
    if not tops.size:
        return []
    peaks = _PLACES[tops[np.argsort(-values[tops], kind="stable")[:_MOST_PEAKS]]]
    # A peak is dropped if the first one near it is a higher one.
    peaks = peaks[(separation_m(peaks, peaks) < _SAME_PEAK_M).argmax(axis=1) == np.arange(len(peaks))]
    cells = np.flatnonzero(values > _FAINTEST_CELL)
    places = _PLACES[cells]
    distance_m = separation_m(peaks, places)
    nearest = np.arange(len(peaks))[:, None] == distance_m.argmin(axis=0)
    shares = values[cells] * (nearest & (distance_m < _REACH_M))
    totals = shares.sum(axis=1, dtype=float)
    centres = shares @ places / totals[:, None]
    found = []
    for own, total, centre in zip(shares, totals.tolist(), centres, strict=True):
        if total >= 1 + 2 * _FAINTEST_SCORE:
            found += _split(places - centre, own, total, centre)
        elif total >= _FAINTEST_SCORE:
            found.append(Detection._make([*centre.tolist(), min(total, 1.0)]))
    return sorted(found, key=lambda detection: -detection.score)


def _split(
    offsets: Float[np.ndarray, "cell 2"],
    shares: Float[np.ndarray, " cell"],
    total: float,
    centre: Float[np.ndarray, " 2"],
) -> list[Detection]:
    """People who share a peak are placed along the axis in which it is drawn out."""
    range_m, azimuth = centre.tolist()
    scale_m = min(max(range_m, _MIN_AZIMUTH_SCALE_M), _MAX_AZIMUTH_SCALE_M)
    (along, both), (_, across) = ((offsets.T * shares) @ offsets / total).tolist()
    # The square root of this is the long axis of the covariance, less its short one.
    half_length_m = cmath.sqrt(complex(along - across * scale_m**2, 2 * both * scale_m))
    scores = [min(total - before, 1.0) for before in range(int(total - _FAINTEST_SCORE) + 1)]
    steps = [2 * index / (len(scores) - 1) for index in range(len(scores))]
    middle = sum(step * score for step, score in zip(steps, scores, strict=True)) / sum(scores)
    shifts_m = [(step - middle) * half_length_m for step in steps]
    return [
        Detection(range_m + shift_m.real, azimuth + shift_m.imag / scale_m, score)
        for shift_m, score in zip(shifts_m, scores, strict=True)
    ]
