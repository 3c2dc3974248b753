"""Corrects the profiles that 0.1.0 stored, which followed the board configs too literally."""

from msgspec.structs import replace

from edge.radar import ChirpProfile, bgt60


def corrected(profile: ChirpProfile) -> ChirpProfile:
    """Infineon's sweep was the whole ramp, not its sampled part, and TI's antennas were mirrored."""
    if profile.adc_range == bgt60.ADC_RANGE and not profile.complex_samples:
        return bgt60.with_sampled_sweep(profile)
    if profile.antenna_positions_m and profile.adc_range and profile.adc_range[0] < 0:
        first_left, first_up = profile.antenna_positions_m[0]
        positions_m = tuple((first_left - left, up - first_up) for left, up in profile.antenna_positions_m)
        return replace(profile, antenna_positions_m=positions_m)
    return profile
