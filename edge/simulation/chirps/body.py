"""A person or pet as a cloud of moving scatterers."""

import math

import numpy as np
from jaxtyping import Complex128, Float64

from edge.simulation.curves import Curve
from edge.simulation.floor_plan import FloorPlan
from edge.simulation.paths import Legs, Motion, choose_paths
from edge.simulation.people import pose
from edge.simulation.people.behaviour import OUTSIDE_S, Behaviour
from edge.simulation.people.traffic import Crowd

# For a body 1.75 m tall, in metres. A limb is listed once, and mirrored.
_COLUMNS = "forward left up seated_forward seated_up swing breath hand strength"
_TRUNK = np.array(
    [
        [0.10, 0.03, 1.32, 0.02, 0.92, 0.00, 1.0, 0.0, 1.00],  # chest
        [0.11, -0.04, 1.08, 0.08, 0.70, 0.00, 0.9, 0.0, 0.80],  # belly
        [-0.10, 0.00, 1.25, -0.16, 0.88, 0.00, -0.3, 0.0, 0.60],  # back
        [0.02, 0.00, 0.92, 0.00, 0.55, 0.00, 0.2, 0.0, 0.55],  # hips
        [0.03, 0.00, 1.64, 0.00, 1.22, 0.00, 0.15, 0.0, 0.45],  # head
    ]
)
_LIMBS = np.array(
    [
        [0.00, 0.19, 1.42, -0.05, 1.02, -0.025, 0.3, 0.08, 0.40],  # shoulder
        [0.00, 0.24, 1.12, 0.08, 0.76, -0.09, 0.15, 0.45, 0.30],  # elbow
        [0.05, 0.25, 0.85, 0.33, 0.76, -0.17, 0.05, 1.0, 0.20],  # hand
        [0.04, 0.10, 0.70, 0.22, 0.54, 0.09, 0.03, 0.0, 0.36],  # thigh
        [0.03, 0.10, 0.40, 0.43, 0.40, 0.19, 0.0, 0.04, 0.26],  # shin
        [0.05, 0.10, 0.07, 0.48, 0.07, 0.30, 0.0, 0.08, 0.15],  # foot
    ]
)
_PARTS = dict(zip(_COLUMNS.split(), np.concatenate([_TRUNK, _LIMBS, _LIMBS]).T, strict=True))
_SIDE = np.repeat([0, 1, -1], [len(_TRUNK), len(_LIMBS), len(_LIMBS)])
_CHEST, _HEAD = 0, 4
_TREMORS = 8
_WALL_LOSS_PER_M = 3.5  # nepers: the door frame hides someone who is a step outside


