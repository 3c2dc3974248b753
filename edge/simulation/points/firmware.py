"""How one board and its firmware turn echoes into points: how many, how noisy and how finely quantised."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float64

from edge.radar.points import Points

# The columns of an echo: range, the sines of azimuth and elevation, speed away, the log of its strength,
# and the share of the firmware's angle error that it gets.
RANGE_M, AZIMUTH, ELEVATION, SPEED_M_S, LEVEL, JITTER = range(6)
Echoes = Float64[np.ndarray, "echo 6"]


@dataclass(frozen=True, kw_only=True)
class FirmwareTraits:
    """`points_per_s` is for a walker at 3 m. Angles and their errors are sines.

    `sitter_activity` is the share of that rate that someone at rest gives, and `silent_share` is the share
    of the time in which they give none. With `clutter_removal` off, still things give points too.
    Without peak grouping an echo spills into the speeds beside its own, by `speed_spill` steps.
    `clumping` runs from 0, for independent points, to 1, for a few clumps a frame.
    """

    points_per_s: float
    range_falloff: float
    sitter_activity: float
    silent_share: float
    clutter_removal: bool
    reports_zero_speed: bool
    most_points: int
    range_step_m: float
    max_range_m: float
    angle_step: float
    azimuth_error: float
    elevation_error: float
    widest_azimuth: float
    speed_step_m_s: float
    max_speed_m_s: float
    speed_spill: float
    clumping: float
    # Above 0, most walls give ghosts, each with about this share of a person's points.
    wall_ghosts: float
    # Below 1, only this share of the other ghosts give points, and a body's number of points varies less.
    ghost_share: float = 1.0
    flicker: float = 1.0

    def measure(self, echoes: Echoes, rng: np.random.Generator) -> tuple[Points, np.ndarray]:
        """The points that it reports, and which of the echoes they are."""
        range_m, azimuth, elevation, speed_m_s, level, jitter = echoes.T
        noise = jitter * rng.standard_t(4, (2, len(echoes)))
        azimuth = _rounded(azimuth + self.azimuth_error * noise[0], self.angle_step)
        elevation = _rounded(elevation + self.elevation_error * noise[1], self.angle_step)
        range_m = _rounded(range_m, self.range_step_m)
        speed_m_s = speed_m_s + self.speed_spill * self.speed_step_m_s * jitter * rng.standard_normal(
            len(echoes)
        )
        aliased_m_s = (speed_m_s + self.max_speed_m_s) % (2 * self.max_speed_m_s) - self.max_speed_m_s
        speed_m_s = _rounded(aliased_m_s, self.speed_step_m_s)
        if not self.reports_zero_speed:
            speed_m_s[speed_m_s == 0] = np.copysign(self.speed_step_m_s, aliased_m_s[speed_m_s == 0])
        kept = np.flatnonzero(
            (range_m > 0.1) & (range_m < self.max_range_m) & (abs(azimuth) < self.widest_azimuth)
        )
        beside = np.sqrt(np.maximum(1 - azimuth**2, 0))
        elevation = np.clip(elevation, -0.98 * beside, 0.98 * beside)
        ahead = np.sqrt(beside**2 - elevation**2)
        columns = [range_m * azimuth, range_m * ahead, range_m * elevation, speed_m_s, 10 * np.exp(level / 2)]
        return np.column_stack(columns)[kept].astype(np.float32), kept


def random_firmware(view_rad: float, reach_m: float, rng: np.random.Generator) -> FirmwareTraits:
    """From the sparse clouds of the out-of-box demo to the dense ones of People Tracking."""

    def spread(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    tracking = rng.random() < 0.45
    clutter_removal = tracking or rng.random() < 0.6
    wall_ghosts = rng.uniform(0.06, 0.25) * (rng.random() < 0.45)
    return FirmwareTraits(
        points_per_s=spread(100, 1200)
        if tracking
        else spread(40, 500)
        if rng.random() < 0.75
        else spread(12, 50),
        range_falloff=rng.uniform(0, 1.6),
        sitter_activity=spread(0.02, 0.5) if tracking else spread(0.01, 0.3),
        silent_share=rng.uniform(0, 0.85) * (rng.random() < 0.7),
        clutter_removal=clutter_removal,
        reports_zero_speed=not tracking or rng.random() < 0.4,
        most_points=int(spread(150, 800) if tracking else spread(35, 250)),
        range_step_m=spread(0.035, 0.13),
        max_range_m=max(reach_m, rng.uniform(3, 8)) + rng.uniform(0.3, 5 if wall_ghosts else 2.5),
        angle_step=0.01 if tracking else 1 / 32,
        azimuth_error=spread(0.008, 0.06),
        elevation_error=spread(0.03, 0.3),
        widest_azimuth=math.sin(min(1.45, view_rad + rng.uniform(-0.08, 0.5))),
        speed_step_m_s=spread(0.04, 0.15) if tracking else spread(0.08, 0.65),
        max_speed_m_s=spread(2, 5) if tracking or rng.random() < 0.7 else spread(0.65, 2),
        speed_spill=rng.uniform(0.3, 1.4) * (rng.random() < 0.55),
        clumping=rng.random(),
        wall_ghosts=wall_ghosts,
    )


def _rounded(values: Float64[np.ndarray, " echo"], step: float) -> Float64[np.ndarray, " echo"]:
    return np.rint(values / step) * step
