"""Smooth curves through endless streams of coarse steps."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float64

STEP_S = 0.25
_CUBIC_B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


class Curve:
    """`steps` are STEP_S apart from `start_s`. Ask for times in order: what has passed is forgotten."""

    def __init__(self, steps: Iterator[Float64[np.ndarray, " column"]], start_s: float) -> None:
        self._steps, self._start_s = steps, start_s
        self._kept: list[Float64[np.ndarray, " column"]] = []
        self._first = 0

    def at(self, times_s: Float64[np.ndarray, " time"]) -> Float64[np.ndarray, "time column"]:
        position = np.maximum((times_s - self._start_s) / STEP_S - 1, self._first)
        index = position.astype(int)
        while self._first + len(self._kept) < index.max() + 4:
            self._kept.append(next(self._steps))
        weights = np.vander(position - index, 4, increasing=True) @ _CUBIC_B_SPLINE
        near = np.array(self._kept)[(index - self._first)[:, None] + np.arange(4)]
        del self._kept[: index.min() - self._first]
        self._first = index.min()
        return (weights[:, None] @ near)[:, 0]


def wander(rng: np.random.Generator, memory_s: Float64[np.ndarray, " column"]) -> Curve:
    """Random curves of about unit variance, each with its own correlation time."""

    def steps() -> Iterator[Float64[np.ndarray, " column"]]:
        kept = np.exp(-STEP_S / memory_s)
        fresh = np.sqrt(1 - kept**2)
        value = rng.standard_normal(len(memory_s))
        while True:
            value = kept * value + fresh * rng.standard_normal(len(memory_s))
            yield value

    return Curve(steps(), -STEP_S)
