"""The ways from the sensor to a moving thing and back: direct, off walls, and by way of furniture."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Complex128, Float64, Int64

from edge.simulation.floor_plan import FloorPlan

DIRECT = 0
MIRRORS = np.arange(1, 7)
FURNITURE = np.arange(7, 17)
_DIFFUSE = np.arange(17, 37)
_RINGING = np.arange(37, 44)
REBOUND = 44
CORNERS = np.arange(45, 49)
PATTERNS = 128


@dataclass(frozen=True)
class Legs:
    """One way between the sensor and a point is `base_m` plus `trips` times the distance from an anchor.

    The anchor is the sensor, its image in a wall, or a thing that scatters. The ray leaves the sensor along
    `flip` times the direction from the anchor, plus `aim`: each leg uses one of the two. `haze_m` adds to
    the distance over which the ray spreads, for an anchor that stands for a wide surface.
    """

    anchor_m: Float64[np.ndarray, "leg 3"]
    base_m: Float64[np.ndarray, " leg"]
    trips: Float64[np.ndarray, " leg"]
    haze_m: Float64[np.ndarray, " leg"]
    gain: Float64[np.ndarray, " leg"]
    flip: Float64[np.ndarray, "leg 3"]
    aim: Float64[np.ndarray, "leg 3"]

    @property
    def furniture_m(self) -> Float64[np.ndarray, "piece 3"]:
        return self.anchor_m[FURNITURE]


class Paths(NamedTuple):
    """Out along one leg to a part of a mover, and back along another.

    `tone_hz` shifts the echo, as a fan's blades do. `glint` is how fast, and from where, its strength
    swings as the mover turns. A path that feeds the dense reverberation has a `pattern`; the others have -1.
    """

    part: Int64[np.ndarray, " path"]
    legs: Int64[np.ndarray, "path 2"]
    gain: Complex128[np.ndarray, " path"]
    tone_hz: Float64[np.ndarray, " path"]
    glint: Float64[np.ndarray, "path 2"]
    pattern: Int64[np.ndarray, " path"]


class Motion(NamedTuple):
    """`outline_m` is the place and height of something that hides what is behind it."""

    points_m: Float64[np.ndarray, "time part 3"]
    strength: Float64[np.ndarray, "time part"]
    turn_rad: Float64[np.ndarray, " time"]
    outline_m: Float64[np.ndarray, "time 3"] | None = None


class Mover(Protocol):
    paths: Paths

    def motion(self, times_s: Float64[np.ndarray, " time"]) -> Motion: ...


def legs_of(plan: FloorPlan) -> Legs:
    site, sensor_m = plan.site, plan.sensor_m
    rng = np.random.default_rng([site.seed, 2])
    count = CORNERS[-1] + 1
    anchor_m, gain, flip = np.tile(sensor_m, (count, 1)), np.ones(count), np.ones((count, 3))

    axis, far = (MIRRORS - 1) % 3, (MIRRORS - 1) // 3
    anchor_m[MIRRORS, axis] = 2 * far * plan.size_m[axis] - sensor_m[axis]
    flip[MIRRORS, axis] = -1
    gain[MIRRORS] = np.minimum(site.wall_reflection * np.exp(rng.normal(0, 0.4, len(MIRRORS))), 0.9)
    for leg, (side, end) in zip(CORNERS, itertools.product(MIRRORS[0::3], MIRRORS[1::3]), strict=True):
        anchor_m[leg, :2], flip[leg, :2] = (anchor_m[side, 0], anchor_m[end, 1]), -1
        gain[leg] = math.sqrt(gain[side] * gain[end]) * site.corner_bounces

    things = np.concatenate([FURNITURE, _DIFFUSE])
    for leg in things:
        place = plan.free_place(rng, [complex(*sensor_m[:2])])
        anchor_m[leg] = place.real, place.imag, rng.uniform(0.4, 2.0 if leg in FURNITURE else site.height_m)
        if leg in _DIFFUSE or rng.random() < 0.5:  # on or against a wall that the sensor faces
            side = int(rng.random() < 0.6)
            anchor_m[leg, side] = plan.size_m[side] * (side or rng.integers(2))
    flip[things] = 0
    offsets_m = (anchor_m - sensor_m) * (flip == 0)
    base_m = np.linalg.norm(offsets_m, axis=1)
    aim = offsets_m / np.maximum(base_m, 1e-6)[:, None]
    gain[things] = np.exp(rng.normal(0, 0.5, len(things)))
    gain[FURNITURE] *= site.furniture_reflection * 2.5 / (1 + base_m[FURNITURE])
    # A diffuse leg stands for many further bounces: it is longer, and fades with that length.
    detour_m = 9 * rng.random(len(_DIFFUSE)) ** 1.3
    base_m[_DIFFUSE] += detour_m
    gain[_DIFFUSE] *= site.reverberation * 3 * np.exp(-detour_m / site.reverberation_m)
    trips, haze_m = np.ones(count), np.zeros(count)
    haze_m[FURNITURE], haze_m[_DIFFUSE] = 0.6, 1.5
    # A ringing leg only sets the speed at which a mover shows in the dense tail, and where that begins.
    anchor_m[_RINGING] += (anchor_m[_DIFFUSE[: len(_RINGING)]] - sensor_m) * rng.uniform(
        0.05, 0.6, (len(_RINGING), 1)
    )
    base_m[_RINGING] = np.linalg.norm(anchor_m[_RINGING] - sensor_m, axis=1)
    flip[_RINGING], aim[_RINGING], haze_m[_RINGING], gain[_RINGING] = 0, plan.axes[2], 2.0, site.ringing
    # What holds the sensor sends an echo out once more, which shows as a ghost at twice the range.
    trips[REBOUND], haze_m[REBOUND], gain[REBOUND] = 3, 1.0, site.wall_reflection * rng.uniform(0, 0.5)
    return Legs(anchor_m, base_m, trips, haze_m, gain, flip, aim)


def choose_paths(
    legs: Legs,
    rng: np.random.Generator,
    strength: Float64[np.ndarray, " part"],
    share: float = 1.0,
    mirrored_parts: int = 3,
) -> Paths:
    """Every part directly; each bounce, or a `share` of them, with a few parts that stand for the whole."""
    mirrors, corners = MIRRORS.repeat(mirrored_parts), CORNERS[legs.gain[CORNERS] > 0]
    once = np.concatenate([mirrors, corners, FURNITURE.repeat(2), _DIFFUSE, _RINGING, [REBOUND] * 2])
    twice = np.concatenate([MIRRORS.repeat((mirrored_parts + 1) // 3), corners, FURNITURE[:2]])
    bounces = np.column_stack(
        [np.concatenate([np.full(len(once), DIRECT), twice]), np.concatenate([once, twice])]
    )
    bounces = bounces[rng.random(len(bounces)) < share]
    stand_ins = rng.choice(len(strength), len(bounces), p=strength / strength.sum())
    part = np.concatenate([np.arange(len(strength)), stand_ins])
    pairs = np.concatenate([np.full((len(strength), 2), DIRECT), bounces])
    size = np.concatenate([strength, np.sqrt(strength[stand_ins] * strength.max())])
    size[np.isin(pairs[:, 1], MIRRORS)] *= math.sqrt(3 / mirrored_parts)
    gain = size * legs.gain[pairs].prod(axis=1) * np.exp(2j * np.pi * rng.random(len(part)))
    glint = np.column_stack([rng.uniform(1, 4, len(part)), rng.uniform(0, 2 * np.pi, len(part))])
    pattern = np.where(np.isin(pairs[:, 1], _RINGING), rng.integers(PATTERNS, size=len(part)), -1)
    return Paths(part, pairs, gain, np.zeros(len(part)), glint, pattern)
