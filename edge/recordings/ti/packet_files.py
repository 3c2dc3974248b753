"""Files that hold the DCA1000's packets as they arrived: pcap, and _Raw_n.bin with packet headers."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edge.errors import RadarEdgeError
from edge.recordings.ti.parts import open_joined
from edge.recordings.ti.reassembler import HEADER_BYTES, PAYLOAD_BYTES, HeaderChecker, Packet, split_packet

PCAP_MAGICS = tuple(map(bytes.fromhex, ("d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", "0a0d0d0a")))
_RECORD_HEADER = struct.Struct("<IIIH")
_RECORD_BYTES = _RECORD_HEADER.size + PAYLOAD_BYTES
HEAD_BYTES = 3 * _RECORD_BYTES
_MAX_PAYLOAD_BYTES = 1472
_MAX_PCAP_RECORD_BYTES = 2**20
_CARD_SOURCE_PORT, _DATA_PORT = 1024, 4098


# Yields the packets from an offset (0 for the first), up to the end or the first thing that is no record.
PacketReader = Callable[[int], Iterator[Packet]]
PacketFile = Callable[[Sequence[Path]], AbstractContextManager[PacketReader]]


def has_packet_headers(head: bytes) -> bool:
    """Looks at the first three headers, so that one damaged header does not hide the format."""
    if len(head) < _RECORD_HEADER.size:
        return False
    sequence, length, low, high = _RECORD_HEADER.unpack_from(head)
    opens_stream = sequence == 1 and low == high == 0 and length >= 16
    return opens_stream or any(_is_full_record(head[at:]) for at in range(0, HEAD_BYTES, _RECORD_BYTES))


def _is_full_record(record: bytes) -> bool:
    if len(record) < _RECORD_HEADER.size:
        return False
    sequence, length, low, high = _RECORD_HEADER.unpack_from(record)
    return bool(length == PAYLOAD_BYTES and low + (high << 32) == (sequence - 1) * length)


@contextmanager
def open_raw_packets(parts: Sequence[Path]) -> Iterator[PacketReader]:
    with open_joined(parts) as file:

        def read(start: int) -> Iterator[Packet]:
            file.seek(start)
            while len(header := file.read(_RECORD_HEADER.size)) == _RECORD_HEADER.size:
                sequence, length, low, high = _RECORD_HEADER.unpack(header)
                if length != PAYLOAD_BYTES:  # a short packet, or a damaged length
                    file.seek(start + _RECORD_BYTES)
                    length = PAYLOAD_BYTES if _is_full_record(file.read(len(header))) else length
                    file.seek(start + len(header))
                if not 0 < length <= _MAX_PAYLOAD_BYTES or not (payload := file.read(length)):
                    return
                end = start + len(header) + len(payload)
                yield Packet(sequence, low + (high << 32), memoryview(payload), start, end)
                start = end

        yield lambda start: HeaderChecker().check(read(start))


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
                        yield Packet(*split_packet(memoryview(udp.data)), start, end, float(utc_s))
                    start = end

        yield lambda start: HeaderChecker().check(read(start))


class _Bounded:
    """dpkt trusts a record's length, which after a seek or damage can be gigabytes."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.seek = file.seek

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_PCAP_RECORD_BYTES:
            raise ValueError(f"a record of {size} bytes")
        return self._file.read(size)
