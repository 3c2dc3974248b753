"""Picks the reader for a recording of points, by content."""

import math
from dataclasses import replace
from os import PathLike
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, PointProfile
from edge.recordings.points.config import PointConfig, read_point_config
from edge.recordings.points.packets import MAGIC
from edge.recordings.points.parts import visualiser_files
from edge.recordings.points.table import is_point_table, open_point_table
from edge.recordings.points.uart_dump import open_uart_dump
from edge.recordings.points.visualiser import open_visualiser
from edge.recordings.recording import PointRecording

GivenProfile = ChirpProfile | PointProfile | str | PathLike[str] | None
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def open_points(
    path: Path, head: bytes, profile: GivenProfile, frame_s: float | None
) -> PointRecording | None:
    """None if the file, which starts with `head`, or the folder holds something else."""
    if frame_s is not None and not 1e-3 <= frame_s <= 3600:
        raise RadarEdgeError(f"--frame-s is {frame_s:g}. Give seconds, from 0.001 to 3600.")
    files = visualiser_files(list(path.iterdir())) if path.is_dir() else [path]
    if not files:
        return None
    if (path.is_dir() and files[0].suffix.lower() == ".json") or (
        b'"frameData"' in head and b"{" in head[:8]
    ):
        recording = open_visualiser(path, files, _config(profile))
    elif path.is_dir() or MAGIC in head:
        recording = open_uart_dump(path, files, _config(profile), frame_s)
    elif is_point_table(path):
        recording = open_point_table(path, point_profile(profile), frame_s)
    else:
        return None
    if frame_s and not math.isclose(frame_s, period_s := recording.profile.frame_period_s, rel_tol=0.05):
        note = f"{path} has its own times, {period_s:g} s apart, so --frame-s is not used."
        return replace(recording, notes=[*recording.notes, note])
    return recording


def point_profile(given: GivenProfile) -> PointProfile | None:
    config = _config(given)
    return config.profile if isinstance(config, PointConfig) else config


def _config(profile: GivenProfile) -> PointConfig | PointProfile | None:
    if isinstance(profile, ChirpProfile):
        return PointProfile(frame_period_s=profile.frame_period_s)
    return (
        profile if profile is None or isinstance(profile, PointProfile) else read_point_config(Path(profile))
    )
