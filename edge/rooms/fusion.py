"""Joins what several sensors see, so that someone seen by two counts once and keeps one id."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import shapely

from edge.counting import Count
from edge.radar.mount import FieldOfView
from edge.rooms.geometry import Place, RoomGeometry, watched_floor
from edge.rooms.sensor_track import WALKING_M_S, SensorTrack

# Two sensors place one person up to about this far apart. A pair that was joined stays so for longer.
_GATE_M = 1.2
_JOINED_BONUS_M = 0.3
_LONGEST_STEP_S = 1.0

# One person's tracks, at most one from each sensor.
_Group = list[SensorTrack]


@dataclass(slots=True)
class Sighting:
    """One sensor's latest count, in the room's axes, and what it sees when it works."""

    count: Count
    view: FieldOfView

    @property
    def is_located(self) -> bool:
        """A report from another machine may lack the places that its view promises."""
        people = self.count.people
        return self.view.locates and people is not None and all(None not in (p.x_m, p.y_m) for p in people)


class Occupant(NamedTuple):
    """A person in the room. `range_m` is from the nearest sensor that sees them."""

    id: int
    place: Place
    range_m: float
    speed_m_s: float


class Fusion:
    """Anyone whom a sensor sees counts, since the others' view may be blocked.

    The exception is a doubted track on floor where another sensor sees nobody. The room's last person
    is kept even then, unless the other sensor saw them walk away.
    """

    def __init__(self) -> None:
        self._tracks: dict[tuple[str, int], SensorTrack] = {}
        self._new_ids = itertools.count(1)
        self._updated_s = -math.inf

    def update(
        self, sightings: Mapping[str, Sighting], geometry: RoomGeometry, now_s: float
    ) -> list[Occupant]:
        """The sightings are those of working sensors that locate."""
        elapsed_s = min(now_s - self._updated_s, _LONGEST_STEP_S) if now_s > self._updated_s else 0.0
        before, self._tracks, self._updated_s = self._tracks, {}, now_s
        groups: list[_Group] = []
        for sensor, sighting in sightings.items():
            inside = []
            for person in sighting.count.people or ():
                track = before.get((sensor, person.id)) or SensorTrack(sensor, person)
                track.follow(person, geometry, elapsed_s)
                self._tracks[sensor, person.id] = track
                if not track.is_outside:
                    inside.append(track)
            _join(groups, inside)
        self._identify(groups)
        counted = [group for group in groups if not _is_overruled(group, sightings)]
        counted = counted or [group for group in groups if not group[0].is_dismissed]
        for group in groups:
            group[0].is_dismissed = group not in counted
        return sorted(map(_occupant, counted))

    def _identify(self, groups: list[_Group]) -> None:
        """When a person's tracks part, the id goes with one that went out, or else with the likeliest."""
        taken = set()
        for track in self._tracks.values():
            if track.is_outside and track.occupant_id is not None:
                taken.add(track.occupant_id)
                track.occupant_id = None
        for group in sorted(groups, key=_likelihood, reverse=True):
            had = {track.occupant_id for track in group if track.occupant_id is not None}
            number = min(had - taken) if had - taken else next(self._new_ids)
            for track in group:
                track.occupant_id = number
                if len(group) > 1:
                    track.believe()
                elif had & taken:
                    track.doubt()
                    track.is_dismissed = True
            taken.add(number)


def _likelihood(group: _Group) -> tuple[int, bool, float]:
    return len(group), not group[0].doubt_s, group[0].person.speed_m_s


def _join(groups: list[_Group], tracks: list[SensorTrack]) -> None:
    """Add one sensor's tracks, each to the group that it fits or to a new one."""
    joined = set()
    if groups and tracks:
        from scipy.optimize import linear_sum_assignment  # slow to load

        fits = [[_fit(group, track) for track in tracks] for group in groups]
        for row, column in zip(*linear_sum_assignment(fits, maximize=True), strict=True):
            if fits[row][column]:
                groups[row].append(tracks[column])
                joined.add(column)
    groups += [[track] for column, track in enumerate(tracks) if column not in joined]


def _fit(group: _Group, track: SensorTrack) -> float:
    """Zero beyond the gate. Doubted tracks fit less well, so that they take nobody's partner."""
    was_joined = track.occupant_id is not None and any(track.occupant_id == t.occupant_id for t in group)
    spare_m = max(0.0, _GATE_M + _JOINED_BONUS_M * was_joined - abs(_place(group) - track.place))
    return spare_m / 2 if track.doubt_s or all(other.doubt_s for other in group) else spare_m


def _place(group: _Group) -> Place:
    """A track weighs more when it is near its sensor, and when it moves, as a held one is out of date."""
    weights = [
        (min(track.person.speed_m_s, WALKING_M_S) + 0.01) / (1 + track.person.range_m**2) for track in group
    ]
    return sum(track.place * weight for track, weight in zip(group, weights, strict=True)) / sum(weights)


def _is_overruled(group: _Group, sightings: Mapping[str, Sighting]) -> bool:
    track, *others = group
    if others or not track.doubt_s:
        return False
    return any(
        shapely.contains_xy(watched_floor(sighting.view), track.place.real, track.place.imag)
        for sensor, sighting in sightings.items()
        if sensor != track.sensor
    )


def _occupant(group: _Group) -> Occupant:
    nearest = min(group, key=lambda track: track.person.range_m)
    assert nearest.occupant_id is not None
    return Occupant(nearest.occupant_id, _place(group), nearest.person.range_m, nearest.person.speed_m_s)
