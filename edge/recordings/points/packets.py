"""Finds and checks the packets of TI's data port. They have no checksum, so their structure has to serve."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float32, Int64, Shaped

from edge.radar.points import DOPPLER_M_S, INTENSITY, Points, are_possible
from edge.recordings.points import tlvs
from edge.recordings.points.config import Firmware
from edge.recordings.points.tlvs import Bytes, Offsets, item_offsets, read_at

MAGIC = bytes([2, 1, 4, 3, 6, 5, 8, 7])
MAX_PACKET_BYTES = 2**19
PADDED_TO_BYTES = 32
DAMAGE = ("cut", "impossible_length", "impossible_point", "unknown_tlv")
HEADER = np.dtype(
    [("magic", "V8")]
    + [(name, "<u4") for name in ("version", "length", "platform", "counter", "cycles", "points", "tlvs")]
)
_TLV_HEADER_BYTES = 8
_MAX_TLVS = 32
_MAX_INTENSITY = 2**16  # no firmware sends more, so it comes from a damaged unit
# Out-of-box and People Tracking; the xWR14xx; and the older 3D people counting, whose TLV lengths include
# their own headers.
_HEADER_SIZES = (40, 36, 48)
_OLD_TYPES = {6: tlvs.COMPRESSED_POINTS, 7: tlvs.TRACKS}
# The rows of a table of TLVs. Plain rows are several times faster to select from than records.
_PACKET, _TYPE, _OFFSET, _LENGTH = range(4)
_U32 = np.dtype("<u4")
_FIRMWARE_BY_TYPE = {
    tlvs.CARTESIAN_POINTS: Firmware.IWRL6432,
    tlvs.COMPRESSED_POINTS: Firmware.PEOPLE_TRACKING,
    tlvs.FLOAT_POINTS: Firmware.OUT_OF_BOX,
    tlvs.INTEGER_POINTS: Firmware.OUT_OF_BOX,
}

Tlvs = Int64[np.ndarray, "4 tlv"]
Cloud = tuple[Points, Float32[np.ndarray, "track 3"] | None]


@dataclass(frozen=True)
class Packets:
    """The valid packets in a run of bytes. Packet i has `points[point_edges[i]:point_edges[i + 1]]`.

    `used_bytes` leaves out a last packet that is not yet whole. `types` are those of the TLVs seen.
    """

    headers: Shaped[np.ndarray, " packet"]
    points: Points
    point_edges: Offsets
    tracks_m: Float32[np.ndarray, "track 3"]
    track_edges: Offsets
    types: frozenset[int]
    damage: Counter[str]
    used_bytes: int

    def clouds(self, has_tracker: bool) -> Iterator[Cloud]:
        edges = zip(pairwise(self.point_edges.tolist()), pairwise(self.track_edges.tolist()), strict=True)
        for (start, end), (first, last) in edges:
            yield self.points[start:end], self.tracks_m[first:last] if has_tracker else None


class PacketStream:
    """Gives the same packets however the bytes are divided among the calls of `feed`."""

    def __init__(self, doppler_bin_m_s: float) -> None:
        self._doppler_bin_m_s = doppler_bin_m_s
        self.pending = b""

    def feed(self, data: bytes, last: bool = False) -> Packets:
        data = self.pending + data
        packets = parse_packets(data, self._doppler_bin_m_s, last)
        self.pending = data[packets.used_bytes :]
        return packets


def firmware_of(platform: int, types: frozenset[int]) -> Firmware | None:
    """None if the packets do not show it, as when they hold no points."""
    if platform & 0xFFF == 0x432:
        return Firmware.IWRL6432
    return next((firmware for kind, firmware in _FIRMWARE_BY_TYPE.items() if kind in types), None)


def parse_packets(content: bytes, doppler_bin_m_s: float, last: bool = True) -> Packets:
    """`last` says that no more bytes will follow."""
    data, damage = np.frombuffer(content, np.uint8), Counter[str]()
    starts, used_bytes = _whole_packets(content, last, damage)
    headers = read_at(data, starts, HEADER)
    table, fits = _find_tlvs(data, starts, headers)
    with np.errstate(all="ignore"):  # damaged floats
        points, point_owners = _decode(data, table, tlvs.POINT_PAYLOADS, fits)
        tracks, track_owners = _decode(data, table, tlvs.TRACK_PAYLOADS, None)
        counts = np.bincount(point_owners, minlength=len(starts))
        fits &= (counts > 0) | (headers["points"] == 0)  # or a damaged type would read as an empty room
        _add_side_info(data, table, points, counts)
        if (in_bins := _of_type(table, tlvs.INTEGER_POINTS)[_PACKET]).size:
            points[np.isin(point_owners, in_bins), DOPPLER_M_S] *= doppler_bin_m_s
        valid = fits.copy()
        possible = are_possible(points) & (np.abs(points[:, INTENSITY]) <= _MAX_INTENSITY)
        valid[point_owners[~possible]] = False
        tracks_kept = valid[track_owners] & are_possible(tracks)
    owners, kinds = table[:2].compress(valid[table[_PACKET]], axis=1)
    types = frozenset(kinds[np.diff(kinds, prepend=-2) != 0].tolist())
    damage["impossible_length"] += int((~fits).sum())
    damage["impossible_point"] += int((fits & ~valid).sum())
    if unknown := list(types - tlvs.KNOWN_TYPES):
        damage["unknown_tlv"] += len(np.unique(owners[np.isin(kinds, unknown)]))
    return Packets(
        headers.compress(valid),
        points if valid.all() else points.compress(valid[point_owners], axis=0),
        _edges(counts[valid]),
        tracks.compress(tracks_kept, axis=0)[:, :3],
        _edges(np.bincount(track_owners[tracks_kept], minlength=len(starts))[valid]),
        types,
        +damage,
        used_bytes,
    )


def _whole_packets(content: bytes, last: bool, damage: Counter[str]) -> tuple[Offsets, int]:
    """Where each starts, and how many bytes are settled. One that runs into the next magic word was cut."""
    data = np.frombuffer(content, np.uint8)
    starts = np.flatnonzero((data[:-7] == MAGIC[0]) & (data[1:-6] == MAGIC[1]))
    starts = starts[read_at(data, starts, np.dtype("<u8")) == int.from_bytes(MAGIC, "little")]
    end = len(data)
    if not last:  # the bytes at the end may begin a magic word
        end -= max(size for size in range(len(MAGIC)) if content.endswith(MAGIC[:size]))
    room = np.diff(starts, append=end)
    lengths = np.full(len(starts), HEADER.itemsize)
    has_header = room >= HEADER.itemsize
    lengths[has_header] = read_at(data, starts[has_header] + 12, _U32)
    possible = (lengths >= HEADER.itemsize) & (lengths <= MAX_PACKET_BYTES)
    cut = possible & (lengths > room)
    if not last and cut[-1:].any():
        end, starts, possible, cut = int(starts[-1]), starts[:-1], possible[:-1], cut[:-1]
    damage["impossible_length"] += int((~possible).sum())
    damage["cut"] += int(cut.sum())
    return starts[possible & ~cut], end


def _find_tlvs(data: Bytes, starts: Offsets, headers: np.ndarray) -> tuple[Tlvs, Bool[np.ndarray, " packet"]]:
    """The TLVs of the packets that they fill, up to the padding, under one of the header sizes."""
    ends, fits, tables = starts + headers["length"], np.zeros(len(starts), bool), [np.empty((4, 0), np.int64)]
    for size in _HEADER_SIZES:
        packets = np.flatnonzero(~fits & (starts + size <= ends))
        if not packets.size:
            continue
        is_old = size == 48
        counts = read_at(data, starts[packets] + 44, np.dtype("<u2")) if is_old else headers["tlvs"][packets]
        table, fits[packets] = _walk_tlvs(data, starts[packets] + size, ends[packets], counts, is_old)
        table[_PACKET] = packets[table[_PACKET]]
        if is_old:
            for old, new in _OLD_TYPES.items():
                table[_TYPE, table[_TYPE] == old] = new
            # Its header has timings where the others have these.
            found = packets[fits[packets]]
            headers["points"][found] = headers["cycles"][found] = 0
        tables.append(table)
    table = np.concatenate(tables, axis=1)
    if (before_sdk_3 := headers["version"] < 3 << 24).any():
        table[_TYPE, before_sdk_3[table[_PACKET]] & (table[_TYPE] == tlvs.FLOAT_POINTS)] = tlvs.INTEGER_POINTS
    return table, fits


def _walk_tlvs(
    data: Bytes, at: Offsets, ends: Offsets, counts: np.ndarray, lengths_include_header: bool
) -> tuple[Tlvs, Bool[np.ndarray, " packet"]]:
    """Step through all packets together, a TLV at a time, and say which ones their TLVs fill."""
    left, found = counts.astype(np.int64), [np.empty((4, 0), np.int64)]
    rows = np.flatnonzero((left > 0) & (left <= _MAX_TLVS))
    while (rows := rows[at[rows] + _TLV_HEADER_BYTES <= ends[rows]]).size:
        offsets = at[rows]
        kinds, lengths = read_at(data, offsets, np.dtype("V8")).view(_U32).reshape(-1, 2).T
        if lengths_include_header:
            lengths = lengths - _TLV_HEADER_BYTES  # one that is too short wraps, and overruns its packet
        offsets += _TLV_HEADER_BYTES
        found.append(np.array([rows, kinds, offsets, lengths]))
        at[rows] = offsets + lengths
        left[rows] -= 1
        rows = rows[left[rows] > 0]
    fits = (left == 0) & (at <= ends) & (ends - at <= PADDED_TO_BYTES)
    table = np.concatenate(found, axis=1)
    return table.compress(fits[table[_PACKET]], axis=1), fits


def _of_type(table: Tlvs, kind: int) -> Tlvs:
    return table.take(np.flatnonzero(table[_TYPE] == kind), axis=1)


def _decode(
    data: Bytes, table: Tlvs, payloads: Mapping[int, tlvs.Payload], fits: np.ndarray | None
) -> tuple[Points, Offsets]:
    """The items of these payloads, in order, and each one's packet. One of a wrong length clears `fits`."""
    values, owners = [np.empty((0, 5), np.float32)], [np.empty(0, np.int64)]
    for kind, payload in payloads.items():
        packets, _, offsets, lengths = _of_type(table, kind)
        if not packets.size:
            continue
        head_bytes, item_bytes = payload.head.itemsize, payload.item.itemsize
        counts = (lengths - head_bytes) // item_bytes
        whole = (counts >= 0) & (head_bytes + counts * item_bytes == lengths)
        if fits is not None:
            fits[packets[~whole]] = False
        packets, offsets, counts = packets[whole], offsets[whole], counts[whole]
        heads = read_at(data, offsets, payload.head)
        units = {name: np.repeat(heads[name], counts) for name in payload.head.names or ()}
        items = read_at(data, item_offsets(offsets + head_bytes, counts, item_bytes), payload.item)
        values.append(payload.decode(items, units))
        owners.append(np.repeat(packets, counts))
    points, packets = np.concatenate(values), np.concatenate(owners)
    if (packets[1:] < packets[:-1]).any():
        order = np.argsort(packets, kind="stable")
        return points.take(order, axis=0), packets[order]
    return points, packets


def _add_side_info(data: Bytes, table: Tlvs, points: Points, counts: Offsets) -> None:
    """The out-of-box demo sends each point's SNR in a TLV of its own."""
    packets, _, offsets, lengths = _of_type(table, tlvs.SIDE_INFO)
    if packets.size:
        size = tlvs.SIDE_INFO_ITEM.itemsize
        sizes = np.where(lengths == counts[packets] * size, counts[packets], 0)
        side_info = read_at(data, item_offsets(offsets, sizes, size), tlvs.SIDE_INFO_ITEM)
        points[item_offsets(_edges(counts)[packets], sizes, 1), INTENSITY] = side_info["snr"] / 10


def _edges(counts: Offsets) -> Offsets:
    return np.concatenate([[0], np.cumsum(counts)])
