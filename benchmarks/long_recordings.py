"""Recordings of any length, in the format that each profile's users have."""

from pathlib import Path

import numpy as np

from benchmarks.workloads import TI_CONFIG, TI_PROFILE, Looped, frames_of
from edge.radar import Profile
from edge.recordings import write_recording
from tests.ti_files import wire_bytes

_TI_PART_S = 2


def write_looped(profile: Profile, seconds: int, scratch: Path) -> Path:
    return (_write_capture if profile == TI_PROFILE else _write_mcap)(profile, seconds, scratch)


def _write_mcap(profile: Profile, seconds: int, scratch: Path) -> Path:
    write_recording(path := scratch / f"{seconds}" / "room.mcap", Looped(profile, seconds))
    return path


def _write_capture(profile: Profile, seconds: int, scratch: Path) -> Path:
    (folder := scratch / f"ti-{seconds}").mkdir()
    (folder / TI_CONFIG.name).write_bytes(TI_CONFIG.read_bytes())
    frames = frames_of(profile)[: round(_TI_PART_S / profile.frame_period_s)]
    first, *others = (folder / f"adc_data_{part}.bin" for part in range(seconds // _TI_PART_S))
    first.write_bytes(wire_bytes(np.stack([frame.samples for frame in frames]), profile.tx))
    for part in others:
        part.hardlink_to(first)
    return first
