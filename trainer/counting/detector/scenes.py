"""Simulated scenes as evidence, with where everyone is. No torch: worker processes import this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from jaxtyping import Float32

from edge.counting.evidence.grid import GRID_RANGE_M, Snapshot
from edge.counting.evidence.history import Recipe
from edge.counting.memory import evidence_for
from edge.radar import ChirpProfile, PointProfile
from edge.radar.step import Step, StepClock, Stepper
from edge.simulation import (
    MIXED,
    ONLY_BREATHING,
    WALKING,
    Habits,
    SimulatedPoints,
    SimulatedRoom,
    Site,
    random_site,
    simulate_points,
    simulate_room,
)
from edge.simulation.people.traffic import People
from edge.stream.packing import as_received
from trainer.counting.detector.profiles import random_profile

Kind = Literal["chirps", "points"]
# Each person's range in metres and azimuth in radians.
Places = Float32[np.ndarray, "person 2"]

_SECONDS = {"chirps": 9.0, "points": 20.0}
_PLOTS = {
    "chirps": {"steady": 0.48, "change": 0.14, "empty": 0.14, "still": 0.08, "close": 0.16},
    "points": {
        "steady": 0.5,
        "change": 0.12,
        "leaves": 0.1,
        "settles": 0.08,
        "empty": 0.1,
        "still": 0.04,
        "close": 0.06,
    },
}
_SITTING = Habits(walk=0.08, stand=0.07, sit=0.85, fidget=0.5)
_IN_LANES = Habits(walk=1, in_lanes=True)
_HABITS = {
    "chirps": (MIXED, MIXED, MIXED, WALKING, WALKING, _SITTING, None, None, None, None),
    "points": (MIXED, MIXED, WALKING, WALKING, _IN_LANES, _IN_LANES, _SITTING, _SITTING, None, None),
}
_COUNT_SHARES = {
    "chirps": np.array([18, 17, 15, 12, 10, 9, 8, 8, 2, 1]) / 100,
    "points": np.array([30, 21, 16, 11, 9, 5, 3, 3, 1, 1]) / 100,
}


@dataclass(frozen=True)
class Scene:
    """An unbroken run of steps from start-up, as the detector's input is made from them."""

    recipe: Recipe
    snapshots: Sequence[Snapshot]
    places: Sequence[Places]
    watched: Float32[np.ndarray, " range"]
    resolution: tuple[float, ...]
    has_angle: bool


@dataclass(frozen=True)
class SceneSeries:
    """An endless, numbered series of scenes, each in a room of its own.

    Series with different `seed` or `held_out` share no room. Held-out rooms have mechanisms that the others
    never have: bodies that are loose clouds of scatterers, and bounces off two walls in turn.
    """

    kind: Kind
    seed: int = 0
    held_out: bool = False
    profiles: Sequence[ChirpProfile] = ()

    def scene(self, index: int) -> Scene:
        return scene_of(self.room(index))

    def room(self, index: int) -> SimulatedRoom | SimulatedPoints:
        seed = ((2 * self.seed + self.held_out + 1) << 40) + index
        random = np.random.default_rng(seed)
        profile = self._profile(random)
        count = 1 + int(random.choice(10, p=_COUNT_SHARES[self.kind]))
        site, seconds = _varied(random_site(profile, seed, count), random), _SECONDS[self.kind]
        if self.held_out:
            site = with_unseen_mechanisms(site)
        habits = _HABITS[self.kind][random.integers(10)]
        people: People = count
        plots = _PLOTS[self.kind]
        match random.choice(list(plots), p=list(plots.values())):
            # Someone who leaves and someone who sits down both stop giving points. These show the difference.
            case "leaves":
                people = [(0.0, 1), (random.uniform(0.2, 0.6) * seconds, 0)]
            case "settles":
                people, habits = (
                    [(0.0, 0), (random.uniform(0.5, 4), 1)],
                    Habits(stand=0.1, sit=1, fidget=random.random()),
                )
            case "change":
                before, after = random.permutation([count - 1, count]).tolist()
                people = [(0.0, before), (random.uniform(0.25, 0.9) * seconds, after)]
            case "empty":
                people, (fans, curtains) = 0, random.integers(3, size=2).tolist()
                site = replace(site, fans=fans, curtains=curtains, pets=int(random.random() < 0.25))
            case "still":
                people, habits = (1 if random.random() < 0.5 else count), ONLY_BREATHING
            case "close":
                people, site = int(random.choice([1, 1, 1, 1, 2])), _on_a_desk(site, random)
                habits = Habits(*random.uniform([0, 0, 0.2, 0.1], [0.5, 0.5, 1, 1]))
        if isinstance(profile, PointProfile):
            return simulate_points(profile, seconds, seed, people, site=site, habits=habits)
        return simulate_room(profile, seconds, seed, people, site=site, habits=habits)

    def _profile(self, random: np.random.Generator) -> ChirpProfile | PointProfile:
        if self.kind == "points":
            return PointProfile(frame_period_s=float(random.choice([0.055, 0.1, 0.1, 0.125, 0.25])))
        return (
            self.profiles[int(random.integers(len(self.profiles)))]
            if self.profiles
            else random_profile(random)
        )


