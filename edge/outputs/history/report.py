"""Reports on the history: totals, a series, and use by weekday and hour."""

import math
import time
from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any, Literal

import numpy as np

from edge.errors import RadarEdgeError
from edge.outputs.history.calendar import first_day, hour_start_utc_s
from edge.outputs.history.store import (
    DAY_S,
    ENTERED,
    FIELDS,
    FINE_KEPT_S,
    FINE_S,
    HEAT_CELL_M,
    HOUR_S,
    KNOWN_S,
    LEFT,
    OCCUPIED_S,
    OVER_CAPACITY_S,
    PARTIAL_S,
    PEAK,
    PERSON_S,
    HistoryStore,
    RoomOrZone,
    Use,
)
from edge.rooms.settings import RoomSettings

Interval = Literal["5min", "hour", "day", "week", "month"]

_LONGEST_DAYS = 3700
_WEEK_HOURS = 7 * 24


class Report:
    """The period is widened to whole hours, or to five minutes for that `step`.

    It covers the `listed` rooms, and removed ones that were known in the period; or else only `room`.
    """

    def __init__(
        self,
        store: HistoryStore,
        listed: Mapping[str, RoomSettings],
        zone: tzinfo,
        period_utc_s: tuple[float, float],
        step: Interval | None = None,
        room: str | None = None,
    ) -> None:
        start_utc_s, end_utc_s = period_utc_s
        if not (0 <= start_utc_s < end_utc_s <= min(start_utc_s + _LONGEST_DAYS * DAY_S, 1e11)):
            raise RadarEdgeError("A report must end after it starts, and within ten years. Check both times.")
        self.step = step or _step_for(start_utc_s, end_utc_s)
        if self.step == "5min" and not _has_fine_steps(start_utc_s, end_utc_s):
            raise RadarEdgeError("Steps of five minutes are kept for seven days. Take steps of an hour.")
        self.zone, self._store, self._room = zone, store, room
        self._listed = {name: each for name, each in listed.items() if room in (None, name)}
        fine = self.step == "5min"
        self._slot_s = FINE_S if fine else HOUR_S
        self.start_utc_s = (
            int(start_utc_s // FINE_S * FINE_S) if fine else hour_start_utc_s(start_utc_s, zone)
        )
        slots = math.ceil((end_utc_s - self.start_utc_s) / self._slot_s)
        self.end_utc_s = self.start_utc_s + slots * self._slot_s
        self._slots_utc_s = np.arange(self.start_utc_s, self.end_utc_s, self._slot_s)
        self._local = [datetime.fromtimestamp(utc_s, zone) for utc_s in self._slots_utc_s.tolist()]
        self._past_s = (time.time() - self._slots_utc_s).clip(0, self._slot_s)
        self._firsts = self._first_slots()

    @property
    def starts(self) -> list[str]:
        """When each row of the series starts, in local time with its offset."""
        return [self._local[slot].isoformat() for slot in self._firsts]

    def places(self) -> Iterator[tuple[RoomOrZone, Use]]:
        """Each room's and zone's use, one at a time to save memory. Those with no history come last."""
        unseen = dict.fromkeys(
            RoomOrZone(name, zone) for name, each in self._listed.items() for zone in ("", *each.zones)
        )
        slots = len(self._slots_utc_s)
        for place, use in self._store.use(self._room, self.start_utc_s, self._slot_s, slots):
            if place in unseen or use[KNOWN_S].any():
                unseen.pop(place, None)
                yield place, use
        yield from ((place, np.zeros((len(FIELDS), slots), np.float32)) for place in unseen)

    def total(self, use: Use) -> dict[str, Any]:
        """`peak_at` is the start of the first hour, or five minutes, that reached the peak."""
        total = {name: values[0] for name, values in self._summed(use, np.array([0])).items()}
        return total | {"peak_at": self._local[use[PEAK].argmax()].isoformat() if total["peak"] else None}

    def series(self, use: Use) -> dict[str, list[Any]]:
        return self._summed(use, self._firsts)

    def by_weekday_and_hour(self, use: Use) -> dict[str, list[list[Any]]]:
        """Seven rows from Monday, of 24 local hours. An hour that was never known is None."""
        hours = [moment.weekday() * 24 + moment.hour for moment in self._local]
        known_s, person_s, occupied_s = (
            np.bincount(hours, use[field], _WEEK_HOURS).reshape(7, 24)
            for field in (KNOWN_S, PERSON_S, OCCUPIED_S)
        )
        return {"mean_people": _ratio(person_s, known_s), "occupied_share": _ratio(occupied_s, known_s)}

    def as_json(self) -> dict[str, Any]:
        """A report on one room has its series, weekdays and heat map. One on all has their totals."""
        places = []
        for place, use in self.places():
            entry = {"room": place.room, "zone": place.zone or None, "total": self.total(use)}
            if self._room:
                entry |= {"series": self.series(use), "by_weekday_and_hour": self.by_weekday_and_hour(use)}
            places.append(entry)
        start, end = (datetime.fromtimestamp(each, self.zone) for each in (self.start_utc_s, self.end_utc_s))
        report = {
            "start": start.isoformat(),
            "end": end.isoformat(),
            "step": self.step,
            "places": sorted(places, key=lambda entry: (entry["room"], entry["zone"] or "")),
        }
        if not self._room:
            return report
        cells = self._store.heat(self._room, self.start_utc_s, self.end_utc_s)
        return report | {"starts": self.starts, "heat": {"cell_m": HEAT_CELL_M, "cells": cells}}

    def _first_slots(self) -> np.ndarray:
        if (step := self.step) == "5min" or step == "hour":
            return np.arange(len(self._local))
        days = [first_day(step, moment.date()).toordinal() for moment in self._local]
        return np.flatnonzero(np.diff(days, prepend=0))

    def _summed(self, use: Use, firsts: np.ndarray) -> dict[str, list[Any]]:
        """Over the runs of slots that begin at `firsts`. The future is neither known nor unknown."""
        sums = np.add.reduceat(use[:PEAK], firsts, axis=1, dtype=float)
        known = sums[KNOWN_S] > 0
        seconds = {
            "occupied_s": sums[OCCUPIED_S],
            "empty_s": sums[KNOWN_S] - sums[OCCUPIED_S],
            "unknown_s": np.add.reduceat(self._past_s, firsts) - sums[KNOWN_S],
            "partial_s": sums[PARTIAL_S],
            "over_capacity_s": sums[OVER_CAPACITY_S],
        }
        counts = {
            "peak": np.maximum.reduceat(use[PEAK], firsts),
            "entered": sums[ENTERED],
            "left": sums[LEFT],
        }
        return {
            "mean_people": _ratio(sums[PERSON_S], sums[KNOWN_S]),
            **{name: _where_known(values.astype(int), known) for name, values in counts.items()},
            **{name: values.clip(0).round().astype(int).tolist() for name, values in seconds.items()},
        }


def _ratio(sums: np.ndarray, known_s: np.ndarray) -> list[Any]:
    return _where_known((sums / np.maximum(known_s, 1e-9)).round(3), known_s > 0)


def _where_known(values: np.ndarray, known: np.ndarray) -> list[Any]:
    return np.where(known, values, np.array(None)).tolist()


def _has_fine_steps(start_utc_s: float, end_utc_s: float) -> bool:
    return start_utc_s > max(time.time(), end_utc_s - DAY_S) - FINE_KEPT_S - HOUR_S


def _step_for(start_utc_s: float, end_utc_s: float) -> Interval:
    length_s = end_utc_s - start_utc_s
    if length_s <= DAY_S + HOUR_S and _has_fine_steps(start_utc_s, end_utc_s):
        return "5min"
    return "hour" if length_s <= 8 * DAY_S else "day"
