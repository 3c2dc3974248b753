"""The BGT60TR13C's antennas and ADC, and the profile that benchmarks refer to."""

from collections.abc import Sequence

from msgspec.structs import replace

from edge.radar.profile import ChirpProfile

ADC_RANGE = (0, 4095)
FIFO_SAMPLES = 16384
# The ramp runs for this long before the first sample.
_ADC_DELAY_S = 3.1125e-6

# An L, half a wavelength apart: RX1 and RX3 give azimuth, RX2 and RX3 elevation.
_RX_POSITIONS_M = {1: (0.0025, 0.0), 2: (0.0, 0.0025), 3: (0.0, 0.0)}


def antenna_positions_m(rx_antennas: Sequence[int]) -> tuple[tuple[float, float], ...]:
    return tuple(_RX_POSITIONS_M[number] for number in rx_antennas)


def with_sampled_sweep(profile: ChirpProfile) -> ChirpProfile:
    """Infineon's configs give the whole ramp, but range follows from the part that is sampled."""
    ramp_s = _ADC_DELAY_S + profile.samples / profile.sample_rate_hz
    return _starting_later(profile, profile.bandwidth_hz * _ADC_DELAY_S / ramp_s)


def with_whole_ramp(profile: ChirpProfile) -> ChirpProfile:
    """The inverse of `with_sampled_sweep`."""
    sampled_s = profile.samples / profile.sample_rate_hz
    return _starting_later(profile, -profile.bandwidth_hz * _ADC_DELAY_S / sampled_s)


def _starting_later(profile: ChirpProfile, skipped_hz: float) -> ChirpProfile:
    if not 57e9 <= profile.start_frequency_hz <= 64e9:  # another radar's data, saved in Infineon's layout
        return profile
    return replace(
        profile,
        start_frequency_hz=profile.start_frequency_hz + skipped_hz,
        bandwidth_hz=profile.bandwidth_hz - skipped_hz,
    )


REFERENCE_PROFILE = with_sampled_sweep(
    ChirpProfile(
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
)
