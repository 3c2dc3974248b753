"""Simulated rooms that two sensors watch from opposite walls, counted and set beside the truth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edge.counting import Count, CountingModel, SensorMemory, count_frames
from edge.radar import PointProfile, Stepper
from edge.radar.mount import FieldOfView
from edge.replay.simulated_rooms import mount_of, room_of
from edge.rooms.geometry import RoomGeometry
from edge.rooms.settings import RoomSettings
from edge.server.setup import SensorSetup
from edge.simulation import MIXED, Site, Traffic, random_site, simulate_points
from edge.simulation.points.room import _Scene

PROFILE = PointProfile(frame_period_s=0.05)
TRAFFIC = Traffic(start=0, most=4, mean_stay_s=20)


@dataclass(frozen=True)
class CountedScene:
    """`counts` has each sensor's count for each step, and `places` where people truly were, as x + jy."""

    room: RoomSettings
    views: dict[str, FieldOfView]
    counts: dict[str, list[Count]]
    places: list[np.ndarray]


def counted_scene(model: CountingModel, seed: int, seconds: float) -> CountedScene:
    """People keep to where the first sensor sees them, so the second can add little but its errors."""
    width_m, depth_m = np.random.default_rng(seed).uniform(4, 6.5, 2).round(1).tolist()
    shared = {"width_m": width_m, "depth_m": depth_m, "tilt_rad": math.radians(15)}
    south = replace(random_site(PROFILE, seed), **shared, sensor_m=(width_m / 2, 0.05, 2), yaw_rad=0)
    north = replace(south, sensor_m=(width_m / 2, depth_m - 0.05, 2), yaw_rad=math.pi)
    room = RoomSettings.model_validate(room_of(south, ("left", "right")))
    views, counts = {}, {}
    for name, site in (("south", south), ("north", north)):
        setup = SensorSetup(mount=mount_of(site)).within(RoomGeometry(room))
        memory, stepper = SensorMemory(PROFILE, (), *setup.placement(PROFILE), setup.area), Stepper(PROFILE)
        steps = [(step, frame) for frame in _frames(south, site, seconds) if (step := stepper.feed(frame))]
        views[name] = setup.view(PROFILE, None, model_locates=True)
        counts[name] = [
            count
            for first in range(0, len(steps), 16)
            for count in count_frames(model, [(memory, step) for step, _ in steps[first : first + 16]])
        ]
    return CountedScene(room, views, counts, [frame.places @ [1, 1j] for _, frame in steps])


def _frames(layout: Site, site: Site, seconds: float) -> Iterator:
    """The people of `layout`, seen from the sensor of `site`. `places` are x and y on the floor."""
    source = simulate_points(PROFILE, seconds, layout.seed, TRAFFIC, site=layout, habits=MIXED)
    scene = _Scene(source)
    if site != layout:  # the same people and door, but echoes and noise of its own
        walked, scene = scene, _Scene(replace(source, site=site, seed=layout.seed + 1_000_000))
        scene._crowd = walked._crowd
        scene._plan.door, scene._plan.outward = walked._plan.door, walked._plan.outward
    scene._plan.range_and_azimuth = lambda centres_m: centres_m[..., :2]
    block = round(20 / PROFILE.frame_period_s)
    for first in range(0, round(seconds / PROFILE.frame_period_s), block):
        yield from scene.frames(range(first, first + block))
