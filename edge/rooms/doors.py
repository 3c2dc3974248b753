"""Counts who enters and leaves by each door."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from edge.rooms.fusion import Occupant
from edge.rooms.geometry import RoomGeometry

# A wall hides people, so a track begins some steps inside a door, and may end short of it.
_AT_DOOR_M = 1.0
_UNSEEN_WALK_S = 1.5
_WALKING_M_S = 0.3
# A track has crossed once it is this far past the outline, so someone in the doorway crosses once.
_PAST_LINE_M = 0.15


@dataclass(slots=True)
class _Visit:
    last: Occupant
    inside: bool


class DoorCounter:
    """`entered` and `left` are running totals by door."""

    def __init__(self) -> None:
        self.entered: Counter[str] = Counter()
        self.left: Counter[str] = Counter()
        self._visits: dict[int, _Visit] = {}

    def update(self, occupants: Sequence[Occupant], geometry: RoomGeometry, steady: bool) -> list[Occupant]:
        """Returns those who have not gone out by a door.

        Unless the sensors and the plan are `steady`, tracks begin and end without anybody moving.
        """
        before, self._visits = self._visits, {}
        for occupant in occupants:
            distance_m, door = geometry.nearest_door(occupant.place)
            depth_m = geometry.depth_m(occupant.place) if distance_m < _AT_DOOR_M else distance_m
            if (visit := before.pop(occupant.id, None)) is None:
                walked_m = occupant.speed_m_s * _UNSEEN_WALK_S
                came_in = distance_m < _AT_DOOR_M + walked_m and (steady or occupant.speed_m_s > _WALKING_M_S)
                visit = _Visit(occupant, inside=not came_in and depth_m >= 0)
            if visit.inside and depth_m < -_PAST_LINE_M:
                visit.inside = False
                self.left[door] += 1
            elif not visit.inside and depth_m > _PAST_LINE_M:
                visit.inside = True
                self.entered[door] += 1
            visit.last = occupant
            self._visits[occupant.id] = visit
        for visit in before.values():
            distance_m, door = geometry.nearest_door(visit.last.place)
            if steady and visit.inside and distance_m < _AT_DOOR_M:
                self.left[door] += 1
        return [visit.last for visit in self._visits.values() if visit.inside]
