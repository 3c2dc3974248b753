"""Points as CSV, a row a point: our own header, and those of the recorders for TI's out-of-box demo."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Float64

from edge.errors import RadarEdgeError
from edge.radar import PointProfile
from edge.radar.points import are_possible
from edge.recordings.points.packets import Cloud
from edge.recordings.points.timing import (
    Counters,
    Times,
    clocked_timeline,
    counted_timeline,
    measure_period_s,
)
from edge.recordings.recording import PointRecording, Recording, Timeline
from edge.recordings.tables import Header, find_header

COLUMNS = ("frame", "time_s", "x", "y", "z", "doppler", "intensity")
MAX_BYTES = 2**30
MAX_FRAMES = 10_000_000
_REQUIRED = ("frame", "x", "y", "z", "doppler")
_SPELLINGS = {
    "frame": ("frame", "frame_number", "frame_num", "frame_id"),
    "time_s": ("time_s", "time", "abs_time", "timestamp"),
    "x": ("x", "x_m"),
    "y": ("y", "y_m"),
    "z": ("z", "z_m"),
    "doppler": ("doppler", "doppler_m_s", "velocity"),
    "intensity": ("intensity", "snr"),
}
_DATE_COLUMNS = {"year": "y", "month": "m", "date": "d", "hour": "h", "minute": "m", "second": "s"}
_TIME_COLUMNS = {"time_s", *_DATE_COLUMNS}
_EARLIEST_UTC_S = 1e9

Rows = dict[str, Float64[np.ndarray, " row"]]


def is_point_table(path: Path) -> bool:
    """Whether the file is meant as one. Label files lie among recordings, and are CSV too."""
    try:
        return {"frame", "x", "y"} <= _find_columns(_header(path)).keys()
    except (RadarEdgeError, OSError):
        return False


def open_point_table(path: Path, profile: PointProfile | None, frame_s: float | None) -> PointRecording:
    header, notes = _header(path), list[str]()
    rows = _read_rows(path, header, notes)
    firsts = np.flatnonzero(np.diff(rows["frame"], prepend=np.nan))
    counters = rows["frame"][firsts].astype(np.int64)
    clock_s = rows["time_s"][firsts] if "time_s" in rows else np.zeros(len(firsts))
    measured_s = measure_period_s(counters, clock_s)
    if not (period_s := measured_s or frame_s or (profile and profile.frame_period_s)):
        raise RadarEdgeError(
            f"{path} has no usable times. Give the seconds from one frame to the next with --frame-s."
        )
    has_clock = measured_s is not None
    timeline = (
        clocked_timeline(counters, clock_s, period_s) if has_clock else counted_timeline(counters, period_s)
    )

    intensity = np.nan_to_num(rows.get("intensity", np.ones(len(rows["x"]))), nan=1)
    no_point = np.isnan(rows["x"]) & np.isnan(rows["y"]) & np.isnan(rows["z"])
    with np.errstate(over="ignore"):
        points = np.stack([rows["x"], rows["y"], rows["z"], rows["doppler"], intensity], 1, dtype=np.float32)
    possible = are_possible(points)
    if impossible := int((~possible & ~no_point).sum()):
        notes.append(f"{path}: {impossible:,} points are not finite or out of range, and are left out.")
    kept = possible & points[:, :3].any(axis=1)  # recorders write a point at the origin for none
    sizes = np.add.reduceat(kept, firsts, dtype=np.int64)
    # Recorders that count each frame's points write every frame that they receive. A gap there is a loss.
    if "obj" not in header.names:
        lead = _frames_before(int(counters[0]), float(clock_s[0]), period_s) if has_clock else 0
        timeline, sizes = _add_empty_frames(path, timeline, counters, sizes, lead, float(clock_s[0]))
    if has_clock and clock_s[0] > _EARLIEST_UTC_S and "date" not in rows:  # a date has no time zone
        timeline = replace(timeline, utc_s=clock_s[0] + timeline.times_s)
    points, edges = points[kept], np.r_[0, np.cumsum(sizes)]

    def read(indices: range) -> Iterator[Cloud]:
        return ((points[edges[index] : edges[index + 1]], None) for index in indices)

    profile = msgspec.structs.replace(profile or PointProfile(frame_period_s=1), frame_period_s=period_s)
    return Recording(path, profile, timeline, read, [path], notes)


def _frames_before(counter: int, time_s: float, period_s: float) -> int:
    """The frames with no points before the first row, if the counter and the clock both started with them."""
    frames = round(time_s / period_s)
    return frames if 0 < frames <= counter * 1.01 + 1 else 0


def _add_empty_frames(
    path: Path, timeline: Timeline, counters: Counters, sizes: Counters, lead: int, first_s: float
) -> tuple[Timeline, Counters]:
    """Frames that the counter skips had no points. Those that only the clock skips were lost."""
    numbers, times_s = timeline.numbers + lead, timeline.times_s
    steps = np.diff(numbers)
    lengths = np.r_[np.where(steps == np.diff(counters), steps, 1), 1]
    if lead:
        numbers, times_s = np.r_[0, numbers], np.r_[0, times_s + first_s]
        lengths, sizes = np.r_[lead, lengths], np.r_[0, sizes]
    if lengths.sum() > MAX_FRAMES:
        raise RadarEdgeError(f"{path} spans over {MAX_FRAMES:,} frames, the limit for a CSV. Split it.")
    places = np.cumsum(lengths) - lengths
    all_numbers = np.repeat(numbers - places, lengths) + np.arange(lengths.sum())
    all_sizes = np.zeros(len(all_numbers), np.int64)
    all_sizes[places] = sizes
    return Timeline(all_numbers, np.interp(all_numbers, numbers, times_s).round(6)), all_sizes


def _header(path: Path) -> Header:
    return find_header(path, list(chain(*_SPELLINGS.values())))


def _find_columns(header: Header) -> dict[str, int]:
    names = header.names
    columns = {
        column: found[0]
        for column, spellings in _SPELLINGS.items()
        if (found := [names.index(name) for name in spellings if name in names])
    }
    if "doppler" in columns and names[columns["doppler"] + 1 :][:1] == [""]:
        columns.setdefault("intensity", columns["doppler"] + 1)  # one recorder leaves its name out
    for first in range(len(names)):
        if names[first : first + len(_DATE_COLUMNS)] == list(_DATE_COLUMNS.values()):
            columns |= {name: first + place for place, name in enumerate(_DATE_COLUMNS)}
    return columns


def _read_rows(path: Path, header: Header, notes: list[str]) -> Rows:
    columns = _find_columns(header)
    if missing := [name for name in _REQUIRED if name not in columns]:
        raise RadarEdgeError(
            f"{path} has no column named {' or '.join(missing)}. Points need the header {','.join(COLUMNS)}"
        )
    if path.stat().st_size > MAX_BYTES:
        raise RadarEdgeError(
            f"{path} is over {MAX_BYTES >> 30} GiB, the limit for a CSV of points. Split it."
        )
    lines = _DataLines(path, header, list(columns.values()), notes)
    try:
        table = np.loadtxt(
            lines, delimiter=header.separator, quotechar='"', usecols=list(columns.values()), ndmin=2
        )
    except UnicodeDecodeError as error:
        raise RadarEdgeError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except ValueError as error:
        raise RadarEdgeError(
            f"{path} line {lines.number} lacks a plain number in one of {', '.join(columns)}. "
            "Correct or remove it."
        ) from error
    rows = dict(zip(columns, table.T, strict=True))
    if any(np.isnan(rows[name]).all() for name in rows.keys() & _TIME_COLUMNS):
        rows = {name: values for name, values in rows.items() if name not in _TIME_COLUMNS}
    for name in rows.keys() - {"x", "y", "z", "doppler", "intensity"}:
        if not (np.abs(rows[name]) < 2**53).all():
            raise RadarEdgeError(f"{path} has a {name} that is missing or too large. Correct or remove it.")
    if (rows["frame"] % 1).any():
        raise RadarEdgeError(f"{path} has a frame that is no whole number. Remove any thousands separators.")
    if "date" in rows:
        rows["time_s"] = _seconds(rows)
    return rows


def _seconds(rows: Rows) -> Times:
    months = ((rows["year"] - 1970) * 12 + rows["month"] - 1).clip(0, 1e5).astype(int).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(float) + rows["date"] - 1
    return ((days * 24 + rows["hour"]) * 60 + rows["minute"]) * 60 + rows["second"]


class _DataLines:
    """The rows of data: no empty rows, comments or repeats of the header. Empty cells become NaN."""

    def __init__(self, path: Path, header: Header, columns: list[int], notes: list[str]) -> None:
        self._path, self._header, self._columns, self._notes = path, header, columns, notes
        self.number = 0

    def __iter__(self) -> Iterator[str]:
        separator, header_line, found = self._header.separator, "", False
        with self._path.open(encoding="utf-8-sig") as file:
            for self.number, line in enumerate(file, 1):
                is_blank = line.lstrip(f' \t\n"{separator}')[:1] in ("", "#")
                if self.number == self._header.line:
                    header_line = line
                elif self.number < self._header.line or line == header_line or is_blank:
                    continue
                elif line[-1] != "\n" and not any(line.split(separator)[max(self._columns) :]):
                    self._notes.append(f"{self._path} ends in the middle of a row, which is left out.")
                else:
                    found = True
                    line = line if separator == "," else self._with_decimal_points(line)
                    if separator * 2 in line or line.endswith(f"{separator}\n"):
                        line = separator.join(cell.strip() or "nan" for cell in line.split(separator))
                    yield line
        if not found:
            raise RadarEdgeError(f"{self._path} has a header but no points. Record it again.")

    def _with_decimal_points(self, line: str) -> str:
        if "," in line and "." in line:
            cells = line.split(self._header.separator)
            if {",", "."} <= set("".join(cells[column] for column in self._columns if column < len(cells))):
                raise RadarEdgeError(
                    f"{self._path} line {self.number} has both , and . in its numbers. "
                    "Save it without thousands separators."
                )
        return line.replace(",", ".")
