"""Finds a mirrored range axis, which is what swapping I and Q does to complex samples."""

from enum import Enum, auto

import numpy as np
from jaxtyping import Complex, Float, Num

from edge.errors import RadarEdgeError


class RangeAxis(Enum):
    UPRIGHT = auto()
    UNCLEAR = auto()
    SUSPECT = auto()
    MIRRORED = auto()


def range_power(chirps: Num[np.ndarray, "... sample"]) -> Float[np.ndarray, " range"]:
    rows = chirps.reshape(-1, chirps.shape[-1])
    rows = rows[:: len(rows) // 256 | 1]
    windowed = (rows - rows.mean(axis=1, keepdims=True)) * np.hanning(rows.shape[1])
    return (np.abs(np.fft.fft(windowed)) ** 2).mean(axis=0)


def judge_range_axis(chirps: Complex[np.ndarray, "... sample"]) -> RangeAxis:
    """Echoes fade with range, and the IF filter cuts off the last fifth: power there belongs at the start."""
    power = range_power(chirps)
    half, fifth = len(power) // 2, len(power) // 5
    near, far = power[1:half], power[:-half:-1]
    if near.sum() > 2 * far.sum():
        return RangeAxis.UPRIGHT
    if not far.sum() > 2 * near.sum():
        return RangeAxis.UNCLEAR
    at_the_end = far[:fifth].sum() > 10 * near[:fifth].sum() and far[:fifth].sum() > far.sum() / 10
    return RangeAxis.MIRRORED if at_the_end else RangeAxis.SUSPECT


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
