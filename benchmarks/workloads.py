"""Simulated inputs that the speed benchmarks share."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from edge.radar import Frame, PointFrame, PointProfile, Profile, Step, Stepper
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, read_profile
from edge.simulation import MIXED, simulate_points, simulate_room

TI_CONFIG = Path(__file__).with_name("ti_large.cfg")
TI_PROFILE = read_profile(TI_CONFIG)
TI_ROOM_PROFILE = read_profile(FIRMWARE_CFG / "iwr6843_room.cfg")
POINT_PROFILE = PointProfile(frame_period_s=0.05)
NAMES = {
    REFERENCE_PROFILE: "Reference",
    TI_ROOM_PROFILE: "TI, 8 antennas",
    TI_PROFILE: "TI 12 × 128 × 256",
    POINT_PROFILE: "Points",
}


@cache
def frames_of(profile: Profile) -> list[Frame | PointFrame]:
    """A room with three people."""
    simulate = simulate_points if isinstance(profile, PointProfile) else simulate_room
    return list(simulate(profile, 4 if profile == TI_PROFILE else 20, seed=11, people=3, habits=MIXED))


@cache
def steps_of(profile: Profile) -> list[Step]:
    return list(filter(None, map(Stepper(profile).feed, frames_of(profile))))


@dataclass(frozen=True)
class Looped:
    """A short scene, repeated with rising frame numbers."""

    profile: Profile
    seconds: float

    def __iter__(self) -> Iterator[Frame | PointFrame]:
        period_s, frames = self.profile.frame_period_s, itertools.cycle(frames_of(self.profile))
        for number in range(round(self.seconds / period_s)):
            yield replace(next(frames), number=number, time_s=number * period_s)
