"""Finds the TLVs of many packets at once."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int16, Int64

from edge.recordings.points import tlvs
from edge.recordings.points.tlvs import NO_TLV, Bytes, Offsets, read_at

PerPacket = Bool[np.ndarray, " packet"]

_PADDED_TO_BYTES = 32
_MAX_TLVS = 32
_TLV_HEADER = np.dtype([("type", "<u4"), ("length", "<u4")])
# A packet's header: out-of-box and People Tracking; the xWR14xx; and the older 3D people counting.
_USUAL_BYTES, _XWR14_BYTES, _OLD_BYTES = 40, 36, 48
_OLD_TYPES = {6: tlvs.COMPRESSED_POINTS, 7: tlvs.TRACKS}


@dataclass(frozen=True)
class TlvTable:
    """TLV j of packet i has `kinds[j, i]`, and runs from `edges[j, i]` to `edges[j + 1, i]`."""

    kinds: Int16[np.ndarray, "tlv packet"]
    edges: Int64[np.ndarray, "tlv+1 packet"]

    def __len__(self) -> int:
        return self.edges.shape[1]

    def types(self) -> frozenset[int]:
        return frozenset(np.bincount(self.kinds.ravel()).nonzero()[0].tolist()) - {NO_TLV}

    def of_type(self, kind: int) -> tuple[Offsets, Offsets, Offsets]:
        """The packet, offset and length of each such payload, in order."""
        places = (self.kinds.ravel() == kind).nonzero()[0]
        packets = places - places // len(self) * len(self)
        if len(places) and places[0] // len(self) != places[-1] // len(self):
            order = packets.argsort(kind="stable")
            places, packets = places.take(order), packets.take(order)
        offsets = self.edges.take(places) + _TLV_HEADER.itemsize
        return packets, offsets, self.edges.take(places + len(self)) - offsets

    def packets_with(self, kinds: list[int]) -> PerPacket:
        return np.isin(self.kinds, kinds).sum(axis=0) > 0


def find_tlvs(data: Bytes, starts: Offsets, headers: np.ndarray) -> tuple[TlvTable, PerPacket]:
    """The TLVs of the packets that they fill, up to the padding, under one of the header sizes."""
    ends, counts = starts + headers["length"], headers["tlvs"].astype(np.int64)
    table, fits = _walk(data, starts + _USUAL_BYTES, ends, counts, False)
    for size in (_XWR14_BYTES, _OLD_BYTES):
        if not (rest := (~fits & (starts + size <= ends)).nonzero()[0]).size:
            continue
        is_old = size == _OLD_BYTES
        stated = read_at(data, starts[rest] + 44, np.dtype("<u2")) if is_old else counts[rest]
        other, fits[rest] = _walk(data, starts[rest] + size, ends[rest], stated, is_old)
        if not (found := rest[fits[rest]]).size:
            continue
        if is_old:
            for old, new in _OLD_TYPES.items():
                other.kinds[other.kinds == old] = new
            headers["points"][found] = headers["cycles"][found] = 0  # it has timings there
        table = _merged(table, rest, other)
    if (before_sdk_3 := headers["version"] < 3 << 24).any():
        table.kinds[before_sdk_3 & (table.kinds == tlvs.FLOAT_POINTS)] = tlvs.INTEGER_POINTS
    return table, fits


def _walk(
    data: Bytes, at: Offsets, ends: Offsets, counts: np.ndarray, lengths_include_header: bool
) -> tuple[TlvTable, PerPacket]:
    """Step through all packets together, a TLV at a time, and say which ones their TLVs fill."""
    fits = counts <= _MAX_TLVS
    counts = counts * fits
    edges = np.empty((counts.max(initial=0) + 1, len(at)), np.int64)
    kinds = np.empty((len(edges) - 1, len(at)), np.uint32)
    edges[0] = at
    # Packets with fewer TLVs step on through whatever follows, which is quicker than leaving them out.
    for place in range(len(kinds)):
        if not np.count_nonzero(edges[place] < ends):
            edges[place + 1 :] = ends + 1
            break
        heads = read_at(data, np.minimum(edges[place], len(data) - _TLV_HEADER.itemsize), _TLV_HEADER)
        kinds[place], edges[place + 1] = heads["type"], heads["length"]
        if lengths_include_header:  # one that is too short must overrun its packet
            edges[place + 1, heads["length"] < _TLV_HEADER.itemsize] = len(data)
        edges[place + 1] += edges[place] + (0 if lengths_include_header else _TLV_HEADER.itemsize)
    padding = ends - edges.take(counts * len(at) + np.arange(len(at)))
    fits &= (padding >= 0) & (padding <= _PADDED_TO_BYTES)
    kinds = np.minimum(kinds, tlvs.HIGHEST_TYPE, out=kinds).astype(np.int16)
    kept = (counts * fits).astype(np.int8)
    np.putmask(kinds, np.arange(len(kinds), dtype=np.int8)[:, None] >= kept, NO_TLV)
    return TlvTable(kinds, edges), fits


def _merged(table: TlvTable, packets: Offsets, other: TlvTable) -> TlvTable:
    """`other` has the TLVs of `packets`, which have none in `table`."""
    depth = len(other.kinds)
    deeper = (0, max(0, depth - len(table.kinds))), (0, 0)
    table = TlvTable(np.pad(table.kinds, deeper, constant_values=NO_TLV), np.pad(table.edges, deeper))
    table.kinds[:depth, packets], table.edges[: depth + 1, packets] = other.kinds, other.edges
    return table
