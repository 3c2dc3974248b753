"""A recording's range-Doppler images as a .npy file, or its points as CSV, written a frame at a time."""

from pathlib import Path

import msgspec
import numpy as np

from edge.errors import RadarEdgeError
from edge.files import atomic_file, refuse_overwrite
from edge.progress import progress_bar
from edge.radar import RdiProcessor
from edge.recordings.points.table import COLUMNS
from edge.recordings.points.timing import CLOCK_TOLERANCE_S
from edge.recordings.recording import PointRecording, Recording


def output_path(path: Path, suffix: str) -> Path:
    """`path`, with `suffix` added if it has none."""
    if path.is_dir():
        raise RadarEdgeError(f"{path} is a folder. Give the name of a {suffix} file.")
    if path.suffix.lower() not in (suffix, ""):
        raise RadarEdgeError(
            f"This recording is exported as {suffix}, not {path.suffix}. Change the name {path}."
        )
    return path if path.suffix else path.with_suffix(suffix)


def export_points(recording: PointRecording, path: Path, max_range_m: float | None, force: bool) -> int:
    """Returns the number of points."""
    refuse_overwrite(path, force)
    period_s, written, number, before = recording.profile.frame_period_s, 0, 0, None
    with atomic_file(path) as scratch, scratch.open("w", encoding="utf-8") as file, progress_bar() as bar:
        file.write(",".join(COLUMNS) + "\n")
        for frame in bar.track(recording, description="Exporting"):
            step = frame.number - (before.number if before else 0)
            # A skipped number would read as a frame with no points, so only the time skips an outage.
            number += 1 if before and step * period_s > 2 * CLOCK_TOLERANCE_S + period_s else step
            points, before = frame.points, frame
            if max_range_m is not None:
                points = points[np.linalg.norm(points[:, :3], axis=1) <= max_range_m]
            for x_m, y_m, z_m, doppler_m_s, intensity in points.tolist():
                file.write(
                    f"{number},{frame.time_s:.4f},{x_m:.4f},{y_m:.4f},{z_m:.4f},{doppler_m_s:.4f},{intensity:.6g}\n"
                )
            written += len(points)
    return written


def export_rdis(recording: Recording, path: Path, max_range_m: float | None, force: bool) -> tuple[int, ...]:
    if recording.profile.chirps < 2:
        raise RadarEdgeError(
            f"{recording.path} has one chirp a frame for each transmitter, so it has no Doppler axis and its "
            "maps would be zero. Record with more loops, or read its samples with edge.open_recording."
        )
    axes_path = path.with_suffix(".json")
    for output in (path, axes_path):
        refuse_overwrite(output, force)
    profile = recording.profile
    processor = RdiProcessor(profile, max_range_m)
    shape = (len(recording), profile.antennas, 4, profile.chirps, processor.range_bins)
    with atomic_file(path) as scratch, scratch.open("wb") as file, progress_bar() as bar:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for frame in bar.track(recording, description="Exporting"):
            file.write(processor.process(frame).astype("<f4", copy=False).data)
    axes = {
        "channels": ["macro_real", "macro_imaginary", "micro_real", "micro_imaginary"],
        "time_s": recording.timestamps_s.tolist(),
        "range_m": profile.range_axis_m[: processor.range_bins].tolist(),
        "macro_velocity_m_s": profile.velocity_axis_m_s.tolist(),
        "micro_velocity_m_s": profile.micro_velocity_axis_m_s.tolist(),
        "profile": profile,
    }
    with atomic_file(axes_path) as scratch:
        scratch.write_bytes(msgspec.json.encode(axes))
    return shape
