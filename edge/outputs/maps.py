"""An RDI as two small pictures for people."""

import numpy as np
from jaxtyping import Float32

from edge.radar import ChirpProfile, RdiFrame
from edge.stream.messages import VERSION, MapsMessage

SPAN_DB = 48


def draw_maps(
    sensor: str, stream: str, profile: ChirpProfile, rdi: RdiFrame, max_side: int = 128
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
        version=VERSION,
        sensor=sensor,
        stream=stream,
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
