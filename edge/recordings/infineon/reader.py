"""Recordings by Infineon's ifxdaq and Radar Fusion GUI."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
from jaxtyping import Float64, Int64

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.recordings.board_config import BoardConfig, profile_of, read_board_config
from edge.recordings.infineon.config import InfineonConfig
from edge.recordings.infineon.npy_frames import NpyFrames
from edge.recordings.recording import Recording, Timeline

_JITTER_WINDOW_FRAMES = 16
# A line's first cell, if it is a number. Titles and blank lines are not.
_TIMESTAMP = re.compile(r"""[\s"]*(\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)"?\s*(?:[,;\t]|$)""", re.ASCII)
_YEAR_2001_UTC_S = 1e9
_SENSOR_FILES = ("radar.npy", "config.json")


def find_sensor_folder(path: Path) -> Path | None:
    """The folder with radar.npy, given that file, that folder or the recording's folder."""
    folder = path.parent if path.name == "radar.npy" else path
    if not folder.is_dir():
        return None
    if folder.name.startswith("RadarIfx") or all((folder / name).exists() for name in _SENSOR_FILES):
        return folder
    sensors = sorted(folder for folder in path.glob("RadarIfx*") if folder.is_dir())
    if len(sensors) > 1:
        names = ", ".join(folder.name for folder in sensors)
        raise RadarEdgeError(f"{path} holds several sensors ({names}). Give the folder of one of them.")
    return sensors[0] if sensors else None


def open_infineon(
    folder: Path, config: BoardConfig | ChirpProfile | None = None, board: str | None = None
) -> Recording:
    samples_path, config_path = folder / "radar.npy", folder / "config.json"
    if not samples_path.exists():
        raise RadarEdgeError(f"{folder} has no radar.npy. Copy the whole recording.")
    if config is None:
        if not config_path.exists():
            raise RadarEdgeError(f"{folder} has no config.json. Copy it there, or name one with --profile.")
        config = read_board_config(config_path, board)
    if isinstance(config, InfineonConfig) and _is_bgt60tr13c(folder):
        config = config.on_board("BGT60TR13C")
    profile = profile_of(config)
    stored = NpyFrames(samples_path, profile)
    timeline, notes = _read_timeline(folder / "radar_timestamp.csv", stored.frames, profile.frame_period_s)
    notes += [] if isinstance(config, ChirpProfile) else config.notes
    path = folder.parent if folder.name.startswith("RadarIfx") else folder
    return Recording(path, profile, timeline, stored.read, [samples_path], stored.notes + notes)


def _is_bgt60tr13c(folder: Path) -> bool:
    meta = folder / "meta.json"
    return "BGT60TR13C" in folder.name or (meta.is_file() and b"BGT60TR13C" in meta.read_bytes())


def _read_timeline(path: Path, frames: int, period_s: float) -> tuple[Timeline, list[str]]:
    regular = Timeline.regular(frames, period_s)
    if not path.exists():
        return regular, []
    fallback = "Times follow the frame period instead."
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        found = filter(None, map(_TIMESTAMP.match, file))
        utc_s = np.fromiter((float(match[1]) for match in islice(found, frames)), np.float64)
    if len(utc_s) < frames or not np.isfinite(utc_s).all() or (np.diff(utc_s) < 0).any():
        return regular, [f"{path} does not give {frames} rising times. {fallback}"]
    times_s = utc_s - utc_s[0]
    if frames > 1 and not (
        0.2 < np.median(np.diff(times_s)) / period_s < 5 and times_s[-1] < _YEAR_2001_UTC_S
    ):
        return regular, [f"The times in {path} are not {period_s:g} s apart. {fallback}"]
    numbers = _frame_numbers(times_s, period_s)
    lost = int(numbers[-1]) + 1 - frames
    notes = [f"The timestamps in {path} show {lost} lost frames."] if lost else []
    return Timeline(numbers, times_s, utc_s if utc_s[0] > _YEAR_2001_UTC_S else None), notes


def _frame_numbers(times_s: Float64[np.ndarray, " frame"], period_s: float) -> Int64[np.ndarray, " frame"]:
    """Finds lost frames. Host timestamps jitter, so only a delay that persists counts as a loss."""
    indices = np.arange(len(times_s))
    delays = times_s / period_s - indices
    lost = np.zeros(len(times_s), np.int64)
    for index in np.flatnonzero(np.diff(delays) > 0.5) + 1:
        start = max(0, index - _JITTER_WINDOW_FRAMES)
        before = delays[start:index] + (lost[start:index].sum() - lost[start:index].cumsum())
        # Catching up takes about as many frames as were held back.
        after = delays[index : index + _JITTER_WINDOW_FRAMES + int(delays[index] - delays[index - 1])]
        lost[index] = max(0, int(after.min() - before.min() + 0.25))
    return indices + lost.cumsum()
