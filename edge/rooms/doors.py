"""Counts who enters and leaves by each door, from who appears in the room and who vanishes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edge.rooms.fusion import Occupant
from edge.rooms.geometry import Place, RoomGeometry
from edge.rooms.sensor_track import WALKING_M_S

# A track begins some steps inside a door, and may end short of it: this far, plus a second's walk.
_AT_DOOR_M = 1.0
_UNSEEN_WALK_S = 1.0
# A fan or a curtain never moves this far.
_MOVED_M = 0.8
# Someone who was there all along may take this long to be found by a sensor that has just started.
_SETTLING_S = 6.0
# How long someone who vanished at a door, or elsewhere, may take to be found again.
_MISSING_AT_DOOR_S, _MISSING_S = 1.0, 60.0
# Whoever appears at a door is new, unless someone vanished this recently.
_JUST_LOST_S = 4.0


@dataclass(slots=True)
class _Visit:
    """`booked` says that the totals have this person as inside, or that they were there before counting."""

    first_place: Place
    last: Occupant
    booked: bool = False


class _Missing(NamedTuple):
    since_s: float
    until_s: float
    door: str


class DoorCounter:
    """`entered` and `left` are running totals by door. Each entry gets one exit, so they do not drift apart.

    Someone who is first seen walking far from any door came in unseen, unless another person is missing.
    Someone who stays missing went out. Both are booked at the nearest door, as are those who came or went
    while no sensor worked.
    """

    def __init__(self) -> None:
        self.entered: Counter[str] = Counter()
        self.left: Counter[str] = Counter()
        self._visits: dict[int, _Visit] = {}
        self._missing: list[_Missing] = []
        self._started_s = math.inf

    def update(
        self, occupants: Sequence[Occupant], geometry: RoomGeometry, now_s: float, changed_s: float
    ) -> None:
        """At `changed_s` the plan or the working sensors last changed, which begins and ends tracks."""
        self._started_s = min(self._started_s, now_s)
        settling = now_s - changed_s < _SETTLING_S
        for number in self._visits.keys() - {occupant.id for occupant in occupants}:
            visit = self._visits.pop(number)
            if visit.booked:
                went_out = now_s > changed_s and _is_near_door(visit.last, geometry)
                until_s = now_s + (_MISSING_AT_DOOR_S if went_out else _MISSING_S)
                self._missing.append(_Missing(now_s, until_s, geometry.nearest_door(visit.last.place)[1]))
        for occupant in occupants:
            if (known := self._visits.get(occupant.id)) is None:
                was_inside = self._was_inside(occupant, geometry, now_s, settling)
                known = self._visits[occupant.id] = _Visit(occupant.place, occupant, was_inside)
            known.last = occupant
            if not known.booked and _has_come_in(known, geometry):
                known.booked = True
                self.entered[geometry.nearest_door(known.first_place)[1]] += 1
        self.left.update(missing.door for missing in self._missing if missing.until_s <= now_s)
        self._missing = [missing for missing in self._missing if missing.until_s > now_s]

    def _was_inside(self, new: Occupant, geometry: RoomGeometry, now_s: float, settling: bool) -> bool:
        """Whether this is someone who was missing, and now is not, or who was there before counting."""
        walks_in = _is_near_door(new, geometry) and (new.speed_m_s > WALKING_M_S or not settling)
        if self._missing and (not walks_in or now_s - self._missing[-1].since_s < _JUST_LOST_S):
            self._missing.pop()
            return True
        return not walks_in and now_s - self._started_s < _SETTLING_S


def _has_come_in(visit: _Visit, geometry: RoomGeometry) -> bool:
    occupant = visit.last
    has_moved = occupant.speed_m_s > WALKING_M_S or abs(occupant.place - visit.first_place) > _MOVED_M
    return has_moved or _is_near_door(occupant, geometry)


def _is_near_door(occupant: Occupant, geometry: RoomGeometry) -> bool:
    return geometry.nearest_door(occupant.place)[0] < _AT_DOOR_M + occupant.speed_m_s * _UNSEEN_WALK_S
