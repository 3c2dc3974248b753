"""Counts who enters and leaves by each door."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

from edge.rooms.fusion import Occupant
from edge.rooms.geometry import Place, RoomGeometry

# A wall hides people, so a track begins some steps inside a door, and may end short of it.
_AT_DOOR_M = 1.0
_UNSEEN_WALK_S = 1.0
_WALKING_M_S = 0.3
# A track has crossed once it is this far past the outline, so someone in the doorway crosses once.
_PAST_LINE_M = 0.15
_DOORWAY_M = 0.5
# A fan or a curtain never moves this far.
_MOVED_M = 0.8
# Someone who was there all along may take this long to be found by a sensor that has just started.
_SETTLING_S = 6.0
_MISSING_S = 60.0


@dataclass(slots=True)
class _Visit:
    """`booked` says that the totals have this person as inside, or that they were there before counting."""

    first_place: Place
    last: Occupant
    booked: bool = False
    outside: bool = False


class DoorCounter:
    """`entered` and `left` are running totals by door. Each entry gets one exit, so they do not drift apart.

    Someone who is first seen walking far from any door came in unseen, unless another person is missing.
    Someone who stays missing went out unseen. Both are booked at the nearest door.
    """

    def __init__(self) -> None:
        self.entered: Counter[str] = Counter()
        self.left: Counter[str] = Counter()
        self._visits: dict[int, _Visit] = {}
        self._missing: deque[tuple[float, str]] = deque()

    def update(
        self, occupants: Sequence[Occupant], geometry: RoomGeometry, now_s: float, changed_s: float
    ) -> list[Occupant]:
        """Returns those who have not gone out by a door.

        At `changed_s` the plan or the working sensors last changed, which begins and ends tracks by itself.
        """
        before, self._visits = self._visits, {}
        for occupant in occupants:
            visit = before.pop(occupant.id, None)
            visit = visit or self._begin(occupant, geometry, settling=now_s - changed_s < _SETTLING_S)
            visit.last, self._visits[occupant.id] = occupant, visit
            self._follow(visit, geometry)
        for visit in before.values():
            if visit.booked and now_s > changed_s:
                self._end(visit.last, geometry, now_s)
        while self._missing and now_s - self._missing[0][0] > _MISSING_S:
            self.left[self._missing.popleft()[1]] += 1
        return [visit.last for visit in self._visits.values() if not visit.outside]

    def _begin(self, occupant: Occupant, geometry: RoomGeometry, settling: bool) -> _Visit:
        visit = _Visit(occupant.place, occupant)
        distance_m, door = geometry.nearest_door(occupant.place)
        if distance_m < _DOORWAY_M and geometry.depth_m(occupant.place) < 0:
            visit.outside = True
        elif distance_m < _reach_m(occupant) and (occupant.speed_m_s > _WALKING_M_S or not settling):
            self._book(visit, door)
        elif self._missing or settling:
            visit.booked = True
            if self._missing:
                self._missing.pop()
        return visit

    def _follow(self, visit: _Visit, geometry: RoomGeometry) -> None:
        place = visit.last.place
        distance_m, door = geometry.nearest_door(place)
        depth_m = geometry.depth_m(place) if distance_m < _DOORWAY_M or visit.outside else distance_m
        if visit.outside:
            if depth_m > _PAST_LINE_M:
                self._book(visit, door)
        elif depth_m < -_PAST_LINE_M:
            self.left[door] += visit.booked
            visit.booked, visit.outside = False, True
        elif not visit.booked and abs(place - visit.first_place) > _MOVED_M:
            self._book(visit, geometry.nearest_door(visit.first_place)[1])

    def _book(self, visit: _Visit, door: str) -> None:
        visit.booked, visit.outside = True, False
        self.entered[door] += 1

    def _end(self, occupant: Occupant, geometry: RoomGeometry, now_s: float) -> None:
        distance_m, door = geometry.nearest_door(occupant.place)
        if distance_m < _reach_m(occupant):
            self.left[door] += 1
        else:
            self._missing.append((now_s, door))


def _reach_m(occupant: Occupant) -> float:
    """How far from a door a track may begin or end, and still be taken to pass through it."""
    return _AT_DOOR_M + occupant.speed_m_s * _UNSEEN_WALK_S
