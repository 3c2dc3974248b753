"""One room: from its sensors' counts to its own, its zones' and its doors'."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import shapely
from msgspec.structs import replace

from edge.counting import Person
from edge.radar.mount import FieldOfView
from edge.rooms.doors import DoorCounter
from edge.rooms.fusion import Fusion, Occupant, Sighting
from edge.rooms.geometry import RoomGeometry
from edge.rooms.settings import RoomSettings
from edge.rooms.state import RoomState, ZoneState

# A zone is known if working sensors see this share of it, and failed ones would add little to that.
_WATCHED_SHARE = 0.5
_KEPT_SHARE = 0.9
_WHOLE_ROOM = ""


class _Coverage(NamedTuple):
    """`counting` are the sensors that give a count and see some of the room."""

    counting: list[str]
    sees_enough: bool
    known_zones: set[str]


class Room:
    """Call `update` whenever one of its sensors has news. Times are on any one clock."""

    def __init__(self, name: str, settings: RoomSettings) -> None:
        self.name = name
        self._fusion, self._doors = Fusion(), DoorCounter()
        self._occupied_s: dict[str, float] = {}
        self.configure(settings)
        self.state = self.update({}, -math.inf)

    def configure(self, settings: RoomSettings) -> None:
        """Doors that keep their names keep their totals."""
        self.settings, self.geometry = settings, RoomGeometry(settings)
        self._sensors: object = None

    def update(self, sightings: Mapping[str, Sighting], now_s: float) -> RoomState:
        sensors = [
            (name, each.view, each.count.count is None, each.is_located) for name, each in sightings.items()
        ]
        if sensors != self._sensors:
            self._sensors, self._changed_s, self._coverage = sensors, now_s, self._survey(sightings)
        counting = {name: sightings[name] for name in self._coverage.counting}
        located = {name: each for name, each in counting.items() if each.is_located}
        occupants = self._occupants(located, now_s)
        # Without places there is no telling whom two sensors share, so the largest count stands.
        unlocated = [each.count.count or 0 for name, each in counting.items() if name not in located]
        count = max([len(occupants), *unlocated])
        partial = len(counting) < len(sightings)
        capacity = self.settings.capacity
        zone_counts = self.geometry.zone_counts([occupant.place for occupant in occupants])
        state = RoomState(
            name=self.name,
            count=count,
            occupied=self._is_occupied(_WHOLE_ROOM, count, now_s),
            partial=partial,
            at_least=any(each.count.at_least for each in counting.values())
            or bool(count and unlocated and len(counting) > 1),
            capacity=capacity,
            over_capacity=None if capacity is None else count > capacity,
            people=tuple(map(_person, occupants)) if located and count == len(occupants) else None,
            zones={
                name: ZoneState(people, self._is_occupied(name, people, now_s))
                if name in self._coverage.known_zones
                else ZoneState()
                for name, people in zone_counts.items()
            },
            entered={door: self._doors.entered[door] for door in self.settings.doors},
            left={door: self._doors.left[door] for door in self.settings.doors},
        )
        if not counting:
            reasons = (each.count.reason or "out_of_view" for each in sightings.values())
            state = state.unknown(next(reasons, "no_sensor"))
        elif not count and not self._coverage.sees_enough:
            # Someone may be where only the failed sensor looks. The zones that are watched stay known.
            state = replace(state.unknown("partial"), partial=True, zones=state.zones)
        self.state = state
        return state

    def _occupants(self, located: Mapping[str, Sighting], now_s: float) -> list[Occupant]:
        geometry = self.geometry
        found = self._fusion.update(located, geometry, now_s)
        inside = [occupant for occupant in found if geometry.counts(occupant.place)]
        if located:
            self._doors.update(inside, geometry, now_s, self._changed_s)
        return [occupant._replace(place=geometry.moved_inside(occupant.place)) for occupant in inside]

    def _is_occupied(self, zone: str, count: int, now_s: float) -> bool:
        if count:
            self._occupied_s[zone] = now_s
        return count > 0 or now_s - self._occupied_s.get(zone, -math.inf) < self.settings.hold_s

    def _survey(self, sightings: Mapping[str, Sighting]) -> _Coverage:
        geometry = self.geometry
        failed = [each.view for each in sightings.values() if each.count.count is None]
        working = {
            name: each.view
            for name, each in sightings.items()
            if each.count.count is not None and geometry.watched_m2(geometry.outline, [each.view])
        }
        locating = [view for name, view in working.items() if sightings[name].is_located]

        def is_watched(area: shapely.Geometry, views: list[FieldOfView], share: float) -> bool:
            watched_m2, whole_m2 = geometry.watched_m2(area, views), area.intersection(geometry.floor).area
            possible_m2 = geometry.watched_m2(area, views + failed)
            return watched_m2 > 0 and watched_m2 >= max(share * whole_m2, _KEPT_SHARE * possible_m2)

        zones = {name for name, zone in geometry.zones.items() if is_watched(zone, locating, _WATCHED_SHARE)}
        return _Coverage(list(working), is_watched(geometry.outline, list(working.values()), 0), zones)


def _person(occupant: Occupant) -> Person:
    x_m, y_m = round(occupant.place.real, 3), round(occupant.place.imag, 3)
    return Person(occupant.id, x_m, y_m, occupant.range_m, occupant.speed_m_s)