class Body:
    def __init__(
        self, behaviour: Behaviour, crowd: Crowd, plan: FloorPlan, legs: Legs, rng: np.random.Generator
    ) -> None:
        self.behaviour, self._plan = behaviour, plan
        pet, site = behaviour in crowd.pets, plan.site
        poses = pose.poses(crowd.stances(behaviour), behaviour.restlessness, *rng.spawn(1))
        self._curve = Curve(poses, behaviour.start_s)
        parts, count = _PARTS, len(_SIDE)
        scale = np.array([1, 0.4, 0.22]) * rng.uniform(0.7, 1.3) if pet else rng.uniform(0.85, 1.1)
        left = parts["left"] * np.where(_SIDE, _SIDE, 1)
        build = rng.normal(0, 0.09 if site.body == "cloud" else 0.025, (count, 3))
        self._standing_m = (np.column_stack([parts["forward"], left, parts["up"]]) + build) * scale
        self._seated_m = (
            np.column_stack([parts["seated_forward"], left, parts["seated_up"]]) + build
        ) * scale
        self._swing_m = parts["swing"] * _SIDE * rng.uniform(0.7, 1.15, count) * (0.5 if pet else 1)
        self._lag_rad = rng.normal(0, 1.5 if site.body == "cloud" else 0.25, count)
        breath_m = math.exp(rng.uniform(math.log(0.0006), math.log(0.006))) * (0.4 if pet else 1)
        # The rib cage also widens and lifts, so breathing shows from every side.
        self._breath_m = breath_m * parts["breath"][:, None] * rng.normal([1, 0, 0.3], 0.35, (count, 3))
        self._heart_hz = rng.uniform(0.9, 1.5)
        self._gestures = _gesture_matrix() * (0.3 if pet else 1)
        size = 10 ** (rng.normal(-15 if pet else 0, 2.5) / 20)
        # Desks and chairs hide the legs of someone who sits.
        self._hidden = np.where(parts["seated_up"] < 0.6, rng.uniform(0.2, 0.9), rng.uniform(0, 0.3))
        self._blocks = not pet
        strength = size * _strengths(site.body, rng)
        self.paths = choose_paths(legs, rng, strength, mirrored_parts=site.mirrored_parts)
        # Typing and small shifts are too quick for the poses, and fill every row of the micro map.
        tremor_m = math.exp(rng.uniform(math.log(1e-4), math.log(2e-3))) * min(
            1.0, 5 * behaviour.restlessness
        )
        self._tremor_rad_s = 2 * np.pi * np.exp(rng.uniform(math.log(0.8), math.log(6), _TREMORS))
        reach = (0.3 + parts["hand"][:, None]) * np.sqrt(12 / self._tremor_rad_s / _TREMORS)[:, None, None]
        self._tremor_m = (tremor_m * reach * rng.normal(0, 1.5, (_TREMORS, count, 3))).reshape(_TREMORS, -1)

    def motion(self, times_s: Float64[np.ndarray, " time"]) -> Motion:
        poses = self._curve.at(times_s)
        seated, stride = poses[:, pose.SEATED, None], poses[:, pose.STRIDE, None]
        gait, breath = poses[:, pose.GAIT, None], poses[:, pose.BREATH]
        chest = (np.sin(breath) + 0.2 * np.sin(2 * breath + 1)) * np.exp(poses[:, pose.DEPTH])
        chest += 0.05 * np.sin(2 * np.pi * self._heart_hz * times_s)
        local_m = self._standing_m + seated[..., None] * (self._seated_m - self._standing_m)
        local_m += chest[:, None, None] * self._breath_m
        tremors = np.sin(np.outer(times_s, self._tremor_rad_s)) * np.exp(-3 * poses[:, pose.DEPTH, None])
        moved_m = poses[:, pose.HANDS.start :] @ self._gestures + tremors @ self._tremor_m
        local_m += moved_m.reshape(local_m.shape)
        local_m[..., 0] += stride * (self._swing_m * np.sin(gait + self._lag_rad) + 0.012 * np.sin(2 * gait))
        local_m[..., 1] += stride * 0.02 * np.sin(gait)
        local_m[..., 2] += stride * 0.018 * np.cos(2 * gait)

        place = poses[:, pose.X] + 1j * poses[:, pose.Y]
        floor = (local_m[..., 0] + 1j * local_m[..., 1]) * np.exp(1j * poses[:, pose.HEADING, None])
        floor += place[:, None]
        points_m = np.stack([floor.real, floor.imag, local_m[..., 2]], axis=-1)
        seen = visibility_at_door(self._plan, self.behaviour, place, times_s)
        outline_m = np.column_stack([place.real, place.imag, points_m[:, _HEAD, 2] + 0.1])
        return Motion(
            points_m,
            seen[:, None] * (1 - seated * self._hidden),
            turn_rad=poses[:, pose.HEADING] + 2 * (place.real + place.imag) + 0.5 * np.sin(gait[:, 0]),
            outline_m=outline_m if self._blocks else None,
        )


def visibility_at_door(
    plan: FloorPlan,
    stay: Behaviour,
    place: Complex128[np.ndarray, " time"],
    times_s: Float64[np.ndarray, " time"],
) -> Float64[np.ndarray, " time"]:
    """1 inside the room, fading to 0 beyond the door."""
    outside_m = np.maximum(((place - plan.door) / plan.outward).real, 0)
    away_s = np.maximum(stay.enter_s - times_s, times_s - stay.leave_s)
    return np.exp(-_WALL_LOSS_PER_M * outside_m) * np.clip(OUTSIDE_S - away_s, 0, 1)


def _strengths(body: str, rng: np.random.Generator) -> Float64[np.ndarray, " part"]:
    """A specular body's echo comes from a few parts, and a cloud's from all alike. The power is the same."""
    usual = _PARTS["strength"]
    if body == "cloud":
        strength = rng.rayleigh(1, len(usual))
    elif body == "specular":
        strength = usual**1.5 * np.exp(rng.normal(0, 0.9, len(usual)))
    else:
        strength = usual * np.exp(rng.normal(0, 0.25, len(usual)))
    return strength * np.linalg.norm(usual) / np.linalg.norm(strength)


def chest_m(motion: Motion) -> Float64[np.ndarray, "time 3"]:
    return motion.points_m[:, _CHEST]


def _gesture_matrix() -> Float64[np.ndarray, "gesture part*3"]:
    """How far each part follows the hands, the head and the trunk."""
    matrix = np.zeros((pose.TRUNK.stop, len(_SIDE), 3))
    hands, head, trunk = matrix[pose.HANDS], matrix[pose.HEAD], matrix[pose.TRUNK]
    for axis in range(3):
        hands[axis, :, axis] = _PARTS["hand"] * (_SIDE > 0)
        hands[3 + axis, :, axis] = _PARTS["hand"] * (_SIDE < 0)
    for axis in range(2):
        head[axis, _HEAD, axis] = 1
        trunk[axis, :, axis] = (_PARTS["up"] / 1.4) ** 2
    return matrix[pose.HANDS.start :].reshape(-1, len(_SIDE) * 3)
