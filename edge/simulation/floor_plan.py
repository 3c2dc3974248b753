"""Where a site's door and seats are, and where people can be seen."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float64

from edge.simulation.site import Site

# A place on the floor is a complex number: x across the room, y along its depth.
Place = complex

PERSONAL_SPACE_M = 0.65
_WIDEST_ANGLE_RAD = math.radians(65)
_NEAREST_M = 0.35
_CHEST_HEIGHT_M = 1.1
_CANDIDATES = 400
_SEATS = 12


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
        self.seats: list[Place] = []
        if site.sensor_m[2] < 1.3:  # someone works at the desk that the sensor stands on
            self.seats.append(complex(*(self.sensor_m + ahead * rng.uniform(0.35, 0.9))[:2]))
        while len(self.seats) < _SEATS:
            self.seats.append(self.free_place(rng, self.seats))

    def free_place(self, rng: np.random.Generator, taken: Sequence[Place]) -> Place:
        picks = rng.integers(len(self._places), size=12)
        favourite = self.seats[:1] * (rng.random() < 0.1)
        return _first_free(favourite + [self._places[pick] for pick in picks], taken)

    def free_seat(self, rng: np.random.Generator, taken: Sequence[Place]) -> Place:
        order = [0] * (rng.random() < 0.3) + list(rng.permutation(_SEATS))  # the first is the favourite
        return _first_free([self.seats[index] for index in order], taken)

    def range_and_azimuth(self, points_m: Float64[np.ndarray, "... 3"]) -> Float64[np.ndarray, "... 2"]:
        seen_m = (points_m - self.sensor_m) @ self.axes.T
        range_m = np.linalg.norm(seen_m, axis=-1)
        return np.stack([range_m, np.arcsin(seen_m[..., 0] / range_m)], axis=-1)

    def _best_seen(self, floor_m: Float64[np.ndarray, "place 2"], nearest_m: float) -> list[int]:
        """The places within the sensor's reach and field of view or, if those are few, the closest to it."""
        offsets_m = np.column_stack([floor_m, np.full(len(floor_m), _CHEST_HEIGHT_M)]) - self.sensor_m
        range_m = np.linalg.norm(offsets_m, axis=1)
        angle_rad = np.arccos(offsets_m @ self.axes[2] / range_m)
        misses = [angle_rad - _WIDEST_ANGLE_RAD, range_m - self.site.reach_m, nearest_m - range_m]
        miss = np.maximum(misses, 0).sum(axis=0)
        return np.flatnonzero(miss <= np.quantile(miss, 0.05)).tolist()

    def _place_door(self, rng: np.random.Generator) -> tuple[Place, complex]:
        walls = rng.integers(4, size=100)
        axis, far = walls % 2, walls // 2
        floor_m = rng.uniform(0.5, self.size_m[:2] - 0.5, (len(walls), 2))
        floor_m[np.arange(len(walls)), axis] = far * self.size_m[axis]
        index = self._best_seen(floor_m, nearest_m=1.2)[0]
        return complex(*floor_m[index]), complex((2 * far[index] - 1) * 1j ** axis[index])


def _first_free(places: Sequence[Place], taken: Sequence[Place]) -> Place:
    def room_m(place: Place) -> float:
        return min([PERSONAL_SPACE_M, *(abs(place - other) for other in taken)])

    return max(places, key=room_m)