def with_unseen_mechanisms(site: Site) -> Site:
    return replace(site, body="cloud", corner_bounces=True)


def scene_of(room: SimulatedRoom | SimulatedPoints) -> Scene:
    evidence = evidence_for(room.profile)
    steps = [(evidence.snapshot(step), places) for step, places in labelled_steps(room) if not step.fault]
    snapshots, places = [step[0] for step in steps], [step[1] for step in steps]
    return Scene(
        evidence.recipe, snapshots, places, evidence.watched, evidence.resolution, evidence.has_angle
    )


def labelled_steps(room: SimulatedRoom | SimulatedPoints) -> Iterator[tuple[Any, Places]]:
    """The steps that serve would receive. The chirps between them are not simulated in full."""
    steps: Iterator[tuple[Step, Places]]
    if isinstance(room, SimulatedRoom):
        steps = room.rdi_frames(StepClock(room.profile).is_step, GRID_RANGE_M)
    else:
        stepper = Stepper(room.profile)
        steps = ((step, frame.places) for frame in room if (step := stepper.feed(frame)))
    return ((as_received(step), places) for step, places in steps)


def _varied(site: Site, random: np.random.Generator) -> Site:
    """Some rooms echo far less than the usual ones, and some have strong static reflectors."""
    if random.random() < 0.25:
        quiet = random.uniform(0.05, 0.7)
        site = replace(site, ringing=site.ringing * quiet, reverberation=site.reverberation * quiet)
    if random.random() < 0.2:
        site = replace(site, clutter_db=random.uniform(10, 24), wall_reflection=random.uniform(0.3, 0.8))
    if random.random() < 0.15:
        site = replace(site, snr_db=site.snr_db - random.uniform(0, 10))
    return replace(site, personal_space_m=0.3) if random.random() < 0.15 else site


def _on_a_desk(site: Site, random: np.random.Generator) -> Site:
    """With people close by, as boards are first tried out, in a room that echoes more than most."""
    uniform = random.uniform
    return replace(
        site,
        sensor_m=(*site.sensor_m[:2], uniform(0.8, 1.3)),
        tilt_rad=0.0,
        reach_m=uniform(0.6, 2.2),
        table=False,
        wall_reflection=uniform(0.2, 0.8),
        furniture_reflection=uniform(0.2, 1.0),
        reverberation=uniform(0.05, 0.4),
        ringing=uniform(0.15, 0.7) ** 2,
        reverberation_m=uniform(0.7, 2.5) ** 2,
        clutter_db=uniform(0, 20),
    )
