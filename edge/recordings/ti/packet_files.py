"""Files that hold the DCA1000's packets as they arrived: pcap, and _Raw_n.bin with packet headers."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from edge.errors import RadarEdgeError
from edge.recordings.ti.parts import open_joined
from edge.recordings.ti.reassembler import HEADER_BYTES, PAYLOAD_BYTES, split_packet

PCAP_MAGICS = tuple(map(bytes.fromhex, ("d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", "0a0d0d0a")))
_RECORD_HEADER = struct.Struct("<IIIH")
_MAX_PAYLOAD_BYTES = 1472
_MAX_PCAP_RECORD_BYTES = 2**20
_CARD_SOURCE_PORT, _DATA_PORT = 1024, 4098


class Packet(NamedTuple):
    """`start` and `end` are the record's place in the file, `position` the payload's in the stream."""

    start: int
    end: int
    sequence: int
    position: int
    payload: memoryview
    utc_s: float | None


# Yields the packets from an offset (0 for the first), up to the end or the first thing that is no record.
PacketReader = Callable[[int], Iterator[Packet]]
PacketFile = Callable[[Sequence[Path]], AbstractContextManager[PacketReader]]


def has_packet_headers(head: bytes) -> bool:
    if len(head) < _RECORD_HEADER.size:
        return False
    sequence, length, low, high = _RECORD_HEADER.unpack_from(head)
    position = low + (high << 32)
    # Even with an impossible length: read as bare samples, the headers would shift every frame.
    opens_stream = sequence == 1 and position == 0 and length >= 16
    return opens_stream or (length == PAYLOAD_BYTES and position == (sequence - 1) * length)


@contextmanager
def open_raw_packets(parts: Sequence[Path]) -> Iterator[PacketReader]:
    with open_joined(parts) as file:

        def read(start: int) -> Iterator[Packet]:
            file.seek(start)
            while len(header := file.read(_RECORD_HEADER.size)) == _RECORD_HEADER.size:
                sequence, length, low, high = _RECORD_HEADER.unpack(header)
                if not 0 < length <= _MAX_PAYLOAD_BYTES or not (payload := file.read(length)):
                    return
                end = start + len(header) + len(payload)
                yield Packet(start, end, sequence, low + (high << 32), memoryview(payload), None)
                start = end

        yield read


@contextmanager
def open_pcap_packets(parts: Sequence[Path]) -> Iterator[PacketReader]:
    import dpkt  # slow to load

    damage = (dpkt.Error, ValueError, struct.error)
    with parts[0].open("rb") as file:
        try:
            reader = dpkt.pcap.UniversalReader(_Bounded(file))
            link_bytes = dpkt.pcap.dltoff[reader.datalink()]
        except (*damage, KeyError) as error:
            raise RadarEdgeError(
                f"{parts[0]} is not a readable pcap of Ethernet traffic. Capture on the card's interface."
            ) from error
        first = file.tell()

        def read(start: int) -> Iterator[Packet]:
            start = file.seek(start or first)
            with suppress(*damage):
                for utc_s, frame in reader:
                    end, udp = file.tell(), None
                    with suppress(*damage, AttributeError, IndexError):  # other traffic
                        udp = dpkt.ip.IP(frame[link_bytes:]).data
                    from_card = isinstance(udp, dpkt.udp.UDP) and (
                        udp.dport == _DATA_PORT or udp.sport == _CARD_SOURCE_PORT
                    )
                    if udp and from_card and len(udp.data) > HEADER_BYTES:
                        yield Packet(start, end, *split_packet(memoryview(udp.data)), float(utc_s))
                    start = end

        yield read


class _Bounded:
    """dpkt believes a record's length, which after a seek or damage can be gigabytes."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.seek = file.seek

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_PCAP_RECORD_BYTES:
            raise ValueError(f"a record of {size} bytes")
        return self._file.read(size)
