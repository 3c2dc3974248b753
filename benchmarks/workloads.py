"""Simulated inputs that the speed benchmarks share."""

import itertools
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import msgspec

from edge.counting import SHIPPED_MODEL
from edge.counting.coverage import envelope_of
from edge.radar import ChirpProfile, Frame, FrontEnd, RdiFrame
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import read_profile
from edge.runtime.card import read_card, write_card
from edge.simulation import MIXED, simulate_room

TI_CONFIG = Path(__file__).with_name("ti_large.cfg")
TI_PROFILE = read_profile(TI_CONFIG)
PROFILES = {"Reference": REFERENCE_PROFILE, "TI 12 × 128 × 256": TI_PROFILE}


@cache
def frames_of(profile: ChirpProfile) -> list[Frame]:
    seconds = 20 if profile == REFERENCE_PROFILE else 4
    return list(simulate_room(profile, seconds, seed=11, people=3, habits=MIXED))


@cache
def rdis_of(profile: ChirpProfile) -> list[RdiFrame]:
    return list(map(FrontEnd(profile).process, frames_of(profile)))


@dataclass(frozen=True)
class Looped:
    """A short scene, repeated with rising frame numbers."""

    profile: ChirpProfile
    seconds: float | None = None

    def __iter__(self) -> Iterator[Frame]:
        period_s = self.profile.frame_period_s
        numbers = itertools.count() if self.seconds is None else range(round(self.seconds / period_s))
        for number, frame in zip(numbers, itertools.cycle(frames_of(self.profile))):
            yield replace(frame, number=number, time_s=number * period_s)


def model_covering(profile: ChirpProfile, scratch: Path, name: str = "timing") -> Path:
    folder = shutil.copytree(SHIPPED_MODEL, scratch / name, dirs_exist_ok=True)
    card = read_card(folder)
    details = card.details | {"covers": [*card.details["covers"], envelope_of([profile])]}
    write_card(folder, msgspec.structs.replace(card, name=name, details=details))
    return folder
