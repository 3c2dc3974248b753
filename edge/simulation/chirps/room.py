"""A simulated room as a source of frames."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from jaxtyping import Float32

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, Frame, FrontEnd, PointProfile, RdiFrame
from edge.simulation.chirps.antennas import Antennas
from edge.simulation.chirps.body import Body, chest_m
from edge.simulation.chirps.clutter import Clutter
from edge.simulation.chirps.faults import Fault, Sampler
from edge.simulation.chirps.nuisances import Curtain, Fan
from edge.simulation.chirps.propagation import Echoes, Propagation
from edge.simulation.chirps.receiver import Receiver
from edge.simulation.chirps.reverberation import Reverberation, Tails
from edge.simulation.floor_plan import FloorPlan
from edge.simulation.paths import Mover, legs_of
from edge.simulation.people.behaviour import Behaviour, Habits, random_habits
from edge.simulation.people.traffic import Crowd, People, Schedule, Traffic, checked_plan, is_inside
from edge.simulation.site import Site, random_site

# Geometry is worked out for this many looks at once: enough to hide Python's overhead, and to stay in cache.
_LOOKS_PER_BLOCK = 32
_LONGEST_BLOCK_S = 4.0


@dataclass(frozen=True, slots=True)
class SimulatedFrame(Frame):
    """`places` has the range in metres and the azimuth in radians of each person inside the room."""

    places: Float32[np.ndarray, "person 2"] = field(kw_only=True)

    @property
    def count(self) -> int:
        return len(self.places)


@dataclass(frozen=True)
class SimulatedRoom:
    """Every pass over it gives the same frames, as fast as they can be made, in constant memory."""

    profile: ChirpProfile
    seconds: float | None
    seed: int
    people: Schedule | Traffic
    site: Site
    habits: Habits
    faults: Sequence[Fault]

    def __iter__(self) -> Iterator[SimulatedFrame]:
        return self._frames(lambda _: True)

    def rdi_frames(
        self, keep: Callable[[int], bool], max_range_m: float | None = None
    ) -> Iterator[tuple[RdiFrame, Float32[np.ndarray, "person 2"]]]:
        """The RDIs and `places` of the frames whose numbers `keep` picks.

        The other frames matter only to the micro window, so only their mean chirp is made: far quicker.
        """
        front_end = FrontEnd(self.profile, max_range_m)
        keep = lru_cache(maxsize=1)(keep)
        for frame in self._frames(keep):
            if keep(frame.number):
                yield front_end.process(frame), frame.places
            elif frame.samples.shape == self.profile.frame_shape:  # a fault or a spike needs the whole frame
                front_end.skip(frame)
            else:
                front_end.advance(frame.samples[:, 0], frame.number)

    def _frames(self, whole: Callable[[int], bool]) -> Iterator[SimulatedFrame]:
        scene = _Scene(self)
        period_s = self.profile.frame_period_s
        total = math.inf if self.seconds is None else max(1, round(self.seconds / period_s))
        block = max(1, min(_LOOKS_PER_BLOCK // scene.looks, int(_LONGEST_BLOCK_S / period_s)))
        for first in itertools.count(0, block):
            if first >= total:
                return
            for frame in scene.frames(range(first, first + block), whole):
                if frame.number >= total:
                    return
                yield frame


def simulate_room(
    profile: ChirpProfile,
    seconds: float | None,
    seed: int = 0,
    people: People = None,
    *,
    site: Site | None = None,
    habits: Habits | None = None,
    faults: Sequence[Fault] = (),
) -> SimulatedRoom:
    """A scene of `seconds`, or an endless one. Whatever is not given is drawn from `seed`.

    `people` is a fixed count, a list of (time in seconds, count from then on), or random Traffic.
    """
    plan = checked_plan(people)
    site, habits = drawn_scene(profile, seconds, seed, plan, site, habits)
    return SimulatedRoom(profile, seconds, seed, plan, site, habits, tuple(faults))


def drawn_scene(
    profile: ChirpProfile | PointProfile,
    seconds: float | None,
    seed: int,
    people: Schedule | Traffic,
    site: Site | None,
    habits: Habits | None,
) -> tuple[Site, Habits]:
    if seconds is not None and not 0 < seconds < math.inf:
        raise RadarEdgeError(f"A scene cannot last {seconds} s. Give a time above 0.")
    if seed < 0:
        raise RadarEdgeError(f"The seed is {seed}. Give 0 or more.")
    most = people.most if isinstance(people, Traffic) else max(count for _, count in people)
    return site or random_site(profile, seed, most), habits or random_habits(
        np.random.default_rng([seed, 100])
    )


class _Scene:
    """The state of one pass. Each part has its own random numbers, so a change to one leaves the rest."""

    def __init__(self, room: SimulatedRoom) -> None:
        profile, site = room.profile, room.site
        rngs = np.random.default_rng([room.seed, site.seed, 101]).spawn(7)
        self._builds, crowd, things, noise, drift, trouble, self._losses = rngs
        self._profile, self._site = profile, site
        self._plan = plan = FloorPlan(site)
        self._legs = legs = legs_of(plan)
        antennas = Antennas(profile, plan)
        self._crowd = Crowd(plan, room.habits, room.people, crowd)
        self._bodies: dict[Behaviour, Body] = {}
        self._things: list[Mover] = [
            *map(self._body, self._crowd.pets),
            *(Fan(plan, legs, index, *things.spawn(1)) for index in range(site.fans)),
            *(Curtain(plan, legs, index, *things.spawn(1)) for index in range(site.curtains)),
        ]
        self._propagation = Propagation(profile, plan, legs, antennas)
        self._receiver = Receiver(profile, site, noise)
        self._reverberation = Reverberation(profile, site, self._receiver)
        self._clutter = Clutter(plan, legs, antennas, self._propagation, self._receiver, drift)
        self._sampler = Sampler(profile, site, self._receiver, room.faults, trouble)
        self.looks = self._receiver.looks

    def _body(self, behaviour: Behaviour) -> Body:
        return Body(behaviour, self._crowd, self._plan, self._legs, *self._builds.spawn(1))

    def frames(self, numbers: range, whole: Callable[[int], bool]) -> Iterator[SimulatedFrame]:
        receiver, looks = self._receiver, self.looks
        starts_s = np.array(numbers) * self._profile.frame_period_s
        times_s = (starts_s[:, None, None] + receiver.look_times_s).reshape(-1, 3)
        present = self._crowd.present(starts_s[0], times_s.max())
        self._bodies = {person: self._bodies.get(person) or self._body(person) for person in present}
        people = list(self._bodies.values())
        movers = [*people, *self._things]
        motions = [mover.motion(times_s.ravel()) for mover in movers]
        static = self._clutter.at(times_s, motions)
        scattering: list[Echoes | Tails] = []
        if movers:
            echoes = self._propagation.echoes([mover.paths for mover in movers], motions, times_s)
            patterns = np.concatenate([mover.paths.pattern for mover in movers])
            rings = patterns >= 0
            tails = self._reverberation.smear(echoes.only(rings), patterns[rings])
            scattering = [receiver.amplify(echoes.only(~rings)), tails]

        chests_m = np.array([chest_m(motion)[:: 3 * looks] for motion in motions[: len(people)]])
        places = self._plan.range_and_azimuth(chests_m.reshape(len(people), len(numbers), 3))
        inside = is_inside(present, starts_s)
        lost = self._losses.random(len(numbers)) < self._site.lost_frame_share
        for index, number in enumerate(numbers):
            if lost[index] and number:
                continue
            span = slice(index * looks, (index + 1) * looks)
            moving = [type(some)(*(array[span] for array in some)) for some in scattering]
            time_s = float(starts_s[index])
            troubles = self._sampler.troubles_at(time_s)
            if whole(number) or troubles:
                samples = self._sampler.sample(receiver.mix(moving, static[span]), troubles)
            else:
                samples = self._sampler.sample_mean(receiver.mix_mean(moving, static[span]))
            here = places[inside[:, index], index].astype(np.float32)
            yield SimulatedFrame(samples, number, time_s, places=here)
