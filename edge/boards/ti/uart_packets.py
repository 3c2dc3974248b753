"""Packets as TI's firmwares write them. The layouts are apart from the reader's, so that tests check both."""

import struct

import numpy as np

from edge.radar import PointFrame
from edge.radar.points import Points
from edge.recordings.points.config import Firmware

_MAGIC = bytes([2, 1, 4, 3, 6, 5, 8, 7])
_PADDING = b"\xbe"  # real boards send whatever was in memory


def encode_packet(frame: PointFrame, counter: int, firmware: Firmware) -> bytes:
    payloads = _PAYLOADS[firmware](frame.points) if len(frame.points) else {}
    if frame.board_tracks_m is not None and len(frame.board_tracks_m) and firmware is not Firmware.OUT_OF_BOX:
        payloads[308 if firmware is Firmware.IWRL6432 else 1010] = b"".join(
            struct.pack("<I3f96x", track, *position_m)
            for track, position_m in enumerate(frame.board_tracks_m)
        )
    version, platform = (0x05030002, 0xA6432) if firmware is Firmware.IWRL6432 else (0x03050004, 0xA6843)
    return _packet(version, (platform, counter, 0, len(frame.points), len(payloads), 0), payloads)


def encode_xwr14_packet(frame: PointFrame, counter: int, doppler_bin_m_s: float) -> bytes:
    """The out-of-box demo of SDK 2: no subframe in the header, and integer points with speeds in bins."""
    points, q = frame.points, 9
    values = np.column_stack([np.zeros(len(points)), points[:, [3, 4, 0, 1, 2]]])  # the range bin stays 0
    items = _quantised(values, (1, doppler_bin_m_s, 1, *[2.0**-q] * 3), "<u2,<i2,<u2,<i2,<i2,<i2")
    payloads = {1: struct.pack("<2H", len(points), q) + items} if len(points) else {}
    return _packet(0x02010004, (0xA1443, counter, 0, len(points), len(payloads)), payloads)


def _packet(version: int, fields: tuple[int, ...], payloads: dict[int, bytes]) -> bytes:
    """`fields` follow the length in the header."""
    rest = struct.pack(f"<{len(fields)}I", *fields)
    rest += b"".join(struct.pack("<II", kind, len(payload)) + payload for kind, payload in payloads.items())
    length = -(-(16 + len(rest)) // 32) * 32
    return (_MAGIC + struct.pack("<II", version, length) + rest).ljust(length, _PADDING)


def _out_of_box(points: Points) -> dict[int, bytes]:
    snr_and_noise = np.stack([points[:, 4], np.full(len(points), 50)], axis=1)
    return {1: points[:, :4].astype("<f4").tobytes(), 7: _quantised(snr_and_noise, (0.1, 0.1), "<i2,<i2")}


def _people_tracking(points: Points) -> dict[int, bytes]:
    x_m, y_m, z_m, doppler_m_s, snr = points.T
    angles_rad = np.arctan2(z_m, np.hypot(x_m, y_m)), np.arctan2(x_m, y_m)
    values = np.stack([*angles_rad, doppler_m_s, np.linalg.norm(points[:, :3], axis=1), snr], axis=1)
    units = (0.01, 0.01, 0.00028, 0.00025, 0.04)
    return {1020: struct.pack("<5f", *units) + _quantised(values, units, "i1,i1,<i2,<u2,<u2")}


def _iwrl6432(points: Points) -> dict[int, bytes]:
    position_m, doppler_m_s, snr_db, noise_db = 0.0004, 0.0002, 0.25, 1.0
    head = struct.pack("<4f2H", position_m, doppler_m_s, snr_db, noise_db, len(points), 0)
    values = np.column_stack([points, np.full(len(points), 90)])
    units = (*[position_m] * 3, doppler_m_s, snr_db, noise_db)
    return {301: head + _quantised(values, units, "<i2,<i2,<i2,<i2,u1,u1")}


def _quantised(values: np.ndarray, units: tuple[float, ...], formats: str) -> bytes:
    records = np.empty(len(values), formats)
    for name, column, unit in zip(records.dtype.names or (), values.T, units, strict=True):
        limits = np.iinfo(records.dtype[name])
        records[name] = np.rint(column / unit).clip(limits.min, limits.max)
    return records.tobytes()


_PAYLOADS = {
    Firmware.OUT_OF_BOX: _out_of_box,
    Firmware.PEOPLE_TRACKING: _people_tracking,
    Firmware.IWRL6432: _iwrl6432,
}
