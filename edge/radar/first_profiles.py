"""Converts to and from the profiles that 0.1.0 made, which followed the board configs too literally."""

from msgspec.structs import replace

from edge.radar import bgt60
from edge.radar.profile import ChirpProfile


def has_whole_ramp(profile: ChirpProfile) -> bool:
    """Whether it is as 0.1.0 copied it from an Infineon config. A sampled part is not in whole hertz."""
    return _is_infineon(profile) and profile.start_frequency_hz % 1 == profile.bandwidth_hz % 1 == 0


def corrected(profile: ChirpProfile) -> ChirpProfile:
    """Infineon's sweep was the whole ramp, not its sampled part, and TI's antennas were mirrored."""
    return bgt60.with_sampled_sweep(profile) if has_whole_ramp(profile) else _mirrored_if_ti(profile)


def uncorrected(profile: ChirpProfile) -> ChirpProfile:
    """The profile that 0.1.0 made for the same sensor, and trained its models on."""
    if _is_infineon(profile) and not has_whole_ramp(profile):
        return bgt60.with_whole_ramp(profile)
    return _mirrored_if_ti(profile)


def _is_infineon(profile: ChirpProfile) -> bool:
    return profile.adc_range == bgt60.ADC_RANGE and not profile.complex_samples


def _mirrored_if_ti(profile: ChirpProfile) -> ChirpProfile:
    if profile.antenna_positions_m and profile.adc_range and profile.adc_range[0] < 0:
        first_left, first_up = profile.antenna_positions_m[0]
        positions_m = tuple((first_left - left, up - first_up) for left, up in profile.antenna_positions_m)
        return replace(profile, antenna_positions_m=positions_m)
    return profile
