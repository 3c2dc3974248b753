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
from edge.simulation.people.traffic import People, Traffic
from edge.stream.packing import as_received
from trainer.counting.detector.profiles import random_profile

Kind = Literal["chirps", "points"]
# Each person's range in metres and azimuth in radians.
Places = Float32[np.ndarray, "person 2"]

_SECONDS = {"chirps": 9.0, "points": 20.0}
_LONGEST_RUN_UP_S = 7.0
_CLEAN_EVERY = 4
# TI's low-power boards give no speed for minor motion.
_NO_SPEED_SHARE = 0.04
# On firmware that gives more, a lone pet gives as many points as a person does on other firmware.
_MOST_POINTS_PER_S_FOR_LONE_PETS = 120.0
_PLOTS = {
    "chirps": {"steady": 0.48, "change": 0.13, "empty": 0.12, "still": 0.08, "close": 0.14, "exercise": 0.05},
    "points": {
        "steady": 0.42,
        "change": 0.1,
        "leaves": 0.08,
        "settles": 0.06,
        "empty": 0.1,
        "still": 0.04,
        "close": 0.06,
        "exercise": 0.14,
    },
}
# The confidence is fitted on longer scenes, in which more people come and go.
_LONG_SECONDS = {"chirps": 36.0, "points": 70.0}
_LONG_PLOTS = {
    "steady": 0.32,
    "traffic": 0.2,
    "visit": 0.16,
    "sits": 0.1,
    "empty": 0.1,
    "still": 0.04,
    "close": 0.04,
    "exercise": 0.04,
}
_SITTING = Habits(walk=0.08, stand=0.07, sit=0.85, fidget=0.5)
_IN_LANES = Habits(walk=1, in_lanes=True)
_HABITS = {
    "chirps": (MIXED, MIXED, MIXED, WALKING, WALKING, _SITTING, None, None, None, None),
    "points": (MIXED, MIXED, WALKING, WALKING, _IN_LANES, _IN_LANES, _SITTING, _SITTING, None, None),
}
_COUNT_SHARES = {
    "chirps": np.array([21, 19, 16, 12, 9, 8, 7, 6, 1, 1]) / 100,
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

    Series that differ in `seed`, `held_out` or `long` share no room. Held-out rooms have mechanisms that the
    others never have: bodies that are loose clouds of scatterers, and bounces off two walls in turn.
    """

    kind: Kind
    seed: int = 0
    held_out: bool = False
    profiles: Sequence[ChirpProfile] = ()
    long: bool = False

    def scene(self, index: int) -> Scene:
        """Every other scene of chirps starts with a full micro window, as a sensor that has run a while."""
        room = self.room(index)
        if (
            isinstance(room, SimulatedRoom)
            and index % 2
            and not self.long
            and not isinstance(room.people, Traffic)
        ):
            late_s = min(room.profile.micro_window_s, _LONGEST_RUN_UP_S)
            people = [(time_s and time_s + late_s, count) for time_s, count in room.people]
            return scene_of(replace(room, seconds=_SECONDS[self.kind] + late_s, people=people), late_s)
        return scene_of(room)

    def room(self, index: int) -> SimulatedRoom | SimulatedPoints:
        seed = ((2 * self.seed + self.held_out + 1) << 40) + (self.long << 39) + index
        random = np.random.default_rng(seed)
        profile = self._profile(random)
        count = 1 + int(random.choice(10, p=_COUNT_SHARES[self.kind]))
        site, seconds = (
            _varied(random_site(profile, seed, count), random),
            (_LONG_SECONDS if self.long else _SECONDS)[self.kind],
        )
        if self.held_out:
            site = with_unseen_mechanisms(site)
        habits = _HABITS[self.kind][random.integers(10)]
        people: People = count
        plots = _LONG_PLOTS if self.long else _PLOTS[self.kind]
        match random.choice(list(plots), p=list(plots.values())):
            # Someone who leaves and someone who sits down both stop giving points. These show the difference.
            case "leaves":
                people = [(0.0, 1), (random.uniform(0.2, 0.6) * seconds, 0)]
            case "settles":
                people, habits = (
                    [(0.0, 0), (random.uniform(0.5, 4), 1)],
                    Habits(stand=0.1, sit=1, fidget=random.random()),
                )
            case "traffic":
                people = Traffic(int(random.integers(count + 1)), min(8, count + 1), seconds / 3)
            case "visit":
                arrives_s, leaves_s = random.uniform([-0.1, 0.45], [0.3, 0.85]) * seconds
                people = [(0.0, 0), (arrives_s, 1)] if arrives_s > 0 else [(0.0, 1)]
                people.append((leaves_s, 0))
            case "sits":
                people = [(0.0, 0), (random.uniform(0.02, 0.2) * seconds, 1 + int(random.random() < 0.25))]
                habits = Habits(sit=1, fidget=random.uniform(0, 0.5))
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
                walk, stand, sit, fidget = random.uniform([0, 0, 0.2, 0.1], [0.5, 0.5, 1, 1])
                habits = Habits(walk, stand, sit, fidget, exercise=random.uniform(0, 0.5))
            case "exercise":
                people = 1 if random.random() < 0.6 else count
                habits = Habits(walk=0.05, stand=0.05, exercise=1, fidget=random.random())
                site = replace(site, reach_m=min(site.reach_m, random.uniform(2, 8)))
        if isinstance(profile, PointProfile):
            room = simulate_points(profile, seconds, seed, people, site=site, habits=habits)
            if not people and room.firmware.points_per_s > _MOST_POINTS_PER_S_FOR_LONE_PETS:
                room = replace(room, site=replace(room.site, pets=0))
            if room.firmware.clutter_removal and random.random() < _NO_SPEED_SHARE:
                firmware = replace(room.firmware, speed_step_m_s=100, speed_spill=0, reports_zero_speed=True)
                room = replace(room, firmware=firmware)
            return room if index % _CLEAN_EVERY or self.long else _clean(room, random)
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


def scene_of(room: SimulatedRoom | SimulatedPoints, start_s: float = 0.0) -> Scene:
    evidence = evidence_for(room.profile)
    steps = [
        (evidence.snapshot(step).for_history(), places)
        for step, places in labelled_steps(room, start_s)
        if not step.fault
    ]
    snapshots, places = [step[0] for step in steps], [step[1] for step in steps]
    return Scene(
        evidence.recipe, snapshots, places, evidence.watched, evidence.resolution, evidence.has_angle
    )


def labelled_steps(
    room: SimulatedRoom | SimulatedPoints, start_s: float = 0.0
) -> Iterator[tuple[Any, Places]]:
    """The steps that serve would receive. Chirps before `start_s` and between steps are only averaged."""
    steps: Iterator[tuple[Step, Places]]
    if isinstance(room, SimulatedRoom):
        clock, first = StepClock(room.profile), start_s / room.profile.frame_period_s
        steps = room.rdi_frames(lambda number: number >= first and clock.is_step(number), GRID_RANGE_M)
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
    if random.random() < 0.35:  # real echoes fall by only 4 to 8 dB from 1 m to 2.5 m
        site = replace(site, spreading=random.uniform(0.4, 0.7))
    return replace(site, personal_space_m=0.3) if random.random() < 0.15 else site


def _clean(room: SimulatedPoints, random: np.random.Generator) -> SimulatedPoints:
    """With steady points, and few ghosts but the walls'. Without these, people are known by their ghosts."""
    ghost_share, flicker = random.random(2) ** [1.5, 1] * [0.5, 1]
    firmware = replace(
        room.firmware,
        ghost_share=ghost_share,
        wall_ghosts=random.uniform(0.06, 0.3) * (random.random() < 0.7),
        max_range_m=room.firmware.max_range_m + random.uniform(0, 3),
        flicker=flicker,
        clumping=room.firmware.clumping * flicker,
        range_falloff=room.firmware.range_falloff * flicker,
        speed_step_m_s=room.firmware.speed_step_m_s * random.choice([0.02, 1]),
        azimuth_error=room.firmware.azimuth_error * random.random(),
    )
    return replace(room, firmware=firmware)


def _on_a_desk(site: Site, random: np.random.Generator) -> Site:
    """With people close by, as boards are first tried out, in a room that echoes more than most."""
    uniform = random.uniform
    return replace(
        site,
        sensor_m=(*site.sensor_m[:2], uniform(0.8, 1.3)),
        tilt_rad=0.0,
        reach_m=uniform(0.6, 2.2),
        table=False,
        spreading=uniform(0.45, 0.9),
        wall_reflection=uniform(0.2, 0.8),
        furniture_reflection=uniform(0.2, 1.0),
        reverberation=uniform(0.05, 0.4),
        ringing=uniform(0.15, 0.7) ** 2,
        reverberation_m=uniform(0.7, 2.5) ** 2,
        clutter_db=uniform(0, 20),
    )
