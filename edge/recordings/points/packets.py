"""Finds and checks the packets of TI's data port. They have no checksum, so their structure has to serve."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float32, Shaped

from edge.radar.points import DOPPLER_M_S, INTENSITY, Points, are_possible
from edge.recordings.points import tlvs
from edge.recordings.points.config import Firmware
from edge.recordings.points.tlv_table import TlvTable, find_tlvs
from edge.recordings.points.tlvs import Bytes, Offsets, edges_of, item_offsets, read_at

MAGIC = bytes([2, 1, 4, 3, 6, 5, 8, 7])
MAX_PACKET_BYTES = 2**19
DAMAGE = ("cut", "impossible_length", "impossible_point", "unknown_tlv")
HEADER = np.dtype(
    [("magic", "<u8")]
    + [(name, "<u4") for name in ("version", "length", "platform", "counter", "cycles", "points", "tlvs")]
)
_MAX_INTENSITY = 2**16  # no firmware sends more, so it comes from a damaged unit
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
    starts, headers, used_bytes = _whole_packets(content, last, damage)
    table, fits = find_tlvs(data, starts, headers)
    types = table.types()
    with np.errstate(all="ignore"):  # damaged floats
        points, counts, malformed = _decode(data, table, types, tlvs.POINT_PAYLOADS)
        tracks, track_counts, _ = _decode(data, table, types, tlvs.TRACK_PAYLOADS)
        fits &= ~malformed & ((counts > 0) | (headers["points"] == 0))  # or damage reads as an empty room
        if tlvs.SIDE_INFO in types:
            _add_side_info(data, table, points, counts)
        if tlvs.INTEGER_POINTS in types:
            points[table.packets_with([tlvs.INTEGER_POINTS]).repeat(counts), DOPPLER_M_S] *= doppler_bin_m_s
        possible = are_possible(points) & (np.abs(points[:, INTENSITY]) <= _MAX_INTENSITY)
    valid = fits if possible.all() else fits & (_count_in_packets(~possible, counts) == 0)
    if np.count_nonzero(table.kinds[:1, ~valid] != tlvs.NO_TLV):
        table.kinds[:, ~valid] = tlvs.NO_TLV
        types, points = table.types(), points.compress(valid.repeat(counts), axis=0)
    if not (kept := valid.repeat(track_counts) & are_possible(tracks)).all():
        tracks, track_counts = tracks.compress(kept, axis=0), _count_in_packets(kept, track_counts)
    damage["impossible_length"] += int(np.count_nonzero(~fits))
    damage["impossible_point"] += int(np.count_nonzero(fits & ~valid))
    if unknown := list(types - tlvs.KNOWN_TYPES):
        damage["unknown_tlv"] += int(table.packets_with(unknown).sum())
    return Packets(
        headers.compress(valid),
        points,
        edges_of(counts[valid]),
        tracks[:, :3],
        edges_of(track_counts[valid]),
        types,
        +damage,
        used_bytes,
    )


def _magic_words(content: bytes) -> Offsets:
    """Where one may start. Four of its bytes must fill an aligned word, and those are fast to search."""
    words = np.frombuffer(content, "<u4", len(content) // 4)
    parts = (int.from_bytes(MAGIC[shift : shift + 4], "little") for shift in range(4))
    starts = np.concatenate([(words == part).nonzero()[0] * 4 - shift for shift, part in enumerate(parts)])
    starts.sort(kind="stable")
    return starts[starts.searchsorted(0) :]


def _whole_packets(content: bytes, last: bool, damage: Counter[str]) -> tuple[Offsets, np.ndarray, int]:
    """Their starts and headers, and how many bytes are settled. One that runs into a magic word was cut."""
    starts, end = _magic_words(content), len(content)
    if len(starts) and starts[-1] + HEADER.itemsize > end:
        data = np.frombuffer(content + bytes(HEADER.itemsize), np.uint8)
    else:
        data = np.frombuffer(content, np.uint8)
    headers = read_at(data, starts, HEADER)
    found = (headers["magic"] == int.from_bytes(MAGIC, "little")).nonzero()[0]
    if not last:  # the bytes at the end may begin a magic word
        end -= max(size for size in range(len(MAGIC)) if content.endswith(MAGIC[:size]))
    starts = starts.take(found)
    room = np.concatenate([starts[1:], [end]]) - starts
    lengths = np.where(room >= HEADER.itemsize, headers["length"][found], HEADER.itemsize)
    possible = (lengths >= HEADER.itemsize) & (lengths <= MAX_PACKET_BYTES)
    cut = possible & (lengths > room)
    whole = possible & ~cut
    if not last and cut[-1:].any():
        end, cut = int(starts[-1]), cut[:-1]
    damage["impossible_length"] += int(np.count_nonzero(~possible))
    damage["cut"] += int(np.count_nonzero(cut))
    return starts[whole], headers.take(found[whole]), end


def _decode(
    data: Bytes, table: TlvTable, types: frozenset[int], payloads: Mapping[int, tlvs.Payload]
) -> tuple[Points, Offsets, Bool[np.ndarray, " packet"]]:
    """The items of these payloads in order, how many each packet has, and which has one of a wrong length."""
    totals, malformed = np.zeros(len(table), np.int64), np.zeros(len(table), bool)
    found = []
    for kind in sorted(types & payloads.keys()):
        payload, (packets, offsets, lengths) = payloads[kind], table.of_type(kind)
        head_bytes, item_bytes = payload.head.itemsize, payload.item.itemsize + payload.unread_bytes
        counts = (lengths - head_bytes) // item_bytes
        if not (whole := (counts >= 0) & (head_bytes + counts * item_bytes == lengths)).all():
            malformed[packets[~whole]] = True
            packets, offsets, counts = packets[whole], offsets[whole], counts[whole]
        found.append((payload.decode(data, offsets, counts), packets, counts))
        np.add.at(totals, packets, counts)
    if len(found) < 2:
        return found[0][0] if found else np.empty((0, 5), np.float32), totals, malformed
    values, packets, counts = map(np.concatenate, zip(*found, strict=True))
    return values[np.argsort(packets.repeat(counts), kind="stable")], totals, malformed


def _add_side_info(data: Bytes, table: TlvTable, points: Points, counts: Offsets) -> None:
    """The out-of-box demo sends each point's SNR in a TLV of its own."""
    packets, offsets, lengths = table.of_type(tlvs.SIDE_INFO)
    size = tlvs.SIDE_INFO_ITEM.itemsize
    sizes = np.where(lengths == counts[packets] * size, counts[packets], 0)
    side_info = read_at(data, item_offsets(offsets, sizes, size), tlvs.SIDE_INFO_ITEM)
    points[item_offsets(edges_of(counts)[packets], sizes, 1), INTENSITY] = side_info["snr"] / 10


def _count_in_packets(chosen: Bool[np.ndarray, " item"], counts: Offsets) -> Offsets:
    return np.diff(edges_of(chosen)[edges_of(counts)])
