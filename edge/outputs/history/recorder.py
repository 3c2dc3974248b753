"""Adds up the rooms' states over time, and writes the sums to the history."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import tzinfo

from edge.outputs.history.calendar import day_of, hour_start_utc_s, period_utc_s
from edge.outputs.history.store import (
    FIELDS,
    FINE_S,
    HEAT_CELL_M,
    HOUR_S,
    PEAK,
    HeatCell,
    HistoryStore,
    RoomOrZone,
    Slot,
)
from edge.outputs.periodic import every
from edge.rooms.state import RoomState

_SAMPLE_S = 0.25
_FLUSH_S = 2.0
_UPKEEP_S = 600.0
# Nobody knows what happened while the machine stood still for longer.
_LONGEST_GAP_S = 2.0


class Recorder:
    """Sums the rooms' use in memory. One thread may `sample` while another calls `flush`."""

    def __init__(self, store: HistoryStore, zone: tzinfo) -> None:
        self.failing = False
        self._store, self._zone = store, zone
        self._lock = threading.Lock()
        self._use: dict[Slot, list[float]] = {}
        self._heat: dict[HeatCell, float] = defaultdict(float)
        self._crossings: dict[tuple[str, str, str], int] = {}

    def sample(self, rooms: Iterable[RoomState], utc_s: float, elapsed_s: float) -> None:
        """The states stand for the `elapsed_s` around `utc_s`."""
        known_s = elapsed_s if elapsed_s <= _LONGEST_GAP_S else 0.0
        slots = (FINE_S, int(utc_s // FINE_S * FINE_S)), (HOUR_S, hour_start_utc_s(utc_s, self._zone))
        day_utc_s = period_utc_s("day", day_of(utc_s, self._zone), self._zone)
        with self._lock:
            for room in rooms:
                for place, values in self._values(room, known_s):
                    for slot in slots:
                        self._add(Slot(place, *slot), values)
                for person in room.people or ():
                    cell = (math.floor((value_m or 0) / HEAT_CELL_M) for value_m in (person.x_m, person.y_m))
                    self._heat[HeatCell(RoomOrZone(room.name), *day_utc_s, *cell)] += known_s

    def flush(self) -> None:
        """What cannot be written is kept for the next time."""
        with self._lock:
            use, heat = self._use, self._heat
            self._use, self._heat = {}, defaultdict(float)
        try:
            if use:
                self._store.add(use, heat)
            self.failing = False
        except Exception:
            self.failing = True
            with self._lock:
                for slot, values in use.items():
                    self._add(slot, values)
                for cell, person_s in heat.items():
                    self._heat[cell] += person_s
            raise

    def _values(self, room: RoomState, known_s: float) -> Iterator[tuple[RoomOrZone, list[float]]]:
        """Of each place that is known, in the order of `FIELDS`."""
        if (count := room.count) is not None:
            crossings = self._new(room.name, "entered", room.entered), self._new(room.name, "left", room.left)
            shares = 1, count > 0, room.partial, bool(room.over_capacity), count
            yield RoomOrZone(room.name), [*(share * known_s for share in shares), *crossings, count]
        for name, zone in room.zones.items():
            if (count := zone.count) is not None:
                shares = 1, count > 0, False, False, count
                yield RoomOrZone(room.name, name), [*(share * known_s for share in shares), 0, 0, count]

    def _new(self, room: str, direction: str, totals: dict[str, int]) -> int:
        new = 0
        for door, total in totals.items():
            new += max(0, total - self._crossings.get((room, door, direction), 0))
            self._crossings[room, door, direction] = total
        return new

    def _add(self, slot: Slot, values: list[float]) -> None:
        total = self._use.setdefault(slot, [0.0] * len(FIELDS))
        for field in range(PEAK):
            total[field] += values[field]
        total[PEAK] = max(total[PEAK], values[PEAK])


@contextmanager
def recording(
    store: HistoryStore, zone: tzinfo, keep_days: float, rooms: Callable[[], list[RoomState]]
) -> Iterator[Recorder]:
    """Records for as long as the block lasts. A site without rooms gets no database."""
    recorder, sampled_s = Recorder(store, zone), time.monotonic()
    if rooms():
        store.create()  # so that a database that cannot be used stops serve from starting

    def sample() -> None:
        nonlocal sampled_s
        before_s, sampled_s = sampled_s, time.monotonic()
        recorder.sample(rooms(), time.time() - (sampled_s - before_s) / 2, sampled_s - before_s)

    def keep_up() -> None:
        if store.path.exists():
            store.roll_up(time.time())
            store.expire(keep_days, time.time())

    with (
        every(_UPKEEP_S, keep_up, "Rolling up the history", at_once=True),
        every(_FLUSH_S, recorder.flush, "Writing the history", at_end=True),
        every(_SAMPLE_S, sample, "Sampling the rooms"),
    ):
        yield recorder
