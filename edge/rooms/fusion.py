"""Joins what several sensors see, so that someone seen by two counts once and keeps one id."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from edge.counting import Count, Person
from edge.radar.mount import FieldOfView
from edge.rooms.geometry import Place, watched_floor

# Two sensors place one person up to about this far apart. A pair that was joined stays so for longer.
_GATE_M = 1.5
_JOINED_BONUS_M = 0.5
_SURE_CONFIDENCE = 0.85
_CONFIDENCE_MEMORY_S = 10.0
_WALKED_M = 1.5

TrackKey = tuple[str, int]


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


@dataclass
class _Cluster:
    """One person's tracks, at most one from each sensor."""

    tracks: dict[TrackKey, Person]

    @property
    def place(self) -> Place:
        """A sensor's error grows with range, so the nearer one weighs more."""
        weighted = [(_place_of(person), 1 / (1 + person.range_m**2)) for person in self.tracks.values()]
        return sum(place * weight for place, weight in weighted) / sum(weight for _, weight in weighted)


class Fusion:
    def __init__(self) -> None:
        self._ids: dict[TrackKey, int] = {}
        self._new_ids = itertools.count(1)
        self._first_places: dict[int, Place] = {}
        self._confidences: dict[str, float] = {}
        self._updated_s = -np.inf

    def update(self, sightings: Mapping[str, Sighting], now_s: float) -> list[Occupant]:
        """The sightings are those of working sensors that locate."""
        self._note_confidences(sightings, now_s)
        clusters: list[_Cluster] = []
        for sensor, sighting in sightings.items():
            self._join(clusters, {(sensor, person.id): person for person in sighting.count.people or ()})
        occupants = []
        ids: dict[TrackKey, int] = {}
        first_places: dict[int, Place] = {}
        for cluster in clusters:
            free_ids = {self._ids[key] for key in cluster.tracks if key in self._ids} - first_places.keys()
            number, place = min(free_ids) if free_ids else next(self._new_ids), cluster.place
            ids |= dict.fromkeys(cluster.tracks, number)
            first_places[number] = self._first_places.get(number, place)
            if not self._is_overruled(cluster, sightings, abs(place - first_places[number]) > _WALKED_M):
                nearest = min(cluster.tracks.values(), key=lambda person: person.range_m)
                occupants.append(Occupant(number, place, nearest.range_m, nearest.speed_m_s))
        self._ids, self._first_places = ids, first_places
        return sorted(occupants, key=lambda occupant: occupant.id)

    def _note_confidences(self, sightings: Mapping[str, Sighting], now_s: float) -> None:
        kept = np.exp(-abs(now_s - self._updated_s) / _CONFIDENCE_MEMORY_S) if sightings else 0.0
        latest = {sensor: sighting.count.confidence for sensor, sighting in sightings.items()}
        self._confidences = {
            sensor: new + kept * (self._confidences.get(sensor, new) - new) for sensor, new in latest.items()
        }
        self._updated_s = now_s

    def _is_overruled(self, cluster: _Cluster, sightings: Mapping[str, Sighting], has_walked: bool) -> bool:
        """Whether one unsure sensor alone sees this person, where a more confident one sees nobody.

        That one's view may be blocked, so it cannot empty the room of someone who has walked.
        """
        (own, _), *others = cluster.tracks
        if others or sightings[own].count.confidence >= _SURE_CONFIDENCE:
            return False
        place = cluster.place
        return any(
            self._confidences[sensor] > self._confidences[own]
            and (sighting.count.occupied or not has_walked)
            and shapely.contains_xy(watched_floor(sighting.view), place.real, place.imag)
            for sensor, sighting in sightings.items()
        )

    def _join(self, clusters: list[_Cluster], tracks: dict[TrackKey, Person]) -> None:
        """Add one sensor's tracks, each to the cluster that it fits or to a new one."""
        if clusters and tracks:
            from scipy.optimize import linear_sum_assignment  # slow to load

            keys = list(tracks)
            fit_m = np.array([[self._fit_m(each, key, tracks[key]) for key in keys] for each in clusters])
            for row, column in zip(*linear_sum_assignment(fit_m, maximize=True), strict=True):
                if fit_m[row, column]:
                    clusters[row].tracks[keys[column]] = tracks.pop(keys[column])
        clusters += [_Cluster({key: person}) for key, person in tracks.items()]

    def _fit_m(self, cluster: _Cluster, key: TrackKey, person: Person) -> float:
        was_joined = key in self._ids and self._ids[key] in map(self._ids.get, cluster.tracks)
        return max(0.0, _GATE_M + _JOINED_BONUS_M * was_joined - abs(cluster.place - _place_of(person)))


def _place_of(person: Person) -> Place:
    assert person.x_m is not None and person.y_m is not None
    return complex(person.x_m, person.y_m)
