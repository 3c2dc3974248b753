"""Finds and checks the packets of TI's data port. They have no checksum, so their structure has to serve."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float32, Shaped

from edge.radar.points import DOPPLER_M_S, INTENSITY, MAX_RANGE_M, Points, are_possible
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
TLV_HEADER = np.dtype([("type", "<u4"), ("length", "<u4")])
_MAX_TLVS = 32
# Out-of-box and People Tracking; the xWR14xx; and the older 3D people counting, whose TLV lengths include
# their own headers.
_HEADER_SIZES = (40, 36, 48)
_OLD_TYPES = {6: tlvs.COMPRESSED_POINTS, 7: tlvs.TRACKS}
_TLV = np.dtype([(name, np.int64) for name in ("packet", "type", "offset", "length")])
_FIRMWARE_BY_TYPE = {
    tlvs.CARTESIAN_POINTS: Firmware.IWRL6432,
    tlvs.COMPRESSED_POINTS: Firmware.PEOPLE_TRACKING,
    tlvs.FLOAT_POINTS: Firmware.OUT_OF_BOX,
    tlvs.INTEGER_POINTS: Firmware.OUT_OF_BOX,
}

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
        if (in_bins := table["packet"][table["type"] == tlvs.INTEGER_POINTS]).size:
            points[np.isin(point_owners, in_bins), DOPPLER_M_S] *= doppler_bin_m_s
        valid = fits.copy()
        valid[point_owners[~are_possible(points)]] = False
        tracks_kept = valid[track_owners] & (np.abs(tracks).max(axis=1) <= MAX_RANGE_M)
    table = table[valid[table["packet"]]]
    types = frozenset(np.unique(table["type"]).tolist())
    damage["impossible_length"] += int((~fits).sum())
    damage["impossible_point"] += int((fits & ~valid).sum())
    if unknown := list(types - tlvs.KNOWN_TYPES):
        damage["unknown_tlv"] += len(np.unique(table["packet"][np.isin(table["type"], unknown)]))
    return Packets(
        headers[valid],
        points if valid.all() else points.compress(valid[point_owners], axis=0),
        _edges(counts[valid]),
        tracks[tracks_kept, :3],
        _edges(np.bincount(track_owners[tracks_kept], minlength=len(starts))[valid]),
        types,
        +damage,
        used_bytes,
    )


def _whole_packets(content: bytes, last: bool, damage: Counter[str]) -> tuple[Offsets, int]:
    """Where each starts, and how many bytes are settled. One that runs into the next magic word was cut."""
    data = np.frombuffer(content, np.uint8)
    starts = np.flatnonzero((data[:-7] == MAGIC[0]) & (data[1:-6] == MAGIC[1]))
    starts = starts[read_at(data, starts, np.dtype("S8")) == MAGIC]
    end = len(data)
    if not last:  # the bytes at the end may begin a magic word
        end -= max(size for size in range(len(MAGIC)) if content.endswith(MAGIC[:size]))
    room = np.diff(starts, append=end)
    lengths = np.full(len(starts), HEADER.itemsize)
    has_header = room >= HEADER.itemsize
    lengths[has_header] = read_at(data, starts[has_header], HEADER)["length"]
    possible = (lengths >= HEADER.itemsize) & (lengths <= MAX_PACKET_BYTES)
    cut = possible & (lengths > room)
    if not last and cut[-1:].any():
        end, starts, possible, cut = int(starts[-1]), starts[:-1], possible[:-1], cut[:-1]
    damage["impossible_length"] += int((~possible).sum())
    damage["cut"] += int(cut.sum())
    return starts[possible & ~cut], end


def _find_tlvs(
    data: Bytes, starts: Offsets, headers: np.ndarray
) -> tuple[Shaped[np.ndarray, " tlv"], Bool[np.ndarray, " packet"]]:
    """The TLVs of the packets that they fill, up to the padding, under one of the header sizes."""
    ends, fits, tables = starts + headers["length"], np.zeros(len(starts), bool), [np.empty(0, _TLV)]
    for size in _HEADER_SIZES:
        packets = np.flatnonzero(~fits & (starts + size <= ends))
        if not packets.size:
            continue
        is_old = size == 48
        counts = read_at(data, starts[packets] + 44, np.dtype("<u2")) if is_old else headers["tlvs"][packets]
        at, end, whole, found = starts[packets] + size, ends[packets], counts <= _MAX_TLVS, []
        for index in range(counts[whole].max(initial=0)):
            whole &= (counts <= index) | (at + TLV_HEADER.itemsize <= end)
            rows = np.flatnonzero(whole & (counts > index))
            heads, tlv = read_at(data, at[rows], TLV_HEADER), np.empty(len(rows), _TLV)
            tlv["packet"], tlv["type"] = packets[rows], heads["type"]
            tlv["offset"] = at[rows] + TLV_HEADER.itemsize
            tlv["length"] = heads["length"].astype(np.int64) - is_old * TLV_HEADER.itemsize
            whole[rows] &= tlv["length"] >= 0
            at[rows] = tlv["offset"] + tlv["length"]
            found.append(tlv)
        fits[packets] = whole & (at <= end) & (end - at <= PADDED_TO_BYTES)
        for tlv in found:
            tlv = tlv.compress(fits[tlv["packet"]])
            if is_old:
                for old, new in _OLD_TYPES.items():
                    tlv["type"][tlv["type"] == old] = new
                # Its header has timings where the others have these.
                headers["points"][tlv["packet"]] = headers["cycles"][tlv["packet"]] = 0
            tables.append(tlv)
    table = np.concatenate(tables)
    before_sdk_3 = headers["version"][table["packet"]] >> 24 < 3
    table["type"][before_sdk_3 & (table["type"] == tlvs.FLOAT_POINTS)] = tlvs.INTEGER_POINTS
    return table, fits


def _decode(
    data: Bytes, table: np.ndarray, payloads: Mapping[int, tlvs.Payload], fits: np.ndarray | None
) -> tuple[Points, Offsets]:
    """The items of these payloads, in order, and each one's packet. One of a wrong length clears `fits`."""
    values, owners = [np.empty((0, 5), np.float32)], [np.empty(0, np.int64)]
    for kind, payload in payloads.items():
        if not (found := table.compress(table["type"] == kind)).size:
            continue
        counts, spare = np.divmod(found["length"] - payload.head.itemsize, payload.item.itemsize)
        whole = (counts >= 0) & (spare == 0)
        if fits is not None:
            fits[found["packet"][~whole]] = False
        found, counts = found.compress(whole), counts[whole]
        offsets = item_offsets(found["offset"] + payload.head.itemsize, counts, payload.item.itemsize)
        heads = read_at(data, found["offset"], payload.head)
        units = {name: np.repeat(heads[name], counts) for name in payload.head.names or ()}
        values.append(payload.decode(read_at(data, offsets, payload.item), units))
        owners.append(np.repeat(found["packet"], counts))
    items, packets = np.concatenate(values), np.concatenate(owners)
    if (packets[1:] < packets[:-1]).any():
        order = np.argsort(packets, kind="stable")
        return items.take(order, axis=0), packets[order]
    return items, packets


def _add_side_info(data: Bytes, table: np.ndarray, points: Points, counts: Offsets) -> None:
    """The out-of-box demo sends each point's SNR in a TLV of its own."""
    size = tlvs.SIDE_INFO_ITEM.itemsize
    found = table.compress(
        (table["type"] == tlvs.SIDE_INFO) & (table["length"] == counts[table["packet"]] * size)
    )
    if found.size:
        sizes = counts[found["packet"]]
        side_info = read_at(data, item_offsets(found["offset"], sizes, size), tlvs.SIDE_INFO_ITEM)
        points[item_offsets(_edges(counts)[found["packet"]], sizes, 1), INTENSITY] = side_info["snr"] / 10


def _edges(counts: Offsets) -> Offsets:
    return np.concatenate([[0], np.cumsum(counts)])
