"""Chirp profiles drawn at random, over the boards and configs that the shipped model covers. No torch."""

import math

import msgspec
import numpy as np

from edge.counting.coverage import Envelope
from edge.radar import SPEED_OF_LIGHT_M_S, ChirpProfile
from edge.radar.bgt60 import REFERENCE_PROFILE, antenna_positions_m
from edge.recordings import FIRMWARE_CFG, read_profile

# What `random_profile` and the point simulator span, with a margin.
CHIRP_COVERAGE: Envelope = {
    "centre_frequency_ghz": (57.0, 82.0),
    "range_resolution_m": (0.034, 0.4),
    "max_range_m": (2.95, 10.0),
    "max_velocity_m_s": (0.7, 40.0),
    "speed_resolution_m_s": (0.005, 1.9),
    "chirps": (16, 512),
    "frame_period_s": (0.018, 0.275),
    "antennas": (1, 16),
}
POINT_COVERAGE: Envelope = {"frame_period_s": (0.01, 0.35)}

_ROW = [(0, 0), (1, 0), (2, 0), (3, 0)]
_SQUARE = [(0, 0), (0, 1), (1, 1), (1, 0)]
# The receivers' and the transmitters' places in half wavelengths, and how often to draw each array.
_TI_ARRAYS = [
    (_ROW, [(0, 0), (4, 0)], 0.42),
    (_ROW, [(0, 0), (2, 1), (4, 0)], 0.16),
    (_ROW, [(0, 0)], 0.13),
    (_SQUARE, [(0, 0), (2, 0), (2, -2)], 0.1),
    (_SQUARE, [(0, 0), (2, -2), (0, -2)], 0.05),
    (_ROW[:2], [(0, 0)], 0.03),
    (_ROW[:1], [(0, 0)], 0.03),
    (_ROW, [(0, 0), (0, 0)], 0.08),  # a board whose antennas are unknown
]
# Larger frames give the same evidence, and take longer to simulate.
_MOST_SAMPLES_A_FRAME = 70_000


def random_profile(random: np.random.Generator) -> ChirpProfile:
    match random.choice(4, p=[0.2, 0.24, 0.18, 0.38]):
        case 0:
            return REFERENCE_PROFILE
        case 1:
            return _random_infineon(random)
        case 2:
            return read_profile(FIRMWARE_CFG / "iwr6843_room.cfg")
    return _random_ti(random)


def _random_infineon(random: np.random.Generator) -> ChirpProfile:
    receivers = [[1, 2, 3], [1, 2, 3], [1, 3], [3], [3]][random.integers(5)]
    bandwidth_hz = 1e9 if random.random() < 0.55 else _spread(random, 0.42e9, 3e9)
    samples = 64 if bandwidth_hz < 1.1e9 and random.random() < 0.25 else 128 if bandwidth_hz < 1.9e9 else 256
    chirps = int(random.choice([16, 32, 64, 128], p=[0.15, 0.25, 0.53, 0.07]))
    frame_period_s = float(random.choice([0.05, 0.077, 0.1, 0.15, 0.2], p=[0.25, 0.15, 0.4, 0.1, 0.1]))
    return msgspec.structs.replace(
        REFERENCE_PROFILE,
        bandwidth_hz=bandwidth_hz,
        samples=samples,
        rx=len(receivers),
        antenna_positions_m=antenna_positions_m(receivers),
        chirps=chirps,
        chirp_period_s=min(_spread(random, 200e-6, 900e-6), 0.9 * frame_period_s / chirps),
        frame_period_s=frame_period_s,
    )


def _random_ti(random: np.random.Generator) -> ChirpProfile:
    rx, tx, _ = _TI_ARRAYS[random.choice(len(_TI_ARRAYS), p=[array[2] for array in _TI_ARRAYS])]
    start_frequency_hz, resolution_m = float(random.choice([60.2e9, 77e9])), _spread(random, 0.038, 0.36)
    wavelength_m = SPEED_OF_LIGHT_M_S / (start_frequency_hz + SPEED_OF_LIGHT_M_S / (4 * resolution_m))
    max_range_m = random.uniform(3.5, 7) if random.random() < 0.25 else random.uniform(8, 12)
    samples = max(32, 8 * math.ceil(max_range_m / resolution_m / 8))
    chirps = int(random.choice([16, 32, 48, 64, 96, 128, 224], p=[0.17, 0.3, 0.08, 0.2, 0.1, 0.12, 0.03]))
    chirps = max(16, min(chirps, _MOST_SAMPLES_A_FRAME // (len(rx) * len(tx) * samples) // 8 * 8))
    frame_period_s = float(random.choice([0.025, 0.05, 0.1, 0.15, 0.25], p=[0.05, 0.3, 0.48, 0.09, 0.08]))
    places = [(wavelength_m / 2 * (a + c), wavelength_m / 2 * (b + d)) for a, b in tx for c, d in rx]
    return ChirpProfile(
        start_frequency_hz=start_frequency_hz,
        bandwidth_hz=SPEED_OF_LIGHT_M_S / (2 * resolution_m),
        sample_rate_hz=5e6,
        samples=samples,
        chirps=chirps,
        rx=len(rx),
        tx=len(tx),
        chirp_period_s=min(wavelength_m / 4 / _spread(random, 0.8, 14), 0.9 * frame_period_s / chirps),
        frame_period_s=frame_period_s,
        complex_samples=True,
        antenna_positions_m=tuple(places) if len(set(tx)) == len(tx) else None,
    )


def _spread(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
