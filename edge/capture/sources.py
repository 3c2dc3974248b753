"""A sensor's `source`, opened: a board, a recording or the simulator behind one interface."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from edge.boards import board_profile, open_board
from edge.capture.pacing import in_real_time
from edge.config.site import RecordingSource, SimulatorSource, SiteSettings, SourceSettings
from edge.errors import RadarEdgeError
from edge.radar import Frame, PointFrame, PointProfile, Profile, Source
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import open_recording, read_profile
from edge.recordings.inputs import recording_files
from edge.recordings.notes import open_with_notes
from edge.recordings.points.config import WALL_CONFIG, read_point_config

if TYPE_CHECKING:
    from edge.simulation import SimulatedPoints, SimulatedRoom


def source_profile(source: SourceSettings) -> Profile:
    """It touches no hardware."""
    if isinstance(source, RecordingSource):
        return open_recording(source.path, source.profile, source.board, frame_s=source.frame_s).profile
    if isinstance(source, SimulatorSource) and source.points:
        return read_point_config(source.profile or WALL_CONFIG).profile
    if isinstance(source, SimulatorSource):
        return read_profile(source.profile, source.board) if source.profile else REFERENCE_PROFILE
    return board_profile(source)


def source_files(source: SourceSettings) -> Iterator[Path]:
    """The files that the source reads."""
    if isinstance(source, RecordingSource):
        return recording_files([source.path], source.profile, source.board)
    return recording_files([], source.profile if isinstance(source, SimulatorSource) else source.config)


def source_profiles(site: SiteSettings) -> dict[str, Profile]:
    """Of the sensors that are captured on this machine."""
    profiles = {}
    for name, sensor in site.sensors.items():
        if sensor.source:
            try:
                profiles[name] = source_profile(sensor.source)
            except RadarEdgeError as error:
                raise RadarEdgeError(f"{name}: {error}") from error
    return profiles


def simulated_source(source: SimulatorSource) -> "SimulatedPoints | SimulatedRoom":
    from edge.simulation import simulate_points, simulate_room

    if isinstance(profile := source_profile(source), PointProfile):
        return simulate_points(profile, None, source.seed, source.people)
    return simulate_room(profile, None, source.seed, source.people)


@contextmanager
def open_source(source: SourceSettings, stop: threading.Event) -> Iterator[Source]:
    if isinstance(source, RecordingSource):
        recording = open_with_notes(source.path, source.profile, source.board, frame_s=source.frame_s)
        yield _AsIfLive(recording, stop) if source.realtime else recording
    elif isinstance(source, SimulatorSource):
        yield _AsIfLive(simulated_source(source), stop)
    else:
        with open_board(source, stop) as board:
            yield board


@dataclass(frozen=True)
class _AsIfLive:
    source: Source
    stop: threading.Event

    @property
    def profile(self) -> Profile:
        return self.source.profile

    def __iter__(self) -> Iterator[Frame | PointFrame]:
        return (replace(frame, utc_s=time.time()) for frame in in_real_time(self.source, self.stop))
