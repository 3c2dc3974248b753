"""The payloads of TI's data port, each a type, a length and a value (TLV), decoded many at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int64, Shaped, UInt8

from edge.radar.points import DOPPLER_M_S, INTENSITY, X_M, Y_M, Z_M, Points

Bytes = UInt8[np.ndarray, " byte"]
Offsets = Int64[np.ndarray, " item"]
Units = dict[str, np.ndarray]

FLOAT_POINTS, SIDE_INFO, CARTESIAN_POINTS, SPHERICAL_POINTS, COMPRESSED_POINTS = 1, 7, 301, 1000, 1020
TRACKS, IWRL6432_TRACKS = 1010, 308
# SDK 1 and 2 send integers as type 1. No u32 equals the number that stands in for it.
INTEGER_POINTS = -1
# The numbers that TI's demos use. What is not decoded here is skipped.
KNOWN_TYPES = {
    INTEGER_POINTS,
    *range(1, 13),
    *range(301, 354),
    1000,
    1010,
    1011,
    1012,
    1020,
    1021,
    1030,
    1031,
}


@dataclass(frozen=True)
class Payload:
    """A `head` that holds units, then any number of `item`s. `decode` takes items and their units."""

    head: np.dtype
    item: np.dtype
    decode: Callable[[np.ndarray, Units], Points]


def read_at(data: Bytes, offsets: Offsets, dtype: np.dtype) -> Shaped[np.ndarray, " item"]:
    """The records that start at `offsets`, which need no alignment."""
    if not len(offsets) or not dtype.itemsize:
        return np.zeros(len(offsets), dtype)
    # NumPy copies opaque records much faster than records with fields.
    everywhere = np.ndarray(len(data) - dtype.itemsize + 1, f"V{dtype.itemsize}", data, strides=1)
    return everywhere[offsets].view(dtype)


def item_offsets(first: Offsets, counts: Offsets, size: int) -> Offsets:
    """Where each item lies, for runs of `counts` items that start at `first`."""
    return np.repeat(first - (np.cumsum(counts) - counts) * size, counts) + np.arange(
        0, counts.sum() * size, size
    )


def _columns(*columns: np.ndarray | float) -> Points:
    points = np.empty((np.size(columns[0]), 5), np.float32)
    for index, column in zip((X_M, Y_M, Z_M, DOPPLER_M_S, INTENSITY), columns, strict=True):
        points[:, index] = column
    return points


def _from_angles(
    range_m: np.ndarray, azimuth_rad: np.ndarray, elevation_rad: np.ndarray, *rest: np.ndarray | float
) -> Points:
    level_m = range_m * np.cos(elevation_rad)
    x_m, y_m = level_m * np.sin(azimuth_rad), level_m * np.cos(azimuth_rad)
    return _columns(x_m, y_m, range_m * np.sin(elevation_rad), *rest)


def _floats(items: np.ndarray, _: Units) -> Points:
    return _columns(items["x"], items["y"], items["z"], items["doppler"], 1)


def _integers(items: np.ndarray, units: Units) -> Points:
    """Doppler stays in bins, because only the config gives their size."""
    unit_m = np.exp2(-units["q"].astype(np.float32))
    return _columns(*(items[axis] * unit_m for axis in "xyz"), items["doppler"], items["peak"])


def _cartesian(items: np.ndarray, units: Units) -> Points:
    position_m = (items[axis] * units["position"] for axis in "xyz")
    return _columns(*position_m, items["doppler"] * units["doppler"], items["snr"] * units["snr"])


def _spherical(items: np.ndarray, _: Units) -> Points:
    return _from_angles(items["range"], items["azimuth"], items["elevation"], items["doppler"], 1)


def _compressed(items: np.ndarray, units: Units) -> Points:
    names = ("range", "azimuth", "elevation", "doppler", "snr")
    return _from_angles(*(items[name].astype(np.float32) * units[name] for name in names))


def _track(items: np.ndarray, _: Units) -> Points:
    return _columns(items["x"], items["y"], items["z"], 0, 0)


def _record(names: str, formats: str) -> np.dtype:
    return np.dtype([(name, f"<{code}") for name, code in zip(names.split(), formats.split(), strict=True)])


_NO_HEAD = np.dtype([])
POINT_PAYLOADS = {
    FLOAT_POINTS: Payload(_NO_HEAD, _record("x y z doppler", "f4 f4 f4 f4"), _floats),
    INTEGER_POINTS: Payload(
        _record("count q", "u2 u2"), _record("range doppler peak x y z", "u2 i2 u2 i2 i2 i2"), _integers
    ),
    CARTESIAN_POINTS: Payload(
        _record("position doppler snr noise major minor", "f4 f4 f4 f4 u2 u2"),
        _record("x y z doppler snr noise", "i2 i2 i2 i2 u1 u1"),
        _cartesian,
    ),
    SPHERICAL_POINTS: Payload(
        _NO_HEAD, _record("range azimuth elevation doppler", "f4 f4 f4 f4"), _spherical
    ),
    COMPRESSED_POINTS: Payload(
        _record("elevation azimuth doppler range snr", "f4 f4 f4 f4 f4"),
        _record("elevation azimuth doppler range snr", "i1 i1 i2 u2 u2"),
        _compressed,
    ),
}
_TRACK = Payload(_NO_HEAD, _record("id x y z state", "u4 f4 f4 f4 V96"), _track)
TRACK_PAYLOADS = {TRACKS: _TRACK, IWRL6432_TRACKS: _TRACK}
SIDE_INFO_ITEM = _record("snr noise", "i2 i2")  # in 0.1 dB
