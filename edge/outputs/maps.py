"""A step as two small pictures for the page."""

import numpy as np
from jaxtyping import Float32

from edge.radar import ChirpProfile, Mount, PointStep, Profile, RdiFrame, Step
from edge.radar.points import DOPPLER_M_S, Z_M
from edge.stream.messages import MapsMessage

SPAN_DB = 48

_FLOOR_SIDE_M = 10.0
_FLOOR_CELLS = 48
_CEILING_TILT_DEG = 60
_MOVING_M_S = 0.2


def draw_maps(
    sensor: str, profile: Profile, step: Step, mount: Mount | None = None, max_side: int = 128
) -> tuple[MapsMessage, bytes]:
    """The message's `stream` is left empty."""
    if isinstance(step, PointStep):
        return _from_above(sensor, step, mount.tilt_deg if mount else 0.0, min(max_side, _FLOOR_CELLS))
    assert isinstance(profile, ChirpProfile)
    return _range_doppler(sensor, profile, step, max_side)


def _from_above(sensor: str, step: PointStep, tilt_deg: float, side: int) -> tuple[MapsMessage, bytes]:
    """Moving points, then still ones. A cell brightens with the number of points in it."""
    half_m = _FLOOR_SIDE_M / 2
    near_m = -half_m if tilt_deg > _CEILING_TILT_DEG else 0.0
    floor_m = (step.points[:, : Z_M + 1] @ Mount(tilt_deg=tilt_deg).axes)[:, :2]
    still = np.abs(step.points[:, DOPPLER_M_S]) < _MOVING_M_S
    edges = (0, 1), (-half_m, half_m), (near_m, near_m + _FLOOR_SIDE_M)
    points, _ = np.histogramdd(np.column_stack([still, floor_m]), (2, side, side), edges)
    pixels = np.minimum(96 * np.log2(1 + points), 255).astype(np.uint8)
    header = MapsMessage(
        sensor=sensor,
        stream="",
        view="above",
        rows=side,
        columns=side,
        min_range_m=near_m,
        max_range_m=near_m + _FLOOR_SIDE_M,
        macro_speeds_m_s=(-half_m, half_m),
        micro_speeds_m_s=(-half_m, half_m),
    )
    return header, pixels.tobytes()


def _range_doppler(
    sensor: str, profile: ChirpProfile, rdi: RdiFrame, max_side: int
) -> tuple[MapsMessage, bytes]:
    """0 is about the noise floor, and 255 is `SPAN_DB` above it."""
    antennas, _, chirps, range_bins = rdi.values.shape
    power = (
        np.square(rdi.values, dtype=np.float32).reshape(antennas, 2, 2, chirps, range_bins).sum(axis=(0, 2))
    )
    decibels = 10 * np.log10(_shrink(_shrink(power, 1, max_side), 2, max_side) + 1)
    # Noise falls with range. In the micro map a person can fill a whole range bin, so it gets one floor.
    decibels[0] -= np.median(decibels[0], axis=0)
    decibels[1] -= np.quantile(decibels[1], 0.25)
    pixels = np.clip(decibels * (255 / SPAN_DB), 0, 255).astype(np.uint8)
    macro_m_s, micro_m_s = profile.velocity_axis_m_s, profile.micro_velocity_axis_m_s
    header = MapsMessage(
        sensor=sensor,
        stream="",
        rows=pixels.shape[1],
        columns=pixels.shape[2],
        max_range_m=range_bins * profile.range_resolution_m,
        macro_speeds_m_s=(float(macro_m_s[0]), float(macro_m_s[-1])),
        micro_speeds_m_s=(float(micro_m_s[0]), float(micro_m_s[-1])),
    )
    return header, pixels.tobytes()


def _shrink(
    power: Float32[np.ndarray, "2 doppler range"], axis: int, max_side: int
) -> Float32[np.ndarray, "2 row column"]:
    length = power.shape[axis]
    starts = np.linspace(0, length, min(length, max_side), endpoint=False).astype(int)
    return np.maximum.reduceat(power, starts, axis)
