"""A recording's range-Doppler images, points or tracks in other tools' formats, written a frame at a time."""

import logging
from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edge.errors import RadarEdgeError
from edge.files import atomic_file, check_outputs, write_file
from edge.progress import progress_bar
from edge.radar import PointProfile
from edge.recordings.inputs import recording_files
from edge.recordings.notes import open_with_notes
from edge.recordings.points.table import COLUMNS
from edge.recordings.points.timing import CLOCK_TOLERANCE_S
from edge.recordings.recording import AnyRecording, Recording
from edge.replay.maps import MapMaker
from edge.replay.selection import Selection
from edge.replay.views import Viewer, viewer_of

log = logging.getLogger(__name__)


def export(
    recording: AnyRecording | str | PathLike[str],
    out: str | PathLike[str],
    *,
    model: str | PathLike[str] | None = None,
    force: bool = False,
    **part: Any,
) -> str:
    """Write maps (.npy), points (.csv), or points, tracks and counts (.mcap), and say what was written.

    `part` takes the fields of `Selection`.
    """
    selection = Selection(**part)
    opened = recording if isinstance(recording, Recording) else open_with_notes(Path(recording))
    paths, model = output_paths(opened, Path(out)), None if model is None else Path(model)
    check_outputs(paths, force, opened.files, recording_files([opened.path]), [model])
    suffix = paths[0].suffix.lower()
    if model and suffix != ".mcap":
        raise RadarEdgeError("Only an .mcap holds tracks and counts. Leave out --model.")
    if suffix == ".npy":
        return _write_rdis(opened, selection, *paths)
    viewer = viewer_of(opened, selection)
    if not viewer.has_angle:
        log.warning("note: The recording gives no azimuth, so its points lie straight ahead, at x = 0.")
    if suffix == ".csv":
        return _write_points(viewer, paths[0])
    from edge.replay.foxglove import write_foxglove  # counting is slow to load
    from edge.replay.tracks import counts_of

    return write_foxglove(viewer, counts_of(opened, selection, model), paths[0])


def output_paths(recording: AnyRecording, out: Path) -> list[Path]:
    """`out`, with the usual suffix if it has none, and for maps the file of their axes."""
    suffixes = [".csv", ".mcap"] if isinstance(recording.profile, PointProfile) else [".npy", ".csv", ".mcap"]
    if out.is_dir():
        raise RadarEdgeError(f"{out} is a folder. Give the name of a {suffixes[0]} file.")
    out = out if out.suffix else out.with_suffix(suffixes[0])
    if out.suffix.lower() not in suffixes:
        raise RadarEdgeError(
            f"This recording is exported as {' or '.join(suffixes)}, not {out.suffix}. Change the name {out}."
        )
    return [out, out.with_suffix(".json")] if out.suffix.lower() == ".npy" else [out]


def _write_points(viewer: Viewer, path: Path) -> str:
    period_s, written, number, before = viewer.span.profile.frame_period_s, 0, 0, None
    faults: Counter[str] = Counter()
    with atomic_file(path) as scratch, scratch.open("w", encoding="utf-8") as file, progress_bar() as bar:
        file.write(",".join(COLUMNS) + "\n")
        for view in bar.track(viewer.views(), len(viewer.span), description="Exporting"):
            if view.fault:
                faults[view.fault] += 1
            if view.fault or view.content is None:
                continue
            frame = view.frame
            step = frame.number - (before or frame).number
            # A skipped number would read as a frame with no points, so only the time skips an outage.
            number += 1 if step * period_s > 2 * CLOCK_TOLERANCE_S + period_s else step
            for x_m, y_m, z_m, doppler_m_s, intensity in view.content.points.tolist():
                file.write(
                    f"{number},{frame.time_s:.4f},{x_m:.4f},{y_m:.4f},{z_m:.4f},{doppler_m_s:.4f},{intensity:.6g}\n"
                )
            written, before = written + len(view.content.points), frame
    left_out = "".join(f"; {frames} left out as {fault}" for fault, frames in faults.items())
    return f"{path}: {written} points in {len(viewer.span)} frames{left_out}"


def _write_rdis(recording: Recording, selection: Selection, path: Path, axes_path: Path) -> str:
    profile, span = recording.profile, selection.span(recording)
    if profile.chirps < 2 and selection.mti:
        raise RadarEdgeError(
            f"{recording.path} has one chirp a frame for each transmitter, so it has no Doppler axis and its "
            "maps would be zero. Record with more loops, or add --no-mti for its range profiles."
        )
    maker = MapMaker(profile, selection)
    for frame in selection.lead_in(recording, maker.lead_in_s):
        maker.skip(frame)
    shape = (len(span), profile.antennas, 4, profile.chirps, len(maker.range_m))
    with atomic_file(path) as scratch, scratch.open("wb") as file, progress_bar() as bar:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for frame in bar.track(span, description="Exporting"):
            file.write(np.ascontiguousarray(maker.rdi(frame), "<f4").data)
    axes = {
        "channels": ["macro_real", "macro_imaginary", "micro_real", "micro_imaginary"],
        "time_s": span.timestamps_s.tolist(),
        "range_m": maker.range_m.tolist(),
        "macro_velocity_m_s": profile.velocity_axis_m_s.tolist(),
        "micro_velocity_m_s": profile.micro_velocity_axis_m_s.tolist(),
        "mti": selection.mti,
        "profile": profile,
    }
    write_file(axes_path, msgspec.json.encode(axes))
    return f"{path}: float32 {shape} (frame, antenna, channel, doppler, range)"
