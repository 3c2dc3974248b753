"""A recording's range-Doppler images as a .npy file, written a frame at a time."""

from pathlib import Path

import msgspec
import numpy as np

from edge.errors import RadarEdgeError
from edge.files import atomic_file, refuse_overwrite
from edge.progress import progress_bar
from edge.radar import RdiProcessor
from edge.recordings.recording import Recording


def export_rdis(recording: Recording, path: Path, max_range_m: float | None, force: bool) -> tuple[int, ...]:
    if path.is_dir():
        raise RadarEdgeError(f"{path} is a folder. Give the name of a .npy file.")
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
