"""A simulated room as a source of point clouds."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import Float32

from edge.radar import PointFrame, PointProfile
from edge.radar.points import INTENSITY
from edge.simulation.chirps.room import drawn_scene
from edge.simulation.floor_plan import FloorPlan
from edge.simulation.people.behaviour import Behaviour, Habits
from edge.simulation.people.traffic import Crowd, People, Schedule, Traffic, checked_plan, is_inside
from edge.simulation.points.clutter import PointClutter
from edge.simulation.points.firmware import FirmwareTraits, random_firmware
from edge.simulation.points.movers import Moves, PointMover
from edge.simulation.points.multipath import Multipath
from edge.simulation.site import Site

_BLOCK_S = 20.0


@dataclass(frozen=True, slots=True)
class SimulatedPointFrame(PointFrame):
    """`places` has the range in metres and the azimuth in radians of each person inside the room."""

    places: Float32[np.ndarray, "person 2"] = field(kw_only=True)

    @property
    def count(self) -> int:
        return len(self.places)


@dataclass(frozen=True)
class SimulatedPoints:
    """Every pass over it gives the same frames, as fast as they can be made, in constant memory."""

    profile: PointProfile
    seconds: float | None
    seed: int
    people: Schedule | Traffic
    site: Site
    habits: Habits
    firmware: FirmwareTraits

    def __iter__(self) -> Iterator[SimulatedPointFrame]:
        scene, period_s = _Scene(self), self.profile.frame_period_s
        total = math.inf if self.seconds is None else max(1, round(self.seconds / period_s))
        block = math.ceil(_BLOCK_S / period_s)
        for first in itertools.takewhile(lambda first: first < total, itertools.count(0, block)):
            yield from scene.frames(range(first, int(min(first + block, total))))


def simulate_points(
    profile: PointProfile,
    seconds: float | None,
    seed: int = 0,
    people: People = None,
    *,
    site: Site | None = None,
    habits: Habits | None = None,
    firmware: FirmwareTraits | None = None,
) -> SimulatedPoints:
    """Like `simulate_room`, for a board that gives points. A drawn site takes the profile's mount."""
    plan = checked_plan(people)
    drawn, habits = drawn_scene(profile, seconds, seed, plan, site, habits)
    drawn = site or mounted_as(drawn, profile)
    firmware = firmware or random_firmware(
        drawn.view_rad, drawn.reach_m, np.random.default_rng([drawn.seed, 10])
    )
    return SimulatedPoints(profile, seconds, seed, plan, drawn, habits, firmware)


def mounted_as(site: Site, profile: PointProfile) -> Site:
    """The site with the sensor where the profile says that it is, and no larger than the profile's bounds."""
    if (mount := profile.mount) is None or mount.height_m is None:
        return site
    on_ceiling, width_m, depth_m = mount.tilt_deg > 45, site.width_m, site.depth_m
    if bounds := profile.bounds:
        width_m = max(2.0, min(width_m, -2 * bounds.x_from_m, 2 * bounds.x_to_m))
        depth_m = max(2.0, min(depth_m, bounds.y_to_m * (2 if on_ceiling else 1)))
    return replace(
        site,
        width_m=width_m,
        depth_m=depth_m,
        height_m=max(site.height_m, mount.height_m + 0.05),
        sensor_m=(width_m / 2, depth_m / 2 if on_ceiling else 0.05, mount.height_m),
        yaw_rad=0.0,
        tilt_rad=math.radians(mount.tilt_deg),
    )


class _Scene:
    def __init__(self, room: SimulatedPoints) -> None:
        self._rng, crowd, clutter = np.random.default_rng([room.seed, room.site.seed, 102]).spawn(3)
        self._period_s, self._firmware = room.profile.frame_period_s, room.firmware
        self._plan = plan = FloorPlan(room.site)
        self._crowd = Crowd(plan, room.habits, room.people, crowd)
        self._multipath = Multipath(plan, room.firmware, np.random.default_rng([room.site.seed, 11]))
        self._clutter = PointClutter(plan, room.firmware, clutter)
        self._movers: dict[Behaviour, PointMover] = {}

    def frames(self, numbers: range) -> Iterator[SimulatedPointFrame]:
        times_s = np.array(numbers) * self._period_s
        people = self._crowd.present(times_s[0], times_s[-1])
        self._movers = {
            who: self._movers.get(who) or self._mover(who) for who in (*people, *self._crowd.pets)
        }
        sources = [self._clutter.echoes(times_s, self._period_s)]
        centres_m = np.zeros((0, len(numbers), 3))
        if self._movers:
            each = (mover.moves(times_s) for mover in self._movers.values())
            moves = Moves(*map(np.stack, zip(*each, strict=True)))
            sources.append(self._multipath.echoes(moves, self._period_s, self._rng))
            centres_m = moves.trunk_m[: len(people)]
        echoes, frame = map(np.concatenate, zip(*sources, strict=True))
        points, kept = self._firmware.measure(echoes, self._rng)
        order = np.lexsort((-points[:, INTENSITY], frame[kept]))
        points, starts = points[order], np.searchsorted(frame[kept][order], range(len(numbers) + 1)).tolist()
        places = self._plan.range_and_azimuth(centres_m).astype(np.float32).swapaxes(0, 1)
        inside = is_inside(people, times_s).T
        for index, number in enumerate(numbers):
            strongest = points[starts[index] : starts[index + 1]][: self._firmware.most_points]
            yield SimulatedPointFrame(
                strongest, number, number * self._period_s, places=places[index][inside[index]]
            )

    def _mover(self, who: Behaviour) -> PointMover:
        return PointMover(
            who, self._crowd, self._plan, self._firmware, self._multipath.paths, *self._rng.spawn(1)
        )
