"""A person or pet as a source of points: where they are, and how much they move."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64

from edge.simulation.chirps.body import visibility_at_door
from edge.simulation.curves import Curve, wander
from edge.simulation.floor_plan import FloorPlan
from edge.simulation.people.behaviour import Behaviour
from edge.simulation.people.traffic import Crowd
from edge.simulation.points.firmware import FirmwareTraits

_INSTANT_S = 0.02


class Moves(NamedTuple):
    """`activity` is 1 for a walker and 0 for someone who gives no points. `size_m` is a standard deviation.

    `centre_m` is the middle of the points.
    `limb_speed_m_s` is the spread of speeds about the trunk's. `fading` is a random curve for each path.
    """

    trunk_m: Float64[np.ndarray, "... time 3"]
    centre_m: Float64[np.ndarray, "... time 3"]
    velocity_m_s: Float64[np.ndarray, "... time 3"]
    size_m: Float64[np.ndarray, "... time 3"]
    activity: Float64[np.ndarray, "... time"]
    limb_speed_m_s: Float64[np.ndarray, "... time"]
    fading: Float64[np.ndarray, "... time path"]


class PointMover:
    def __init__(
        self,
        behaviour: Behaviour,
        crowd: Crowd,
        plan: FloorPlan,
        firmware: FirmwareTraits,
        paths: int,
        rng: np.random.Generator,
    ) -> None:
        self._behaviour, self._plan = behaviour, plan
        self._curve = Curve(map(np.array, crowd.stances(behaviour)), behaviour.start_s)
        pet = behaviour in crowd.pets
        self._strength = math.exp(rng.normal(-2.6 if pet else 0, 0.35))
        self._height_m = 0.25 if pet else rng.uniform(0.95, 1.2)
        self._size_m = np.array([1, 1, 0.0]) * rng.uniform(0.06, 0.19) + [0, 0, rng.uniform(0.15, 0.38)]
        self._size_m *= 0.5 if pet else 1
        self._limbs = rng.uniform(0.15, 0.55)
        self._at_rest = (
            firmware.sitter_activity * math.exp(rng.normal(0, 0.5)) * (0.3 + behaviour.restlessness)
        )
        self._silent_below = NormalDist().inv_cdf(
            min(0.95, firmware.silent_share * rng.uniform(0.6, 1.3)) + 1e-9
        )
        self._still_echo = 0 if firmware.clutter_removal else rng.uniform(0, 0.4)
        self._breaths_hz, self._breath_depth = rng.uniform(0.15, 0.4), rng.random()
        memory_s = [rng.uniform(2, 20), rng.uniform(0.3, 1.5), 5, 3, 3, *rng.uniform(0.3, 4, paths)]
        self._wander = wander(rng, np.array(memory_s))
        # An arm that reaches out draws the middle of the points this way, as a share of its reach.
        self._reaching = rng.normal(0, rng.uniform(0.03, 0.3), 3)

    def moves(self, times_s: Float64[np.ndarray, " time"]) -> Moves:
        now, soon = np.split(self._curve.at(np.concatenate([times_s, times_s + _INSTANT_S])), 2)
        curves = self._wander.at(np.maximum(times_s - self._behaviour.start_s, 0))
        silence, fidget, mood = curves[:, :3].T
        seated, rising = now[:, 3], (soon[:, 3] - now[:, 3]) / _INSTANT_S
        trunk_m = np.column_stack([now[:, :2], self._height_m * (1 - 0.28 * seated)])
        velocity_m_s = np.column_stack([(soon - now)[:, :2] / _INSTANT_S, -0.35 * rising])
        reach_m, hand_m_s, march = now[:, 5], (soon[:, 5] - now[:, 5]) / _INSTANT_S, now[:, 6]
        speed_m_s = np.linalg.norm(velocity_m_s, axis=1) + 0.6 * abs(hand_m_s) + 0.5 * march
        centre_m = trunk_m + np.outer(reach_m, self._reaching)
        velocity_m_s += np.outer(hand_m_s, self._reaching)
        busy = np.minimum(speed_m_s / 0.3, 1)
        # Someone who fidgets moves a hand or a foot, which lies off the trunk.
        centre_m[:, :2] += 0.07 * curves[:, 3:5] * (1 - busy[:, None])
        breath = 1 + self._breath_depth * np.sin(4 * np.pi * self._breaths_hz * times_s)
        at_rest = self._at_rest * breath * np.exp(0.9 * fidget + 0.5 * mood) * (1.5 - 0.5 * seated)
        at_rest *= silence + 0.4 * fidget > self._silent_below
        activity = np.maximum(busy * (1 + abs(rising)), np.minimum(at_rest, 1.5)) + self._still_echo * (
            1 - busy
        )
        seen = visibility_at_door(self._plan, self._behaviour, now[:, 0] + 1j * now[:, 1], times_s)
        return Moves(
            trunk_m,
            centre_m,
            velocity_m_s,
            self._size_m * (0.6 + 0.4 * np.minimum(activity, 1) + 0.3 * abs(rising))[:, None],
            activity * seen * self._strength,
            self._limbs * speed_m_s + 0.15 * abs(rising) + 0.03 * np.exp(0.8 * fidget) * (at_rest > 0) + 0.01,
            curves[:, 5:],
        )
