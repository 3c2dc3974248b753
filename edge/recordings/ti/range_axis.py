"""Finds a mirrored range axis, which is what swapping I and Q does to complex samples."""

from enum import Enum, auto

import numpy as np
from jaxtyping import Complex, Float, Num

from edge.errors import RadarEdgeError

# The filters settle after each ramp, which fills this many bins on both sides of zero.
_LEAKAGE_BINS = 3
# On a shorter axis, the strongest echoes may well lie at the far end.
_ROOM_M = 6.0


class RangeAxis(Enum):
    UPRIGHT = auto()
    UNCLEAR = auto()
    SUSPECT = auto()
    MIRRORED = auto()


def _range_power(chirps: Num[np.ndarray, "... sample"]) -> Float[np.ndarray, " range"]:
    rows = chirps.reshape(-1, chirps.shape[-1])
    rows = rows[:: len(rows) // 256 | 1]
    windowed = (rows - rows.mean(axis=1, keepdims=True)) * np.hanning(rows.shape[1])
    return (np.abs(np.fft.fft(windowed)) ** 2).mean(axis=0)


def judge_range_axis(chirps: Complex[np.ndarray, "... sample"], max_range_m: float) -> RangeAxis:
    """Echoes fade with range and the IF filter cuts the last fifth, so power there means a mirrored axis."""
    power = _range_power(chirps) + 1e-30
    half = len(power) // 2
    near, far = power[_LEAKAGE_BINS:half], power[-_LEAKAGE_BINS:-half:-1]
    if not len(near) or not np.isfinite(power).all():
        return RangeAxis.UNCLEAR
    # Compare each bin with its mirror image. The median shows a room's clutter, and the sum one strong echo.
    floor = power.max() * 1e-6
    typical_db = np.median(10 * np.log10((far + floor) / (near + floor)))
    total_db = 10 * np.log10(far.sum() / near.sum())
    end = slice(len(power) // 5)
    at_the_end = far[end].sum() > max(10 * near[end].sum(), far.sum() / 10)
    if max_range_m >= _ROOM_M and total_db > 3 and (typical_db > 6 or at_the_end):
        return RangeAxis.MIRRORED
    if total_db + typical_db > 3:
        return RangeAxis.SUSPECT
    return RangeAxis.UPRIGHT if total_db + typical_db < -3 else RangeAxis.UNCLEAR


def report_range_axis(axis: RangeAxis, subject: object, tolerated: RangeAxis, remedy: str) -> list[str]:
    """Notes for the user. Anything worse than `tolerated` is refused."""
    if axis in (RangeAxis.UPRIGHT, RangeAxis.UNCLEAR):
        return []
    verdict = "is mirrored" if axis is RangeAxis.MIRRORED else "may be mirrored"
    message = (
        f"The range axis of {subject} {verdict}: most echoes lie at its far end, "
        f"as when I and Q are swapped. {remedy}"
    )
    if axis.value > tolerated.value:
        raise RadarEdgeError(message)
    return [message]
