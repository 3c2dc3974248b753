"""Puts the DCA1000's packets back together into frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

HEADER_BYTES = 10
PAYLOAD_BYTES = 1456
# How many packets late one may come and still be used.
REORDER_PACKETS = 64
# How many packets may overtake a stream's first. After more, a first packet begins a new stream.
_EARLY_PACKETS = 16


class Packet(NamedTuple):
    """`position` is the card's byte count: how much of the stream came before the payload.

    For a packet from a file, `start` and `end` are its record's place there.
    """

    sequence: int
    position: int
    payload: memoryview
    start: int = 0
    end: int = 0
    utc_s: float | None = None

    @property
    def is_regular(self) -> bool:
        """Whether only full packets came before it."""
        return self.position == (self.sequence - 1) * PAYLOAD_BYTES

    def agrees_with(self, other: "Packet") -> bool:
        """Whether its byte count and sequence number have moved equally far from another packet's."""
        steps = (self.sequence - other.sequence + 2**31) % 2**32 - 2**31
        return steps != 0 and self.position - other.position == steps * len(other.payload)


class HeaderChecker:
    """Catches damaged packet headers. One byte count that is too high would make all later packets late.

    A packet whose two counters disagree waits for the next, which confirms it, corrects it or has it dropped.
    """

    def __init__(self) -> None:
        self._trusted: Packet | None = None
        self._doubted: Packet | None = None

    def check(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        for packet in packets:
            doubted, self._doubted = self._doubted, None
            confirms = doubted and packet.agrees_with(doubted)
            if not (packet.is_regular or confirms or (self._trusted and packet.agrees_with(self._trusted))):
                self._doubted = packet
                continue
            self._trusted = packet
            if doubted:
                position = packet.position - len(doubted.payload)
                if confirms or doubted.position == position:
                    yield doubted
                elif doubted.sequence + 1 == packet.sequence and position >= 0:
                    yield doubted._replace(position=position)
            yield packet


@dataclass(slots=True)
class _Partial:
    data: bytearray
    pieces: dict[int, int] = field(default_factory=dict)
    whole: bool = False
    received: int = 0

    def put(self, offset: int, piece: memoryview) -> None:
        size = len(piece)
        self.data[offset : offset + size] = piece
        self.received += size - self.pieces.get(offset, 0)
        self.pieces[offset] = size
        if self.received >= len(self.data):
            # The count alone could be reached by pieces that overlap.
            reached = 0
            while reached in self.pieces:
                reached += self.pieces[reached]
            self.whole = reached == len(self.data)


class Reassembler:
    """Gives one stream's whole frames once each, in order, by index. A frame with a hole is dropped."""

    def __init__(self, frame_bytes: int, first_index: int = 0) -> None:
        self._frame_bytes = frame_bytes
        self._next = first_index
        self._reached = 0
        self._partials: dict[int, _Partial] = {}

    def add(self, position: int, payload: memoryview) -> list[tuple[int, bytearray]]:
        self._reached = max(self._reached, position + len(payload))
        while payload:
            index, offset = divmod(position, self._frame_bytes)
            room = self._frame_bytes - offset
            if index >= self._next:
                if (partial := self._partials.get(index)) is None:
                    partial = self._partials[index] = _Partial(bytearray(self._frame_bytes))
                partial.put(offset, payload[:room])
            position, payload = position + room, payload[room:]
        return self._release(self._reached - REORDER_PACKETS * PAYLOAD_BYTES)

    def flush(self) -> list[tuple[int, bytearray]]:
        """At the stream's end: the whole frames that were waiting for an earlier one."""
        return self._release(self._reached + self._frame_bytes)

    def _release(self, given_up_to: int) -> list[tuple[int, bytearray]]:
        frames = []
        while self._partials:
            index = min(self._partials)
            start, whole = index * self._frame_bytes, self._partials[index].whole
            if whole and (index == self._next or start <= given_up_to):
                frames.append((index, self._partials[index].data))
            elif start + self._frame_bytes > given_up_to:
                break
            del self._partials[index]
            self._next = index + 1
        return frames


class RestartDetector:
    """Detects that the card has restarted its counters, without mistaking late or repeated packets for it."""

    def __init__(self) -> None:
        self._highest = 0
        self._first_payload: bytes | None = None

    def restarts(self, position: int, payload: memoryview) -> bool:
        # From the byte count: the card's own sequence number wraps around within weeks.
        sequence = -(-position // PAYLOAD_BYTES) + 1
        if sequence > self._highest and sequence > 1:
            self._highest = sequence
            return False
        if sequence != 1:
            # The new stream's first packet may be lost or overtaken.
            restarted = sequence <= _EARLY_PACKETS and self._highest - sequence > REORDER_PACKETS
        elif self._first_payload is None:
            restarted = self._highest > _EARLY_PACKETS
        else:
            restarted = payload != self._first_payload or self._highest > REORDER_PACKETS
        if restarted:
            self._highest, self._first_payload = sequence, None
        if sequence == 1:
            self._first_payload = bytes(payload)
        return restarted


def split_packet(packet: memoryview) -> tuple[int, int, memoryview]:
    """A data packet's sequence number, byte count and payload."""
    position, sequence = divmod(int.from_bytes(packet[:HEADER_BYTES], "little"), 2**32)
    return sequence, position, packet[HEADER_BYTES:]
