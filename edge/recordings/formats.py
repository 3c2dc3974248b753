"""Picks the reader for a path."""

from os import PathLike
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.recordings.board_config import read_board_config
from edge.recordings.infineon import find_sensor_folder, open_infineon
from edge.recordings.mcap_reader import open_mcap
from edge.recordings.recording import Recording


def open_recording(
    path: str | PathLike[str], profile: ChirpProfile | str | PathLike[str] | None = None
) -> Recording:
    """Open a recording. `profile`, or the board config that it names, replaces the recording's own."""
    path = Path(path)
    if not path.exists():
        raise RadarEdgeError(f"{path} does not exist. Check the path.")
    if profile is not None and not isinstance(profile, ChirpProfile):
        profile = read_board_config(profile).profile()
    if path.suffix == ".mcap":
        return open_mcap(path, profile)
    if sensor_folder := find_sensor_folder(path):
        return open_infineon(sensor_folder, profile)
    raise RadarEdgeError(f"{path} is not a recording. Give a folder that holds RadarIfx*/radar.npy.")
