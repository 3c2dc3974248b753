"""Picks the reader for a path, by content."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, PointProfile
from edge.recordings.board_config import (
    BoardConfig,
    config_beside,
    configs_in,
    is_board_config,
    profile_of,
    read_board_config,
)
from edge.recordings.infineon.config import InfineonConfig
from edge.recordings.infineon.npy_frames import NPY_MAGIC, NpyFrames
from edge.recordings.infineon.reader import find_sensor_folder, open_infineon
from edge.recordings.mcap.format import first_part
from edge.recordings.mcap.reader import open_mcap
from edge.recordings.points.parts import visualiser_files
from edge.recordings.points.reader import TABLE_SUFFIXES, GivenProfile, open_points, point_profile
from edge.recordings.points.table import is_point_table
from edge.recordings.recording import AnyRecording, Recording, Timeline
from edge.recordings.ti.capture import open_ti_capture
from edge.recordings.ti.config import TiConfig
from edge.recordings.ti.packet_files import PCAP_MAGICS
from edge.recordings.ti.parts import later_named_parts
from edge.recordings.ti.range_axis import RangeAxis, judge_range_axis, report_range_axis
from edge.recordings.ti.words import AntennaCoding

_MCAP_MAGIC = b"\x89MCAP"
_FIRMWARE_MAGIC = b"MSTR"
_HEAD_BYTES = 2**17
_TI_SUFFIXES = (".bin", ".pcap", ".pcapng", ".dat", ".raw")
_KINDS = (
    "an .mcap, an Infineon recording's folder, a DCA1000 .bin or .pcap, a .npy of frames, "
    "or points: a dump of TI's data port, a folder saved by TI's visualiser, or a CSV"
)


def open_recording(
    path: str | PathLike[str],
    profile: GivenProfile = None,
    board: str | None = None,
    *,
    frame_s: float | None = None,
) -> AnyRecording:
    """Open a recording. `profile`, or the board config that it names, replaces the recording's own.

    `board`, such as IWR6843AOP, gives the antenna positions where the board config does not.
    `frame_s` is the frame period of points that come with no usable times.
    """
    path = Path(path)
    if not path.exists():
        raise RadarEdgeError(f"{path} does not exist. Check the path.")
    if sensor_folder := find_sensor_folder(path):
        return _check_range_axis(
            open_infineon(sensor_folder, _chirp_config(profile, board), board), RangeAxis.SUSPECT
        )
    if not path.is_dir():
        return _open_file(path, profile, board, frame_s)
    if (points := open_points(path, b"", profile, frame_s)) is not None:
        return points
    found = find_recordings(path, depth=1)
    if len(found) == 1 and found != [path]:
        return open_recording(found[0], profile, board, frame_s=frame_s)
    if found:
        raise RadarEdgeError(f"{path} is a folder of recordings. Name one of them, such as {found[0]}.")
    raise RadarEdgeError(f"{path} is not a recording. Give {_KINDS}.")


def find_recordings(folder: Path, depth: int = 6) -> list[Path]:
    """What looks like a recording in and below a folder. One in parts is listed by its first."""
    if (folder / "radar.npy").exists():
        return [folder]
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    if visualiser_files(entries):
        return [folder]
    sensors = [entry for entry in entries if entry.name.startswith("RadarIfx") and entry.is_dir()]
    if sensors:
        return [folder] if len(sensors) == 1 else sensors
    has_config, later = bool(configs_in(folder)), later_named_parts(entries)
    found = []
    for entry in entries:
        suffix = entry.suffix.lower()
        if entry.is_dir():
            found += find_recordings(entry, depth - 1) if depth else []
        elif suffix == ".mcap":
            found += [entry] if first_part(entry) == entry or not first_part(entry).exists() else []
        elif suffix in TABLE_SUFFIXES:
            found += [entry] if is_point_table(entry) else []
        elif (suffix in _TI_SUFFIXES and entry not in later) or (suffix == ".npy" and has_config):
            found.append(entry)
    return found


def _chirp_config(profile: GivenProfile, board: str | None) -> BoardConfig | ChirpProfile | None:
    if isinstance(profile, PointProfile):
        raise RadarEdgeError(
            "The recording holds chirps, but the profile is for points. Give a ChirpProfile."
        )
    return (
        profile if profile is None or isinstance(profile, ChirpProfile) else read_board_config(profile, board)
    )


def _open_file(path: Path, profile: GivenProfile, board: str | None, frame_s: float | None) -> AnyRecording:
    if not path.is_file():
        raise RadarEdgeError(f"{path} is not a regular file. Give {_KINDS}.")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        raise RadarEdgeError(f"{path} is empty. Copy or record it again.")
    if head.startswith(_MCAP_MAGIC):
        return _open_mcap(path, profile, board)
    if head.startswith(NPY_MAGIC) or path.suffix.lower() == ".npy":
        return _open_npy(path, _chirp_config(profile, board) or read_board_config(config_beside(path), board))
    if head.startswith(_FIRMWARE_MAGIC):
        raise RadarEdgeError(f"{path} is a TI firmware image, to be flashed to a board. Give {_KINDS}.")
    if (points := open_points(path, head, profile, frame_s)) is not None:
        return points
    if is_board_config(path):
        raise RadarEdgeError(f"{path} is a board config. Give the recording, and this file with --profile.")
    if path.suffix.lower() not in _TI_SUFFIXES and not head.startswith(PCAP_MAGICS):
        raise RadarEdgeError(f"{path} is not a recording. Give {_KINDS}.")
    config = _chirp_config(profile, board) or read_board_config(config_beside(path), board)
    if isinstance(config, InfineonConfig):
        raise RadarEdgeError(f"{path} is a TI capture, but the config is Infineon's. Give the board's .cfg.")
    return open_ti_capture(path, config)


def _open_mcap(path: Path, given: GivenProfile, board: str | None) -> AnyRecording:
    recording = open_mcap(path)
    own = recording.profile
    if isinstance(own, PointProfile):
        return replace(recording, profile=point_profile(given) or own)
    config = _chirp_config(given, board)
    if board and not config and not own.antenna_positions_m:
        raise RadarEdgeError(f"{path} does not say which antennas were enabled. Add --profile to --board.")
    profile = profile_of(config or own)
    if (profile.frame_shape, profile.complex_samples) != (own.frame_shape, own.complex_samples):
        raise RadarEdgeError(
            f"{path} was recorded with {own.describe()}, not {profile.describe()}. Omit --profile."
        )
    if isinstance(config, TiConfig):
        recording = _decoded(recording, config.coding_left(own))
    return _check_range_axis(replace(recording, profile=profile), RangeAxis.MIRRORED)


def _open_npy(path: Path, config: BoardConfig | ChirpProfile) -> Recording:
    profile = profile_of(config)
    stored = NpyFrames(path, profile)
    timeline = Timeline.regular(stored.frames, profile.frame_period_s)
    recording = Recording(path, profile, timeline, stored.read, [path], stored.notes)
    if isinstance(config, TiConfig):
        recording = _decoded(replace(recording, notes=[*stored.notes, *config.notes]), config.coding())
    order_is_stated = isinstance(config, TiConfig) and config.settings.iq_order
    return _check_range_axis(recording, RangeAxis.MIRRORED if order_is_stated else RangeAxis.SUSPECT)


def _decoded(recording: Recording, coding: AntennaCoding) -> Recording:
    return replace(
        recording, read_samples=lambda indices: map(coding.decode, recording.read_samples(indices))
    )


def _check_range_axis(recording: Recording, tolerated: RangeAxis) -> Recording:
    """For formats whose samples were decoded before they were stored."""
    if not recording.profile.complex_samples:
        return recording
    chirps = np.stack([recording[0].samples, recording[len(recording) // 2].samples])
    axis = judge_range_axis(chirps, recording.profile.max_range_m)
    remedy = "Decode the capture again in the other order, or save 1j * frames.conj()."
    notes = report_range_axis(axis, recording.path, tolerated, remedy)
    return replace(recording, notes=[*recording.notes, *notes])
