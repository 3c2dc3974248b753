"""The replay_N.json files that TI's visualiser saves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Float64

from edge.errors import RadarEdgeError
from edge.radar import Mount, PointProfile
from edge.radar.points import are_possible
from edge.recordings.points.config import PointConfig, parse_point_config
from edge.recordings.points.packets import Cloud
from edge.recordings.points.parts import read_by_parts
from edge.recordings.points.timing import clocked_timeline, measure_period_s
from edge.recordings.recording import PointRecording, Recording

MAX_FILE_BYTES = 256 * 2**20
_ANGLE_UNIT_RAD = 0.01  # of People Tracking's points

Positions = Float64[np.ndarray, "point 3"]


class _FrameData(msgspec.Struct, rename="camel"):
    """A point is x, y, z, Doppler, SNR and more. A track is its id, x, y, z and more."""

    frame_num: int | None = None
    error: int = 0
    point_cloud: list[list[float | None]] = []
    track_data: list[list[float | None]] = []


class _Entry(msgspec.Struct, rename="camel"):
    frame_data: _FrameData
    timestamp: float  # ms


class _File(msgspec.Struct):
    data: list[_Entry]
    cfg: list[str] = []


def open_visualiser(
    path: Path, files: Sequence[Path], given: PointConfig | PointProfile | None
) -> PointRecording:
    parts: list[tuple[Path, list[int]]] = []  # each file, and the places in it of the frames kept
    config, notes, counters, clock_ms = None, [], [], [-np.inf]
    unmoved = _UnmovedFrames()
    for file in files:
        try:
            saved = _read_file(file)
        except RadarEdgeError as error:
            notes.append(str(error))
            continue
        if config is None and saved.cfg:
            config = parse_point_config("\n".join(line.rstrip() for line in saved.cfg), file)
        # Some versions save every earlier frame again in each file.
        is_repeat = parts and saved.data and saved.data[0].timestamp == clock_ms[1]
        kept = [
            place
            for place, entry in enumerate(saved.data)
            if entry.frame_data.frame_num is not None
            and not entry.frame_data.error
            and not (is_repeat and entry.timestamp <= clock_ms[-1])
        ]
        if kept:
            parts.append((file, kept))
            counters += [saved.data[place].frame_data.frame_num for place in kept]
            clock_ms += [saved.data[place].timestamp for place in kept]
            unmoved.weigh(file, saved, _mount(config))
    if not parts:
        raise RadarEdgeError(notes[0] if notes else f"{path} holds no frames. Record it again.")
    clock_s = np.array(clock_ms[1:]) / 1e3
    numbers = np.array(counters, float).clip(0, 2**32).astype(np.int64)
    stated = given or config
    profile = stated.profile if isinstance(stated, PointConfig) else stated
    profile = profile or PointProfile(frame_period_s=measure_period_s(numbers, clock_s) or 0.055)

    def read_part(part: int) -> list[Cloud]:
        file, kept = parts[part]
        entries = _read_file(file).data
        in_sensor_axes = unmoved.places(len(entries))
        return [
            _cloud(
                file,
                entries[place].frame_data,
                Mount() if place in in_sensor_axes else _mount(config),
                has_tracker=bool(config and config.has_tracker),
            )
            for place in kept
            if place < len(entries)
        ]

    timeline = clocked_timeline(numbers, clock_s, profile.frame_period_s)
    timeline = replace(timeline, utc_s=clock_s[0] + timeline.times_s)
    read = read_by_parts(path, [len(kept) for _, kept in parts], read_part)
    return Recording(path, profile, timeline, read, files, notes)


class _UnmovedFrames:
    """Finds the frames that were saved in the sensor's axes.

    The visualiser tilts and raises a frame's points when it draws them. It saves a file before it draws the
    newest frame, so that one is not moved. That is a file's last, unless the files were divided anew. People
    Tracking's angles show which it is: in the sensor's axes, they are multiples of a unit.
    """

    def __init__(self) -> None:
        self._points, self._evidence = Counter[int](), Counter[int]()

    def weigh(self, file: Path, saved: _File, mount: Mount) -> None:
        clouds = [entry.frame_data.point_cloud for entry in saved.data]
        places = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
        positions_m = _table(file, [point for cloud in clouds for point in cloud], 3)
        evidence = np.nan_to_num(_on_grid(positions_m) - _on_grid(_to_sensor_axes(positions_m, mount)))
        self._points.update(dict(enumerate(np.bincount(places).tolist())))
        self._evidence.update(dict(enumerate(np.bincount(places, evidence).tolist())))

    def places(self, frames: int) -> set[int]:
        """Their places in a file of this many frames."""
        points, evidence = self._points, self._evidence
        if (
            abs(overall := evidence.total()) <= points.total() / 4
        ):  # other firmware, whose angles tell nothing
            return {frames - 1}
        clear = {
            place
            for place in range(frames)
            if points[place] >= 3 and abs(evidence[place]) > points[place] / 2
        }
        usual = set(range(frames)) if overall > 0 else {frames - 1}
        return (usual - clear) | {place for place in clear if evidence[place] > 0}


def _on_grid(positions_m: Positions) -> Float64[np.ndarray, " point"]:
    """Near 1 where both angles are multiples of the unit, and 0 on average elsewhere."""
    x_m, y_m, z_m = positions_m.T
    angles_rad = np.array([np.arctan2(x_m, y_m), np.arctan2(z_m, np.hypot(x_m, y_m))])
    return np.cos(2 * np.pi * angles_rad / _ANGLE_UNIT_RAD).mean(axis=0)


def _mount(config: PointConfig | None) -> Mount:
    return (config and config.profile.mount) or Mount()


def _to_sensor_axes(positions_m: Positions, mount: Mount) -> Positions:
    return (positions_m - [0, 0, mount.height_m or 0]) @ mount.axes.T


def _cloud(file: Path, frame: _FrameData, mount: Mount, has_tracker: bool) -> Cloud:
    points = _table(file, frame.point_cloud, 5)
    points[:, :3] = _to_sensor_axes(points[:, :3], mount)
    points = points[are_possible(points)].astype(np.float32)
    if not has_tracker and not frame.track_data:
        return points, None
    return points, _to_sensor_axes(_table(file, frame.track_data, 4)[:, 1:], mount).astype(np.float32)


def _table(file: Path, rows: list[list[float | None]], columns: int) -> Float64[np.ndarray, "row column"]:
    if any(len(row) < columns for row in rows):
        raise RadarEdgeError(f"{file} has a point or track of under {columns} values. Restore the file.")
    return np.array([row[:columns] for row in rows], float).reshape(-1, columns).clip(-1e30, 1e30)


def _read_file(path: Path) -> _File:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise RadarEdgeError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB, the limit for a visualiser's file.")
    # Python, in which the visualiser is written, puts NaN in JSON.
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"NaN", b"null")
    try:
        return msgspec.json.decode(content, type=_File)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RadarEdgeError(f"{path} is cut off, or not from TI's visualiser ({error}).") from error
