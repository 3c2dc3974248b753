"""A made-up past for the demo's rooms, so that its reports have something to show."""

from collections.abc import Mapping
from datetime import datetime, tzinfo

import numpy as np
from jaxtyping import Int

from edge.outputs.history.calendar import hour_start_utc_s
from edge.outputs.history.store import (
    DAY_S,
    FINE_KEPT_S,
    FINE_S,
    HOUR_S,
    PEAK,
    HistoryStore,
    RoomOrZone,
    Slot,
    Use,
)
from edge.rooms.settings import RoomSettings

DAYS = 35
_SLOTS_AN_HOUR = HOUR_S // FINE_S
_SLOTS_A_STAY = 4
_BUSY_HOURS, _BUSY_SPREAD_HOURS = (10.5, 14.5), 1.5


def write_past(
    store: HistoryStore, rooms: Mapping[str, RoomSettings], zone: tzinfo, now_utc_s: float
) -> None:
    """Rooms are busy on weekday mornings and afternoons, and now and then hold one more than they should."""
    rng, end_utc_s = np.random.default_rng(0), hour_start_utc_s(now_utc_s, zone)
    starts_utc_s = range(end_utc_s - DAYS * DAY_S, end_utc_s, FINE_S)
    busy = np.array([_busy_share(datetime.fromtimestamp(at, zone)) for at in starts_utc_s[::_SLOTS_A_STAY]])
    slots: dict[Slot, list[float]] = {}
    for name, room in rooms.items():
        capacity = room.capacity or 0
        people = rng.binomial(capacity + 1, busy).repeat(_SLOTS_A_STAY)
        by_zone = rng.multinomial(people, [1 / len(room.zones)] * len(room.zones)).T
        places = {"": _use(people, capacity)} | dict(zip(room.zones, map(_use, by_zone), strict=True))
        for zone_name, use in places.items():
            place, hours = RoomOrZone(name, zone_name), use.reshape(len(use), -1, _SLOTS_AN_HOUR)
            hourly = np.vstack([hours[:PEAK].sum(axis=2), hours[PEAK:].max(axis=2)])
            for at, values in zip(starts_utc_s[::_SLOTS_AN_HOUR], hourly.T.tolist(), strict=True):
                slots[Slot(place, HOUR_S, at)] = values
            kept = slice(-FINE_KEPT_S // FINE_S, None)
            for at, values in zip(starts_utc_s[kept], use.T[kept].tolist(), strict=True):
                slots[Slot(place, FINE_S, at)] = values
    store.add(slots, {})


def _busy_share(moment: datetime) -> float:
    hours_off = moment.hour + moment.minute / 60 - np.array(_BUSY_HOURS)
    return 0.6 * float(np.exp(-((hours_off / _BUSY_SPREAD_HOURS) ** 2)).sum()) * (moment.weekday() < 5)


def _use(people: Int[np.ndarray, " slot"], capacity: float = np.inf) -> Use:
    """In the order of the store's `FIELDS`."""
    change, always = np.diff(people, prepend=people[0]), np.ones(len(people))
    shares = np.array([always, people > 0, 0 * always, people > capacity, people])
    return np.vstack([shares * FINE_S, change.clip(0), (-change).clip(0), people])
