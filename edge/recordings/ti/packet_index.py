"""Finds the whole frames in a file of packets, without reading all of it."""

import bisect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Int64

from edge.recordings.ti.packet_files import PacketReader
from edge.recordings.ti.reassembler import REORDER_PACKETS, Packet, Reassembler, RestartDetector

# The index skips ahead by this many packets, and reads those between only if it lands on an unexpected one.
_HOP_PACKETS = 256


@dataclass
class Stream:
    """The packets from one start of the card. `spans` are the stretches of its bytes that arrived."""

    start: int
    utc_s: float | None
    end: int = 0
    spans: list[list[int]] = field(default_factory=list)
    mark_positions: list[int] = field(default_factory=list)
    mark_offsets: list[int] = field(default_factory=list)

    def note(self, packet: Packet, size: int) -> None:
        if self.spans and self.spans[-1][1] == packet.position:
            self.spans[-1][1] += size
        else:
            self.spans.append([packet.position, packet.position + size])
        self.end = packet.end
        last_mark = self.mark_positions[-1] if self.mark_positions else 0
        if packet.position >= last_mark + _HOP_PACKETS * len(packet.payload):
            self.mark_positions.append(packet.position)
            self.mark_offsets.append(packet.start)

    def whole_frames(self, frame_bytes: int) -> Int64[np.ndarray, " frame"]:
        merged: list[list[int]] = []
        for low, high in sorted(self.spans):
            if merged and low <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], high)
            else:
                merged.append([low, high])
        return np.concatenate(
            [np.arange(-(-low // frame_bytes), high // frame_bytes) for low, high in merged]
        )

    def frames_from(
        self, read: PacketReader, first: int, frame_bytes: int
    ) -> Iterator[tuple[int, bytearray]]:
        # Start two marks back, to include packets that arrived out of order.
        mark = bisect.bisect_right(self.mark_positions, first * frame_bytes) - 2
        reassembler = Reassembler(frame_bytes, first)
        packets = read(self.mark_offsets[mark] if mark >= 0 else self.start)
        for packet in itertools.takewhile(lambda packet: packet.start < self.end, packets):
            yield from reassembler.add(packet.position, packet.payload)
        yield from reassembler.flush()


def index_streams(read: PacketReader) -> list[Stream]:
    streams: list[Stream] = []
    restarts, packets = RestartDetector(), read(0)
    packet, in_order = next(packets, None), 0
    while packet:
        if restarts.restarts(packet.position, packet.payload) or not streams:
            streams.append(Stream(packet.start, packet.utc_s))
            in_order = 0
        spans = streams[-1].spans
        in_order = in_order + 1 if spans and spans[-1][1] == packet.position else 0
        # Early in a stream, a hop could land in the next one unnoticed.
        if in_order > REORDER_PACKETS and packet.sequence > _HOP_PACKETS:
            packets = read(packet.start + _HOP_PACKETS * (packet.end - packet.start))
            landed, skipped = next(packets, None), _HOP_PACKETS * len(packet.payload)
            expected = packet.sequence + _HOP_PACKETS, packet.position + skipped
            if landed and (landed.sequence, landed.position) == expected:
                streams[-1].note(packet, skipped)
                packet = landed
                continue
            packets, in_order = read(packet.end), -_HOP_PACKETS // 2
        streams[-1].note(packet, len(packet.payload))
        packet = next(packets, None)
    return streams
