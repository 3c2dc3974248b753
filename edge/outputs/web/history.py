"""The last day of counts, in a byte a second for each sensor."""

import threading
import time
from collections.abc import Callable, Iterable

import msgspec
import numpy as np
from jaxtyping import UInt8

from edge.outputs.result import Result

SAMPLE_S = 0.4
POINTS = 300
DAY_S = 86_400
SPANS_S = (300, 3600, DAY_S)

# A second holds its count plus one, so fresh memory reads as unknown.
_UNKNOWN, _LARGEST = 0, 255


class Trace(msgspec.Struct):
    """A point is its step's highest count, or None. `partial` lists the points that hide a shorter gap."""

    name: str
    counts: list[int | None]
    partial: list[int]


class Traces(msgspec.Struct):
    start_utc_s: float
    step_s: int
    recorded_since_utc_s: float
    sensors: list[Trace]


class RecentCounts:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._first = self._latest = int(clock())
        self._rings: dict[str, UInt8[np.ndarray, " second"]] = {}
        self._lock = threading.Lock()

    def record(self, results: Iterable[Result]) -> None:
        """Sensors that are not among `results` are forgotten."""
        second = int(self._clock())
        skipped = np.arange(max(self._latest + 1, second - DAY_S), second) % DAY_S
        rings = {}
        with self._lock:
            for result in results:
                count = result.count.count
                ring = self._rings.get(result.sensor)
                rings[result.sensor] = ring = np.zeros(DAY_S, np.uint8) if ring is None else ring
                ring[skipped] = _UNKNOWN
                ring[second % DAY_S] = _UNKNOWN if count is None else min(count + 1, _LARGEST)
            self._rings, self._latest = rings, second

    def traces(self, span_s: int, sensor: str | None = None) -> Traces:
        step_s = span_s // POINTS
        with self._lock:
            # Steps start at whole multiples, so that a point keeps its value as it scrolls.
            start = (self._latest // step_s + 1) * step_s - span_s
            seconds = np.arange(start, start + span_s).clip(max=self._latest) % DAY_S
            traces = [
                _trace(name, ring.take(seconds).reshape(POINTS, step_s))
                for name, ring in self._rings.items()
                if sensor in (None, name)
            ]
        to_utc_s = time.time() - self._clock()
        return Traces(start + to_utc_s, step_s, self._first + to_utc_s, traces)


def _trace(name: str, steps: UInt8[np.ndarray, "point second"]) -> Trace:
    peaks = steps.max(axis=1)
    partial = np.flatnonzero((steps.min(axis=1) == _UNKNOWN) & (peaks != _UNKNOWN))
    return Trace(name, [peak - 1 if peak else None for peak in peaks.tolist()], partial.tolist())
