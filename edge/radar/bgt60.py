"""The BGT60TR13C's antennas and ADC, and the profile that benchmarks refer to."""

from collections.abc import Sequence

from edge.radar.profile import ChirpProfile

ADC_RANGE = (0, 4095)

# An L, half a wavelength apart: RX1 and RX3 give azimuth, RX2 and RX3 elevation.
_RX_POSITIONS_M = {1: (0.0025, 0.0), 2: (0.0, 0.0025), 3: (0.0, 0.0)}


def antenna_positions_m(rx_antennas: Sequence[int]) -> tuple[tuple[float, float], ...]:
    return tuple(_RX_POSITIONS_M[number] for number in rx_antennas)


REFERENCE_PROFILE = ChirpProfile(
    start_frequency_hz=60.5e9,
    bandwidth_hz=1e9,
    sample_rate_hz=2e6,
    samples=128,
    chirps=64,
    rx=3,
    chirp_period_s=391.55e-6,
    frame_period_s=0.05,
    adc_range=ADC_RANGE,
    antenna_positions_m=antenna_positions_m([1, 2, 3]),
)
