"""Joins what several sensors see, so that someone seen by two counts once and keeps one id."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.counting import Person
from edge.rooms.geometry import Place

# Two sensors place one person up to about this far apart. A pair that was joined stays so for longer.
_GATE_M = 1.5
_JOINED_BONUS_M = 0.5

TrackKey = tuple[str, int]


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
        weighted = [(place_of(person), 1 / (1 + person.range_m**2)) for person in self.tracks.values()]
        return sum(place * weight for place, weight in weighted) / sum(weight for _, weight in weighted)


class Fusion:
    def __init__(self) -> None:
        self._ids: dict[TrackKey, int] = {}
        self._new_ids = itertools.count(1)

    def update(self, people_by_sensor: Mapping[str, Sequence[Person]]) -> list[Occupant]:
        clusters: list[_Cluster] = []
        for sensor, people in people_by_sensor.items():
            self._join(clusters, {(sensor, person.id): person for person in people})
        occupants: dict[int, Occupant] = {}
        ids: dict[TrackKey, int] = {}
        for cluster in clusters:
            free_ids = {self._ids[key] for key in cluster.tracks if key in self._ids} - occupants.keys()
            number = min(free_ids) if free_ids else next(self._new_ids)
            nearest = min(cluster.tracks.values(), key=lambda person: person.range_m)
            occupants[number] = Occupant(number, cluster.place, nearest.range_m, nearest.speed_m_s)
            ids |= dict.fromkeys(cluster.tracks, number)
        self._ids = ids
        return sorted(occupants.values(), key=lambda occupant: occupant.id)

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
        return max(0.0, _GATE_M + _JOINED_BONUS_M * was_joined - abs(cluster.place - place_of(person)))


def place_of(person: Person) -> Place:
    assert person.x_m is not None and person.y_m is not None
    return complex(person.x_m, person.y_m)
