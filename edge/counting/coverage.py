"""Which profiles a model may run on, and what to change in a config that it does not cover."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from edge.counting.classifier.grid import antenna_pairs
from edge.counting.evidence.grid import RANGE_AXIS_M, RANGE_STEP_M, RangeGates, open_ranges
from edge.errors import RadarEdgeError
from edge.radar import SPEED_OF_LIGHT_M_S, ChirpProfile, PointProfile, Profile
from edge.runtime import read_card

SHIPPED_MODEL = Path(__file__).parent / "shipped" / "chirps"
SHIPPED_POINT_MODEL = Path(__file__).parent / "shipped" / "points"
MIN_CHIRPS = 4
MAX_FRAME_PERIOD_S = 1.0
MIN_WATCHED_M = 0.75

# The lowest and highest value of each quantity, for one family of profiles.
Envelope = dict[str, tuple[float, float]]


class _Quantity(NamedTuple):
    """`slack` is the factor by which it may lie outside what training saw. The rest name its setting."""

    read: Callable[[Any], float]
    slack: float
    in_ti_config: str
    in_infineon_config: str


_SWEEP = "the slope, samples or rate in profileCfg", "start_frequency_Hz and end_frequency_Hz"
_ANTENNAS = "channelCfg, or the board's name", "rx_antennas"
_QUANTITIES = {
    "centre_frequency_ghz": _Quantity(
        lambda profile: SPEED_OF_LIGHT_M_S / profile.wavelength_m / 1e9,
        1.05,
        "the start frequency in profileCfg",
        "start_frequency_Hz",
    ),
    "range_resolution_m": _Quantity(lambda profile: profile.range_resolution_m, 1.1, *_SWEEP),
    "max_range_m": _Quantity(
        lambda profile: min(profile.max_range_m, RANGE_AXIS_M[-1].item()),
        1.1,
        "the slope or rate in profileCfg",
        "num_samples_per_chirp or the sweep",
    ),
    "max_velocity_m_s": _Quantity(
        lambda profile: profile.max_velocity_m_s,
        1.1,
        "the idle time in profileCfg",
        "chirp_repetition_time_s",
    ),
    "speed_resolution_m_s": _Quantity(
        lambda profile: 2 * profile.max_velocity_m_s / profile.chirps,
        1.1,
        "the loops in frameCfg",
        "num_chirps_per_frame",
    ),
    "chirps": _Quantity(lambda profile: profile.chirps, 1, "the loops in frameCfg", "num_chirps_per_frame"),
    "frame_period_s": _Quantity(
        lambda profile: profile.frame_period_s, 1.1, "the period in frameCfg", "frame_repetition_time_s"
    ),
    "micro_window_s": _Quantity(
        lambda profile: profile.micro_window_s,
        1.1,
        "the loops or period in frameCfg",
        "num_chirps_per_frame or frame_repetition_time_s",
    ),
    "antennas": _Quantity(lambda profile: profile.antennas, 1, *_ANTENNAS),
    "angle_axes": _Quantity(
        lambda profile: sum(bool(antenna_pairs(profile, axis)[0]) for axis in (0, 1)), 1, *_ANTENNAS
    ),
}


def envelope_of(profiles: Iterable[Profile]) -> Envelope:
    family = [_values(profile) for profile in set(profiles)]
    return {
        name: (
            round(min(values[name] for values in family) / _QUANTITIES[name].slack, 5),
            round(max(values[name] for values in family) * _QUANTITIES[name].slack, 5),
        )
        for name in family[0]
    }


def check_countable(profile: Profile) -> None:
    """What no model can do without."""
    if isinstance(profile, ChirpProfile) and profile.chirps < MIN_CHIRPS:
        raise RadarEdgeError(
            f"Counting needs at least {MIN_CHIRPS} chirps a frame to tell motion from noise, and this "
            f"profile has {profile.chirps}. Change {_setting('chirps', profile)}."
        )
    if profile.frame_period_s > MAX_FRAME_PERIOD_S:
        raise RadarEdgeError(
            f"Counting needs a frame at least every {MAX_FRAME_PERIOD_S:g} s, and this profile has one every "
            f"{profile.frame_period_s:g} s. Change {_setting('frame_period_s', profile)}."
        )


def check_watched(profile: Profile, range_bins: int | None, excluded_ranges_m: RangeGates) -> None:
    """A sensor that is left nothing to look at would read as an empty room."""
    is_open = open_ranges(excluded_ranges_m)
    if isinstance(profile, ChirpProfile):
        if range_bins in (None, profile.range_bins) and not excluded_ranges_m:
            return
        is_open = is_open[(range_bins or profile.range_bins) * profile.range_resolution_m > RANGE_AXIS_M]
    if (watched_m := is_open.sum() * RANGE_STEP_M) < MIN_WATCHED_M:
        raise RadarEdgeError(
            f"The maximum range and the excluded ranges leave {watched_m:.2g} m to watch, and counting "
            f"needs {MIN_WATCHED_M} m. Raise the one or narrow the others."
        )


def shortfalls(envelopes: Sequence[Envelope], profile: Profile) -> list[str]:
    """How the profile misses the nearest envelope; empty if it lies in one."""
    values = _values(profile)
    misses = [
        [
            f"{name} is {values[name]:.3g}, outside {low:.3g} to {high:.3g} "
            f"(change {_setting(name, profile)})"
            for name, (low, high) in envelope.items()
            if name in values and not low <= values[name] <= high
        ]
        for envelope in envelopes
    ]
    return min(misses, key=len, default=["its card lists no profile"])


def why_not_countable(profile: Profile) -> str | None:
    """Why the shipped model cannot count from this profile, or None if it can. It reads only the card."""
    try:
        check_countable(profile)
    except RadarEdgeError as error:
        return str(error)
    folder = SHIPPED_POINT_MODEL if isinstance(profile, PointProfile) else SHIPPED_MODEL
    if misses := shortfalls(_envelopes(folder), profile):
        return f"The shipped model does not cover it: {'; '.join(misses)}."
    return None


def _values(profile: Profile) -> dict[str, float]:
    names = _QUANTITIES if isinstance(profile, ChirpProfile) else ["frame_period_s"]
    return {name: _QUANTITIES[name].read(profile) for name in names}


def _setting(name: str, profile: Profile) -> str:
    is_infineon = isinstance(profile, ChirpProfile) and not profile.complex_samples
    return _QUANTITIES[name].in_infineon_config if is_infineon else _QUANTITIES[name].in_ti_config


@cache
def _envelopes(folder: Path) -> list[Envelope]:
    return read_card(folder).details["covers"]
