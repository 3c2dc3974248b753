"""Where each frame's words lie in a TI capture's files, with or without packet headers."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Int16

from edge.errors import RadarEdgeError
from edge.recordings.recording import Timeline
from edge.recordings.ti import packet_files
from edge.recordings.ti.packet_index import index_streams
from edge.recordings.ti.parts import open_joined
from edge.recordings.ti.reassembler import PAYLOAD_BYTES
from edge.recordings.ti.words import WordLayout

Words = Int16[np.ndarray, " word"]


@dataclass(frozen=True)
class StoredWords:
    """`read` gives None for a frame that turns out to have a hole. Only TI's recorder regroups words."""

    timeline: Timeline
    read: Callable[[range], Iterator[Words | None]]
    notes: list[str]
    may_be_regrouped: bool = True


def find_stored_words(parts: Sequence[Path], layout: WordLayout) -> StoredWords:
    with open_joined(parts) as file:
        head = file.read(packet_files.HEAD_BYTES)
    if head.startswith(packet_files.PCAP_MAGICS):
        return replace(_from_packets(parts, packet_files.open_pcap_packets, layout), may_be_regrouped=False)
    if packet_files.has_packet_headers(head):
        return _from_packets(parts, packet_files.open_raw_packets, layout)
    return _from_payload(parts, layout)


def _from_payload(parts: Sequence[Path], layout: WordLayout) -> StoredWords:
    size, sizes = layout.frame_bytes, [part.stat().st_size for part in parts]
    frames, spare_bytes = divmod(sum(sizes), size)
    if not frames:
        raise _no_frame(parts[0], layout, f"{spare_bytes:,} bytes")
    notes = []
    if spare_bytes:
        notes.append(
            f"{parts[-1]} is truncated, or its config is the wrong one: after {frames} whole frames of "
            f"{size:,} bytes, {spare_bytes:,} bytes are cut."
        )
    full_bytes = max(sizes) - PAYLOAD_BYTES
    for part, part_bytes in zip(parts[:-1], sizes, strict=False):
        if part_bytes < full_bytes:
            if spare_bytes:
                raise RadarEdgeError(
                    f"{part} is shorter than the other parts and the capture ends inside a frame, so later "
                    "frames cannot be placed. Copy that part again, or move the later parts away."
                )
            notes.append(f"{part} is shorter than the other parts. Check that it was copied whole.")

    def read(indices: range) -> Iterator[Words | None]:
        buffer = np.empty((size // PAYLOAD_BYTES + 2) * PAYLOAD_BYTES, np.uint8)
        with open_joined(parts) as file:
            for index in indices:
                # The recorder writes a lost packet as zeros, so whole packets are read.
                lead = index * size % PAYLOAD_BYTES
                file.seek(index * size - lead)
                got = file.readinto(buffer[: -(-(lead + size) // PAYLOAD_BYTES) * PAYLOAD_BYTES].data)
                if got < lead + size:
                    raise RadarEdgeError(f"{parts[0]} shrank while it was read. Try again when it is whole.")
                packets = buffer[: got - got % PAYLOAD_BYTES].view(np.uint64).reshape(-1, PAYLOAD_BYTES // 8)
                whole = packets[:, 0].all() or packets.any(axis=1).all()
                yield buffer[lead : lead + size].view("<i2") if whole else None

    return StoredWords(Timeline.regular(frames, layout.profile.frame_period_s), read, notes)


def _from_packets(
    parts: Sequence[Path], open_packets: packet_files.PacketFile, layout: WordLayout
) -> StoredWords:
    size, period_s = layout.frame_bytes, layout.profile.frame_period_s
    with open_packets(parts) as packets:
        streams = index_streams(packets)
    found = [(stream, whole) for stream in streams if len(whole := stream.whole_frames(size))]
    unread = sum(part.stat().st_size for part in parts) - (streams[-1].end if streams else 0)
    if not found:
        arrived = sum(high - low for stream in streams for low, high in stream.spans)
        rest = f", then {unread:,} bytes that are damaged or hold none" if unread else ""
        raise _no_frame(parts[0], layout, f"{arrived:,} bytes of DCA1000 samples{rest}")
    numbers: list[np.ndarray] = []
    notes, began_s = [], found[0][0].utc_s
    for stream, whole in found:
        first = min(low for low, _ in stream.spans) // size
        # After a restart, the gap is at least a micro window, so that nothing is carried across it.
        earliest = int(numbers[-1][-1]) + 1 + layout.profile.chirps if numbers else 0
        by_clock = min(round(((stream.utc_s or 0) - (began_s or 0)) / period_s), 2**40)
        numbers.append(whole - first + max(earliest, by_clock))
        if lost := -(-max(high for _, high in stream.spans) // size) - first - len(whole):
            notes.append(f"{parts[0]}: {lost} frames lost packets or were cut, and are left out.")
    if len(found) > 1:
        notes.append(f"{parts[0]} holds {len(found)} starts of the card, which are read one after another.")
    if unread > 16 * PAYLOAD_BYTES:
        notes.append(f"The last {unread:,} bytes of {parts[-1]} are damaged or hold no samples.")
    owners = np.repeat(np.arange(len(found)), [len(whole) for _, whole in found])
    in_stream = np.concatenate([whole for _, whole in found])

    def read(indices: range) -> Iterator[Words | None]:
        with open_packets(parts) as packets:
            frames: Iterator[tuple[int, bytearray]] = iter(())
            current: tuple[int, bytearray] | None = None
            for previous, index in zip(itertools.chain([-2], indices), indices, strict=False):
                if index != previous + 1 or owners[index] != owners[previous]:
                    frames = found[owners[index]][0].frames_from(packets, int(in_stream[index]), size)
                    current = next(frames, None)
                while current and current[0] < in_stream[index]:
                    current = next(frames, None)
                yield np.frombuffer(current[1], "<i2") if current and current[0] == in_stream[index] else None

    joined = np.concatenate(numbers)
    times_s = joined * period_s
    return StoredWords(Timeline(joined, times_s, None if began_s is None else began_s + times_s), read, notes)


def _no_frame(path: Path, layout: WordLayout, holds: str) -> RadarEdgeError:
    return RadarEdgeError(
        f"{path} holds no whole frame: it has {holds}, and a frame of its config is {layout.frame_bytes:,} "
        "bytes. Use the config that it was recorded with, or record again."
    )
