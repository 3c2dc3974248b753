"""Where a site's door, table and seats are, and where people can be seen."""

import cmath
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex128, Float64

from edge.simulation.site import Site

# A place on the floor is a complex number: x across the room, y along its depth.
Place = complex
# Something to walk round: its centre, and how near to that a walker's own centre may come.
Obstacle = tuple[Place, float]

_WALL_GAP_M = 0.2
_NEAREST_M = 0.35
_CHEST_HEIGHT_M = 1.1
_CANDIDATES = 1000
_SEATS = 12


class Lane(NamedTuple):
    ends: tuple[Place, Place]
    start: Place
    pace_m_s: float


class FloorPlan:
    """`axes` has the sensor's right, up and boresight as rows. `outward` points out through the door."""

    def __init__(self, site: Site) -> None:
        rng = np.random.default_rng([site.seed, 1])
        self.site = site
        self.sensor_m = np.array(site.sensor_m)
        self.size_m = np.array([site.width_m, site.depth_m, site.height_m])
        right = np.array([math.cos(site.yaw_rad), -math.sin(site.yaw_rad), 0])
        ahead = np.array([math.sin(site.yaw_rad), math.cos(site.yaw_rad), 0])
        boresight = ahead * math.cos(site.tilt_rad) - np.array([0, 0, math.sin(site.tilt_rad)])
        self.axes = np.array([right, np.cross(right, boresight), boresight])

        floor_m = rng.uniform(0.35, self.size_m[:2] - 0.35, (_CANDIDATES, 2))
        self._places = [complex(*floor_m[index]) for index in self._best_seen(floor_m, _NEAREST_M)]
        self.door, self.outward = self._place_door(rng)
        self._spacing_m = site.personal_space_m + 0.15
        self.table, table_seats = self._place_table(rng) if site.table else ([], [])
        self.seats: list[Place] = []
        if site.sensor_m[2] < 1.3:  # someone works at the desk that the sensor stands on
            self.seats.append(complex(*(self.sensor_m + ahead * rng.uniform(0.35, 0.9))[:2]))
        self.seats += table_seats
        while len(self.seats) < (len(table_seats) + 2 if len(table_seats) > 5 else _SEATS):
            self.seats.append(self.free_place(rng, self.seats))

    def free_place(self, rng: np.random.Generator, taken: Sequence[Place]) -> Place:
        picks = rng.integers(len(self._places), size=12)
        favourite = self.seats[:1] * (rng.random() < 0.1)
        return self._first_free(favourite + [self._places[pick] for pick in picks], taken)

    def free_seat(self, rng: np.random.Generator, taken: Sequence[Place]) -> Place:
        order = [0] * (rng.random() < 0.3) + list(rng.permutation(len(self.seats)))  # 0 is the favourite
        spare = [self._places[pick] for pick in rng.integers(len(self._places), size=6)]
        return self._first_free([self.seats[index] for index in order] + spare, taken)

    def inside_walls(self, place: Place) -> Place:
        x_m = min(max(place.real, _WALL_GAP_M), self.site.width_m - _WALL_GAP_M)
        return complex(x_m, min(max(place.imag, _WALL_GAP_M), self.site.depth_m - _WALL_GAP_M))

    def lanes(self, rng: np.random.Generator) -> Iterator[Lane]:
        """Parallel lanes, as many as fit in view. Their walkers start roughly abreast, or anywhere."""
        pairs = np.array(self._places)[rng.integers(len(self._places), size=(5, 2))]
        first, last = max(pairs.tolist(), key=lambda pair: abs(pair[1] - pair[0]))
        aside = cmath.rect(self._spacing_m + rng.uniform(0, 0.5), cmath.phase(last - first) + math.pi / 2)
        share, stagger, pace_m_s = rng.random(), rng.choice([0.03, 0.15, 1]), rng.uniform(0.6, 1.3)
        for offset in (0, 1, -1, 2, -2, 3, -3):
            if len(line := self._in_view(np.linspace(first, last, 20) + offset * aside)) >= 10:
                start = line[int((share + rng.normal(0, stagger)) % 1 * (len(line) - 1))]
                yield Lane((line[0], line[-1]), start, pace_m_s)

    def range_and_azimuth(self, points_m: Float64[np.ndarray, "... 3"]) -> Float64[np.ndarray, "... 2"]:
        seen_m = (points_m - self.sensor_m) @ self.axes.T
        range_m = np.linalg.norm(seen_m, axis=-1)
        return np.stack([range_m, np.arcsin(seen_m[..., 0] / range_m)], axis=-1)

    def _first_free(self, places: Sequence[Place], taken: Sequence[Place]) -> Place:
        roomiest, most_m = places[0], -1.0
        for place in places:
            if (room_m := min((abs(place - other) for other in taken), default=math.inf)) >= self._spacing_m:
                return place
            if room_m > most_m:
                roomiest, most_m = place, room_m
        return roomiest

    def _out_of_view(
        self, floor_m: Float64[np.ndarray, "place 2"], nearest_m: float
    ) -> Float64[np.ndarray, " place"]:
        """0 for a place within the sensor's reach and field of view, and more the farther outside."""
        offsets_m = np.column_stack([floor_m, np.full(len(floor_m), _CHEST_HEIGHT_M)]) - self.sensor_m
        range_m = np.linalg.norm(offsets_m, axis=1)
        angle_rad = np.arccos(offsets_m @ self.axes[2] / range_m)
        misses = [angle_rad - self.site.view_rad, range_m - self.site.reach_m, nearest_m - range_m]
        return np.maximum(misses, 0).sum(axis=0)

    def _best_seen(self, floor_m: Float64[np.ndarray, "place 2"], nearest_m: float) -> list[int]:
        """The places in view or, if those are few, the closest to it."""
        miss = self._out_of_view(floor_m, nearest_m)
        return np.flatnonzero(miss <= np.quantile(miss, 0.02)).tolist()

    def _in_view(self, places: Complex128[np.ndarray, " place"]) -> list[Place]:
        seen = places[self._out_of_view(np.column_stack([places.real, places.imag]), _NEAREST_M) == 0]
        return [place for place in seen.tolist() if place == self.inside_walls(place)]

    def _place_table(self, rng: np.random.Generator) -> tuple[list[Obstacle], list[Place]]:
        """A round or oblong table, as a row of discs, and the seats round it that are in view."""
        centre = complex(np.mean(self._places)) + complex(*rng.normal(0, 0.3, 2))
        along, radius_m = cmath.rect(self._spacing_m, rng.uniform(0, math.pi)), rng.uniform(0.6, 0.85)
        discs = int(rng.integers(1, 5))
        centres = [centre + along * (index - (discs - 1) / 2) for index in range(discs)]
        to_seat = along / abs(along) * (radius_m + 0.1)
        sides = [disc + to_seat * side for disc, side in itertools.product(centres, (1j, -1j))]
        seats = self._in_view(np.array([*sides, centres[0] - to_seat, centres[-1] + to_seat]))
        free = [place for place in self._places if min(abs(place - disc) for disc in centres) > radius_m]
        if len(seats) < 3 or len(free) < len(self._places) / 2:
            return [], []
        self._places = free
        return [(disc, radius_m) for disc in centres], seats

    def _place_door(self, rng: np.random.Generator) -> tuple[Place, complex]:
        walls = rng.integers(4, size=100)
        axis, far = walls % 2, walls // 2
        floor_m = rng.uniform(0.5, self.size_m[:2] - 0.5, (len(walls), 2))
        floor_m[np.arange(len(walls)), axis] = far * self.size_m[axis]
        index = self._best_seen(floor_m, nearest_m=1.2)[0]
        return complex(*floor_m[index]), complex((2 * far[index] - 1) * 1j ** axis[index])
