"""Finds overlaps among labels and clips without comparing every pair."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Generic, Protocol, TypeVar


class Period(Protocol):
    @property
    def sensor(self) -> str: ...
    @property
    def start_utc_s(self) -> float: ...
    @property
    def end_utc_s(self) -> float: ...


Item = TypeVar("Item", bound=Period)


class PeriodIndex(Generic[Item]):
    """Labels or clips of any sensors, which may overlap."""

    def __init__(self, items: Iterable[Item]) -> None:
        ordered = sorted(items, key=lambda item: (item.sensor, item.start_utc_s))
        self._starts = [(item.sensor, item.start_utc_s) for item in ordered]
        self._latest_ending = list(accumulate(ordered, _ending_later))

    def meeting(self, sensor: str, first_utc_s: float, last_utc_s: float) -> Item | None:
        """One of the sensor's items that starts by `last_utc_s` and ends after `first_utc_s`."""
        if index := bisect_right(self._starts, (sensor, last_utc_s)):
            item = self._latest_ending[index - 1]
            if item.sensor == sensor and item.end_utc_s > first_utc_s:
                return item
        return None


def _ending_later(first: Item, second: Item) -> Item:
    return first if first.sensor == second.sensor and first.end_utc_s > second.end_utc_s else second
