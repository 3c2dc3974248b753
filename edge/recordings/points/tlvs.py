"""The payloads of TI's data port, each a type, a length and a value (TLV), decoded many at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from jaxtyping import Int64, Shaped, UInt8

from edge.radar.points import Points

Bytes = UInt8[np.ndarray, " byte"]
Offsets = Int64[np.ndarray, " item"]

FLOAT_POINTS, SIDE_INFO, CARTESIAN_POINTS, SPHERICAL_POINTS, COMPRESSED_POINTS = 1, 7, 301, 1000, 1020
TRACKS, IWRL6432_TRACKS = 1010, 308
# Stand-ins: for every higher type, for a place without a TLV, and for type 1 of SDK 1 and 2, in integers.
HIGHEST_TYPE, NO_TLV, INTEGER_POINTS = range(1100, 1103)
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
    """A `head` that holds units, then any number of `item`s, each followed by `unread_bytes`.

    `columns` name the item's fields in the order of a point's. Where they run out, a point has ones.
    `units` takes heads, and gives the first columns' units.
    """

    head: np.dtype
    item: np.dtype
    columns: str
    units: Callable[[np.ndarray], Iterable[np.ndarray]] = lambda heads: ()
    unread_bytes: int = 0

    def decode(self, data: Bytes, offsets: Offsets, counts: Offsets) -> Points:
        """The items of the payloads at `offsets`. They lie column by column, which is faster to work on."""
        first, size = offsets + self.head.itemsize, self.item.itemsize + self.unread_bytes
        items, names = read_at(data, item_offsets(first, counts, size), self.item), self.columns.split()
        columns = np.empty((5, len(items)), np.float32)
        columns[len(names) :] = 1
        for column, name in zip(columns, names, strict=False):
            column[:] = items[name]
        for column, unit in zip(columns, self.units(read_at(data, offsets, self.head)), strict=False):
            column *= unit.repeat(counts)
        if names[0] == "range":
            _to_cartesian(*columns[:3])
        return columns.T


def read_at(data: Bytes, offsets: Offsets, dtype: np.dtype) -> Shaped[np.ndarray, " item"]:
    """The records that start at `offsets`, which need no alignment."""
    if not len(offsets) or not dtype.itemsize:
        return np.zeros(len(offsets), dtype)
    # NumPy copies opaque records much faster than records with fields.
    everywhere = np.ndarray(len(data) - dtype.itemsize + 1, f"V{dtype.itemsize}", data, strides=1)
    return everywhere[offsets].view(dtype)


def item_offsets(first: Offsets, counts: Offsets, size: int) -> Offsets:
    """Where each item lies, for runs of `counts` items that start at `first`."""
    edges = edges_of(counts)
    offsets = (first - edges[:-1] * size).repeat(counts)
    offsets += np.arange(0, edges[-1] * size, size)
    return offsets


def edges_of(counts: Offsets) -> Offsets:
    """Where each run of `counts` items starts, and where the last ends."""
    edges = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=edges[1:])
    return edges


def _to_cartesian(range_m: np.ndarray, azimuth_rad: np.ndarray, elevation_rad: np.ndarray) -> None:
    """They become x, y and z."""
    level_m = range_m * np.cos(elevation_rad)
    np.multiply(range_m, np.sin(elevation_rad), out=elevation_rad)
    np.multiply(level_m, np.sin(azimuth_rad), out=range_m)
    np.multiply(level_m, np.cos(azimuth_rad), out=azimuth_rad)


def _fields(names: str) -> Callable[[np.ndarray], Iterable[np.ndarray]]:
    return itemgetter(*names.split())


def _record(names: str, formats: str) -> np.dtype:
    return np.dtype([(name, f"<{code}") for name, code in zip(names.split(), formats.split(), strict=True)])


_NO_HEAD = np.dtype([])
_SPHERICAL = "range azimuth elevation doppler"
POINT_PAYLOADS = {
    FLOAT_POINTS: Payload(_NO_HEAD, _record("x y z doppler", "f4 f4 f4 f4"), "x y z doppler"),
    # Doppler stays in bins, because only the config gives their size.
    INTEGER_POINTS: Payload(
        _record("count q", "u2 u2"),
        _record("range doppler peak x y z", "u2 i2 u2 i2 i2 i2"),
        "x y z doppler peak",
        lambda heads: [np.exp2(-heads["q"].astype(np.float32))] * 3,
    ),
    CARTESIAN_POINTS: Payload(
        _record("position doppler snr noise major minor", "f4 f4 f4 f4 u2 u2"),
        _record("x y z doppler snr noise", "i2 i2 i2 i2 u1 u1"),
        "x y z doppler snr",
        _fields("position position position doppler snr"),
    ),
    SPHERICAL_POINTS: Payload(_NO_HEAD, _record(_SPHERICAL, "f4 f4 f4 f4"), _SPHERICAL),
    COMPRESSED_POINTS: Payload(
        _record("elevation azimuth doppler range snr", "f4 f4 f4 f4 f4"),
        _record("elevation azimuth doppler range snr", "i1 i1 i2 u2 u2"),
        f"{_SPHERICAL} snr",
        _fields(f"{_SPHERICAL} snr"),
    ),
}
_TRACK = Payload(_NO_HEAD, _record("id x y z", "u4 f4 f4 f4"), "x y z", unread_bytes=96)
TRACK_PAYLOADS = {TRACKS: _TRACK, IWRL6432_TRACKS: _TRACK}
SIDE_INFO_ITEM = _record("snr noise", "i2 i2")  # in 0.1 dB
