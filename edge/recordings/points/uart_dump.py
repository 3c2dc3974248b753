"""The bytes of TI's data port, saved as they came."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Int64

from edge.errors import RadarEdgeError
from edge.radar import PointProfile
from edge.recordings.board_config import configs_in
from edge.recordings.listing import once_a_folder
from edge.recordings.points import tlvs
from edge.recordings.points.config import Firmware, PointConfig, read_point_config
from edge.recordings.points.packets import Cloud, Packets, PacketStream, firmware_of, parse_packets
from edge.recordings.points.parts import read_by_parts
from edge.recordings.points.timing import near_breaks, sparse_timeline
from edge.recordings.recording import PointRecording, Recording

# What TI's own configs set, for a dump that comes without one.
USUAL_DOPPLER_BIN_M_S = 0.13
_USUAL_PERIOD_S = {Firmware.PEOPLE_TRACKING: 0.055, Firmware.IWRL6432: 0.25}
_OUT_OF_BOX_PERIOD_S = 0.1
_BLOCK_BYTES = 2**21


@dataclass
class _Index:
    """What one pass over the files finds. A block is a file, an offset and a size.

    `frames` has each block's count of frames. Of their counters, it keeps only those near a break.
    """

    blocks: list[tuple[Path, int, int]] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)
    counters: list[Int64[np.ndarray, "2 frame"]] = field(default_factory=list)
    damage: Counter[str] = field(default_factory=Counter)
    types: frozenset[int] = frozenset()
    platform: int = 0
    period_s: float | None = None

    def add(self, block: tuple[Path, int, int], packets: Packets) -> None:
        self.damage += packets.damage
        if headers := packets.headers.size:
            self.blocks.append(block)
            first = int(self.counters[-1][0, -1]) + 1 if self.counters else 0
            self.counters.append(near_breaks(packets.headers["counter"].astype(np.int64), first))
            self.frames.append(headers)
            self.types |= packets.types
            self.platform = self.platform or int(np.sort(packets.headers["platform"])[headers // 2])
            self.period_s = self.period_s or _cycle_period_s(packets.headers)


def open_uart_dump(
    path: Path, files: Sequence[Path], given: PointConfig | PointProfile | None, frame_s: float | None
) -> PointRecording:
    bin_m_s = given.doppler_bin_m_s if isinstance(given, PointConfig) else None
    index = _index_files(files, bin_m_s or USUAL_DOPPLER_BIN_M_S)
    if not index.blocks:
        raise RadarEdgeError(
            f"{path} is a dump of TI's data port, but no packet in it is valid ({_describe(index.damage)}). "
            "Record the out-of-box demo or People Tracking at 921600 baud, with points on in guiMonitor."
        )
    notes = [f"{path} has damaged packets: {_describe(index.damage)}."] if index.damage else []
    firmware = firmware_of(index.platform, index.types)
    config = given or _config_beside(files[0], firmware)
    if isinstance(config, PointConfig):
        profile, bin_m_s = config.profile, config.doppler_bin_m_s
    elif config:
        profile = config
    else:
        usual_s = _USUAL_PERIOD_S.get(firmware or Firmware.OUT_OF_BOX, _OUT_OF_BOX_PERIOD_S)
        profile = PointProfile(frame_period_s=index.period_s or usual_s)
        if not index.period_s and not frame_s:
            notes.append(
                f"{path} has no clock and no .cfg of its own, so frames are taken as {usual_s:g} s apart, "
                "as is usual for its firmware. Give --profile or --frame-s if they are not."
            )
    if frame_s:
        profile = msgspec.structs.replace(profile, frame_period_s=frame_s)
    if tlvs.INTEGER_POINTS in index.types and not bin_m_s:
        notes.append(
            f"{path} has speeds in bins, taken as {USUAL_DOPPLER_BIN_M_S} m/s each. "
            "Give its .cfg with --profile for their true size."
        )
    has_tracker = firmware is Firmware.PEOPLE_TRACKING or bool(index.types & tlvs.TRACK_PAYLOADS.keys())

    def read_block(block: int) -> list[Cloud]:
        file_path, offset, size = index.blocks[block]
        with file_path.open("rb") as file:
            file.seek(offset)
            packets = parse_packets(file.read(size), bin_m_s or USUAL_DOPPLER_BIN_M_S)
        return list(packets.clouds(has_tracker))

    timeline = sparse_timeline(np.concatenate(index.counters, axis=1), profile.frame_period_s)
    return Recording(path, profile, timeline, read_by_parts(path, index.frames, read_block), files, notes)


def _index_files(files: Sequence[Path], doppler_bin_m_s: float) -> _Index:
    index = _Index()
    for path in files:
        stream, offset, data = PacketStream(doppler_bin_m_s), 0, b"start"
        with path.open("rb") as file:
            while data:
                data = file.read(_BLOCK_BYTES)
                packets = stream.feed(data, last=not data)
                index.add((path, offset, packets.used_bytes), packets)
                offset += packets.used_bytes
    return index


def _cycle_period_s(headers: np.ndarray) -> float | None:
    """The out-of-box demo stamps packets with a 200 MHz clock, or with the xWR16xx's DSP before SDK 3."""
    cycles = np.diff(headers["cycles"])[np.diff(headers["counter"]) == 1].astype(float)
    if len(cycles) < 2:
        return None
    low, median, high = np.percentile(cycles, [25, 50, 75])
    on_dsp = np.mean((headers["version"] >> 24 < 3) & (headers["platform"] & 0xFF00 == 0x1600)) > 0.5
    period_s = round(float(median) / (600e6 if on_dsp else 200e6), 4)
    return period_s if 0.02 <= period_s <= 5 and high - low < 0.2 * median else None


def _config_beside(path: Path, firmware: Firmware | None) -> PointConfig | None:
    """The .cfg of the dump's name or, failing that, the one for its firmware."""
    if path.with_suffix(".cfg").is_file():
        return read_point_config(path.with_suffix(".cfg"))
    return _only_config_for(path.parent, firmware)


@once_a_folder
def _only_config_for(folder: Path, firmware: Firmware | None) -> PointConfig | None:
    fitting = {}
    for candidate in configs_in(folder):
        with suppress(RadarEdgeError):  # it belongs to something else
            config = read_point_config(candidate)
            if firmware in (config.firmware, None):
                fitting[config.profile, config.doppler_bin_m_s] = config
    return fitting.popitem()[1] if len(fitting) == 1 else None


def _describe(damage: Counter[str]) -> str:
    return (
        ", ".join(f"{count:,} {cause.replace('_', ' ')}" for cause, count in damage.items())
        or "none is whole"
    )
