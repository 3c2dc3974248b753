"""Applies a site's settings for one sensor, and its room, to a recording."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from edge.config.drawings import Drawings
from edge.config.site import load_site, rooms_folder_of
from edge.counting import CountingModel
from edge.errors import RadarEdgeError
from edge.outputs.result import Result
from edge.radar import Source
from edge.radar.step import StepClock, range_bins_of
from edge.replay.playback import ReplayOptions, replay
from edge.rooms.fusion import Sighting
from edge.rooms.room import Room
from edge.rooms.state import RoomState


def options_from_site(path: Path, name: str | None, given: ReplayOptions) -> tuple[str, ReplayOptions]:
    """The sensor's name, which a site with one sensor implies, and its settings under the `given` ones."""
    site = load_site(path)
    if name is None and len(site.sensors) == 1:
        (name,) = site.sensors
    if name is None or name not in site.sensors:
        raise RadarEdgeError(
            f"Which sensor made the recording? Pass --sensor with one that {path} lists: "
            f"{', '.join(site.sensors) or 'none'}."
        )
    sensor = site.sensors[name]
    return name, replace(
        given,
        max_range_m=given.max_range_m or sensor.max_range_m,
        excluded_ranges_m=given.excluded_ranges_m or sensor.excluded_ranges_m,
        mount={**sensor.mount.given(), **given.mount},
        room=Drawings(rooms_folder_of(site, path)).over(site.rooms)[sensor.room] if sensor.room else None,
    )


def replay_in_room(
    source: Source, model: CountingModel, options: ReplayOptions
) -> Iterator[tuple[Result, RoomState | None]]:
    """Like `replay`, with the room as this sensor alone sees it. The result's count is then the room's."""
    if options.room is None:
        yield from ((result, None) for result in replay(source, model, options))
        return
    profile, own_model = source.profile, model.for_profile(source.profile)
    view = options.setup.view(profile, range_bins_of(profile, options.max_range_m), own_model.locates)
    room, clock, last = Room("", options.room), StepClock(profile, own_model.step_s), None
    for result in replay(source, model, options):
        assert result.arrival is not None
        step, count = result.arrival.step, result.count
        if clock.is_step(step.number) or count != last:
            room.update({result.sensor: Sighting(count, view)}, step.time_s)
        state, last = room.state, count
        people = state.people if view.locates or state.count is None else count.people
        confidence = 0.0 if state.count is None else count.confidence
        count = replace(count, count=state.count, confidence=confidence, reason=state.reason, people=people)
        yield replace(result, count=count), state
