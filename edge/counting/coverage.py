"""Which chirp profiles a model may run on."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from edge.counting.grid import antenna_pairs
from edge.errors import RadarEdgeError
from edge.radar import SPEED_OF_LIGHT_M_S, ChirpProfile, PointProfile
from edge.runtime import read_card

SHIPPED_MODEL = Path(__file__).parent / "shipped"
MIN_CHIRPS = 4
MAX_FRAME_PERIOD_S = 1.0

# The lowest and highest value of each quantity, for one family of profiles.
Envelope = dict[str, tuple[float, float]]

# How to read a quantity, and by what factor it may lie outside what training saw.
_QUANTITIES: dict[str, tuple[Callable[[ChirpProfile], float], float]] = {
    "centre_frequency_ghz": (lambda profile: SPEED_OF_LIGHT_M_S / profile.wavelength_m / 1e9, 1.05),
    "range_resolution_m": (lambda profile: profile.range_resolution_m, 1.1),
    "max_velocity_m_s": (lambda profile: profile.max_velocity_m_s, 1.1),
    "frame_period_s": (lambda profile: profile.frame_period_s, 1.1),
    "micro_window_s": (lambda profile: profile.micro_window_s, 1.1),
    "antennas": (lambda profile: profile.antennas, 1),
    "angle_axes": (lambda profile: sum(bool(antenna_pairs(profile, axis)[0]) for axis in (0, 1)), 1),
}


def envelope_of(profiles: Iterable[ChirpProfile]) -> Envelope:
    family = set(profiles)
    return {
        name: (round(min(map(read, family)) / slack, 5), round(max(map(read, family)) * slack, 5))
        for name, (read, slack) in _QUANTITIES.items()
    }


def check_countable(profile: ChirpProfile) -> None:
    if profile.chirps < MIN_CHIRPS:
        raise RadarEdgeError(
            f"Counting needs at least {MIN_CHIRPS} chirps a frame to tell motion from noise, and this "
            f"profile has {profile.chirps}. Record with more chirps or loops."
        )
    if profile.frame_period_s > MAX_FRAME_PERIOD_S:
        raise RadarEdgeError(
            f"Counting needs a frame at least every {MAX_FRAME_PERIOD_S:g} s, and this profile has one every "
            f"{profile.frame_period_s:g} s. Record with a shorter frame period."
        )


def shortfalls(envelopes: Sequence[Envelope], profile: ChirpProfile) -> list[str]:
    """How the profile misses the nearest envelope; empty if it lies in one."""
    values = {name: read(profile) for name, (read, _) in _QUANTITIES.items()}
    misses = [
        [
            f"{name} is {values[name]:.3g}, outside {low:.3g} to {high:.3g}"
            for name, (low, high) in envelope.items()
            if name in values and not low <= values[name] <= high
        ]
        for envelope in envelopes
    ]
    return min(misses, key=len, default=["its card lists no profile"])


def why_not_countable(profile: ChirpProfile | PointProfile) -> str | None:
    """Why the shipped model cannot count from this profile, or None if it can. It reads only the card."""
    if isinstance(profile, PointProfile):
        return "The shipped model counts from chirps, not from point clouds."
    try:
        check_countable(profile)
    except RadarEdgeError as error:
        return str(error)
    if misses := shortfalls(_shipped_envelopes(), profile):
        return f"The shipped model does not cover it: {'; '.join(misses)}."
    return None


@cache
def _shipped_envelopes() -> list[Envelope]:
    return read_card(SHIPPED_MODEL).details["covers"]
