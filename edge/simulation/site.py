"""What stays the same from scene to scene: a room, the sensor's mounting and its electronics."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from edge.radar import ChirpProfile, PointProfile
from edge.radar.bgt60 import REFERENCE_PROFILE

MOUNTINGS = {"wall": 0.4, "corner": 0.25, "desk": 0.27, "ceiling": 0.08}
# How a body scatters. Training never sees the last, which is kept to validate on.
BODIES = ("jointed", "specular", "cloud")
_LONGEST_REACH_M = 8.0
_LONGEST_WALL_M = 12.0
_FLOOR_A_PERSON_M2 = 2.5
# The firmware that gives points sees about as far as this profile.
_LIKE_POINTS = msgspec.structs.replace(REFERENCE_PROFILE, samples=64, complex_samples=True)
_REFERENCE_SAMPLES = 64 * 128


@dataclass(frozen=True, kw_only=True)
class Site:
    """Change any field with `dataclasses.replace`; docs/simulator.md explains each one.

    `seed` places the door, seats, furniture, fans and curtains, and draws the antennas' errors.
    """

    seed: int
    width_m: float
    depth_m: float
    height_m: float
    sensor_m: tuple[float, float, float]
    yaw_rad: float
    tilt_rad: float
    reach_m: float
    view_rad: float
    table: bool
    personal_space_m: float

    body: str
    glint: float
    mirrored_parts: int
    corner_bounces: bool
    wall_reflection: float
    furniture_reflection: float
    reverberation: float
    ringing: float
    reverberation_m: float
    spreading: float
    occlusion: float
    clutter_db: float
    drift: float

    fans: int
    curtains: int
    pets: int

    snr_db: float
    beamwidth_rad: tuple[float, float]
    high_pass_m: float
    low_pass_m: float
    noise_codes: float
    flicker_db: float
    leakage: float
    antenna_error: float
    chirp_jitter: float
    spikes_per_hour: float
    lost_frame_share: float


def random_site(profile: ChirpProfile | PointProfile, seed: int = 0, people: int = 0) -> Site:
    """A room that fits the profile's range and, as far as that allows, `people`. The rest is random."""
    rng = np.random.default_rng([seed, 0])
    uniform = rng.uniform
    if isinstance(profile, PointProfile):
        profile = _LIKE_POINTS

    def spread(low: float, high: float) -> float:
        return math.exp(uniform(math.log(low), math.log(high)))

    # Infineon's receivers roll off well before the last range bin; complex ones are flat almost to it.
    passband = uniform(0.85, 0.95) if profile.complex_samples else uniform(0.5, 0.66)
    if not profile.complex_samples and rng.random() < 0.25:
        passband = uniform(0.66, 1.1)
    reach_m = min(_LONGEST_REACH_M, profile.max_range_m * min(0.85, passband * 1.15))
    longest_m = max(3.1, min(_LONGEST_WALL_M, reach_m * 1.5))
    shortest_m = min(max(3.0, math.sqrt(people * _FLOOR_A_PERSON_M2)), longest_m)
    width_m, depth_m, height_m = (
        spread(shortest_m, longest_m),
        spread(shortest_m, longest_m),
        uniform(2.4, 3.3),
    )
    if min(width_m / 2, depth_m) > reach_m:  # the door must be in view
        depth_m = max(3.0, reach_m * 0.95)
    sensor_m, yaw_rad, tilt_rad = _mount(rng, width_m, depth_m, height_m)
    low, high = profile.adc_range or (-(2**15), 2**15 - 1)
    # A short frame has less processing gain, so it needs finer steps of the ADC for the same map.
    headroom = math.sqrt((high - low) / 4095 * min(1, profile.chirps * profile.samples / _REFERENCE_SAMPLES))
    snr_db = uniform(34, 56 if profile.complex_samples else 49)
    # An installer turns the gain down until someone close by hardly clips.
    loudest_noise_codes = min(9, 7.5 * 10 ** ((44 - snr_db) / 20))
    return Site(
        seed=seed,
        width_m=width_m,
        depth_m=depth_m,
        height_m=height_m,
        sensor_m=sensor_m,
        yaw_rad=yaw_rad,
        tilt_rad=tilt_rad,
        reach_m=reach_m,
        view_rad=math.radians(uniform(62, 70) if tilt_rad > 1 else uniform(48, 65)),
        table=rng.random() < 0.3,
        personal_space_m=uniform(0.45, 0.75),
        body=BODIES[int(rng.random() < 0.35)],
        glint=uniform(0.2, 1.0),
        mirrored_parts=int(rng.integers(2, 8)),
        corner_bounces=False,
        wall_reflection=uniform(0.12, 0.55),
        furniture_reflection=spread(0.1, 0.45),
        reverberation=spread(0.03, 0.14),
        ringing=spread(0.012, 0.12),
        reverberation_m=spread(3, 12),
        spreading=uniform(0.65, 1.0),
        occlusion=uniform(0.55, 0.9),
        clutter_db=uniform(-5, 14),
        drift=spread(0.002, 0.06),
        fans=int(rng.choice(3, p=[0.72, 0.23, 0.05])),
        curtains=int(rng.choice(3, p=[0.75, 0.2, 0.05])),
        pets=int(rng.random() < 0.06),
        snr_db=snr_db,
        beamwidth_rad=(math.radians(uniform(60, 110)), math.radians(uniform(40, 90))),
        high_pass_m=spread(0.2, 1.1),
        low_pass_m=passband * profile.max_range_m,
        noise_codes=max(1.2, spread(1.8, loudest_noise_codes) * headroom),
        flicker_db=uniform(0, 13),
        leakage=spread(0.01, 0.16),
        antenna_error=spread(0.03, 0.4),
        chirp_jitter=spread(0.0002, 0.006),
        spikes_per_hour=spread(5, 200) * (rng.random() < 0.5),
        lost_frame_share=spread(0.001, 0.03) * (rng.random() < 0.3),
    )


def _mount(
    rng: np.random.Generator, width_m: float, depth_m: float, height_m: float
) -> tuple[tuple[float, float, float], float, float]:
    """Position, yaw from the room's depth axis, and downward tilt."""
    uniform = rng.uniform
    mounting = rng.choice(list(MOUNTINGS), p=list(MOUNTINGS.values()))
    x_m = width_m * uniform(0.3, 0.7)
    if mounting == "ceiling":
        return (x_m, depth_m * uniform(0.3, 0.5), height_m - 0.05), uniform(-0.5, 0.5), uniform(1.2, 1.55)
    if mounting == "desk":
        return (x_m, uniform(0.1, 0.8), uniform(0.75, 1.3)), uniform(-0.3, 0.3), uniform(-0.25, 0.05)
    z_m = uniform(1.2, height_m - 0.1)
    tilt_rad = math.atan2(z_m - 1.1, uniform(2, 4))
    if mounting == "wall":
        return (x_m, 0.05, z_m), uniform(-0.2, 0.2), tilt_rad
    side = int(rng.choice([-1, 1]))
    yaw_rad = side * (math.atan2(width_m, depth_m) + uniform(-0.15, 0.15))
    return (0.1 if side > 0 else width_m - 0.1, 0.1, z_m), yaw_rad, tilt_rad
