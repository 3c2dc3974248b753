"""Reads radaredge's MCAP recordings, finished or cut short."""

import itertools
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import msgspec
import numpy as np
import zstandard
from jaxtyping import Num
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import (
    Attachment,
    AttachmentIndex,
    Channel,
    Chunk,
    Footer,
    McapRecord,
    Message,
    SummaryOffset,
)
from mcap.stream_reader import StreamReader, breakup_chunk

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.recordings.mcap.format import INDEX_NAME, INDEX_ROW, TOPIC, VERSION, StoredFrame, later_parts
from edge.recordings.recording import Recording, Timeline

_MAGIC_BYTES = 8
_RECORD_HEAD_BYTES = 9
_FOOTER_BYTES = 29
_MAX_RECORD_BYTES = 2**28
# What the library and msgspec raise for a torn or altered record.
_DAMAGE = (
    McapError,
    ValueError,
    struct.error,
    OverflowError,
    MemoryError,
    msgspec.DecodeError,
    StopIteration,
    zstandard.ZstdError,
    RuntimeError,  # lz4
)


@dataclass(frozen=True)
class _Part:
    path: Path
    identity: str
    number: int
    profile: ChirpProfile
    channel: int
    rows: np.ndarray
    note: str | None


def open_mcap(path: Path, profile: ChirpProfile | None = None) -> Recording:
    """`path` and the parts that follow it."""
    first = _read_part(path)
    parts, notes = [first], []
    for later in later_parts(path):
        try:
            part = _read_part(later)
        except RadarEdgeError as error:
            notes.append(f"A part is left out: {error}")
            continue
        if part.identity != first.identity:
            notes.append(f"{later} belongs to another recording, and is left out.")
            continue
        if part.number != parts[-1].number + 1:
            notes.append(f"Part {parts[-1].number + 1} of {path} is missing. Its frames count as lost.")
        parts.append(part)
    profile = profile or first.profile
    if (profile.frame_shape, profile.complex_samples) != (
        first.profile.frame_shape,
        first.profile.complex_samples,
    ):
        raise RadarEdgeError(
            f"{path} was recorded with {first.profile.describe()}, not {profile.describe()}. Omit --profile."
        )
    rows = np.concatenate([part.rows for part in parts])
    owners = np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])
    utc_s = None if np.isnan(rows["utc_s"]).any() else rows["utc_s"]

    def read(indices: range) -> Iterator[Num[np.ndarray, "antenna chirp sample"]]:
        for owner, run in itertools.groupby(indices, owners.__getitem__):
            yield from _read_frames(parts[owner], (rows[index] for index in run))

    timeline = Timeline(rows["number"], rows["time_s"], utc_s)
    notes += [part.note for part in parts if part.note]
    return Recording(path, profile, timeline, read, [part.path for part in parts], notes)


def _read_part(path: Path) -> _Part:
    with path.open("rb") as file:
        channel = _find_channel(file, path)
        described = channel.metadata
        if described.get("version") != str(VERSION):
            raise RadarEdgeError(
                f"{path} is in format version {described.get('version')}; this release reads {VERSION}. "
                "Upgrade radaredge."
            )
        try:
            profile = msgspec.json.decode(described["profile"], type=ChirpProfile)
            identity, number = described["recording"], int(described["part"])
        except (KeyError, ValueError, msgspec.DecodeError) as error:
            raise RadarEdgeError(f"{path} has a damaged description ({error}). Copy it again.") from error
        rows, note = _stored_index(file), None
        if rows is None:
            rows, note = _scan(file, path, channel.id)
    if not len(rows):
        raise RadarEdgeError(f"{path} holds no whole frame. Copy or record it again.")
    return _Part(path, identity, number, profile, channel.id, rows, note)


def _records(file: BinaryIO, offset: int) -> Iterator[McapRecord]:
    file.seek(offset)
    return StreamReader(file, skip_magic=True, emit_chunks=True, record_size_limit=_MAX_RECORD_BYTES).records


def _contents(record: McapRecord) -> list[McapRecord]:
    return breakup_chunk(_unpacked(record), validate_crc=True) if isinstance(record, Chunk) else [record]


def _unpacked(chunk: Chunk) -> Chunk:
    """The library would unpack as much as the compressed data asks for."""
    if chunk.compression not in ("zstd", "lz4"):
        return chunk
    if (size := chunk.uncompressed_size) > _MAX_RECORD_BYTES:
        raise ValueError(f"a chunk of {size:,} bytes is over the limit of {_MAX_RECORD_BYTES:,}")
    if chunk.compression == "zstd":
        data = zstandard.ZstdDecompressor().stream_reader(chunk.data).read(size + 1)
    else:
        data = lz4.frame.LZ4FrameDecompressor().decompress(chunk.data, max_length=size + 1)
    if len(data) != size:
        raise ValueError(f"a chunk does not unpack to the {size:,} bytes that it claims")
    return replace(chunk, compression="", data=data)


def _frames_in(record: McapRecord, channel: int) -> list[StoredFrame]:
    messages = (
        item for item in _contents(record) if isinstance(item, Message) and item.channel_id == channel
    )
    return [msgspec.msgpack.decode(message.data, type=StoredFrame) for message in messages]


def _find_channel(file: BinaryIO, path: Path) -> Channel:
    try:
        for record in itertools.islice(_records(file, _MAGIC_BYTES), 100):
            for item in _contents(record):
                if isinstance(item, Channel) and item.topic == TOPIC:
                    return item
            if isinstance(record, Footer):
                break
    except _DAMAGE as error:
        cause = f" ({error})" if str(error) else ""
        raise RadarEdgeError(f"{path} holds no whole frame{cause}. Copy or record it again.") from error
    raise RadarEdgeError(f"{path} has no topic {TOPIC}. Give an MCAP file that radaredge wrote.")


def _stored_index(file: BinaryIO) -> np.ndarray | None:
    """The index of a finished file. The library's own summary reader would parse an entry for each frame."""
    try:
        footer = next(_records(file, max(0, file.seek(0, 2) - _MAGIC_BYTES - _FOOTER_BYTES)))
        if not isinstance(footer, Footer) or not 0 < footer.summary_offset_start < file.tell():
            return None
        group = next(
            record
            for record in _records(file, footer.summary_offset_start)
            if isinstance(record, SummaryOffset) and record.group_opcode == Opcode.ATTACHMENT_INDEX
        )
        entry = next(_records(file, group.group_start))
        if not isinstance(entry, AttachmentIndex) or entry.name != INDEX_NAME:
            return None
        index = next(_records(file, entry.offset))
        if not isinstance(index, Attachment) or int.from_bytes(index.data[:8], "little") != entry.offset:
            return None
        # The library writes an attachment's checksum, but does not check it.
        end = file.tell()
        record = file.read(end - file.seek(entry.offset + _RECORD_HEAD_BYTES))
        if zlib.crc32(record[:-4]) != int.from_bytes(record[-4:], "little"):
            return None
        return np.frombuffer(index.data, INDEX_ROW, offset=8)
    except (*_DAMAGE, OSError):
        return None


def _scan(file: BinaryIO, path: Path, channel: int) -> tuple[np.ndarray, str | None]:
    """Index every frame up to the end or the first damage."""
    rows, offset, note = bytearray(), _MAGIC_BYTES, None
    try:
        for record in _records(file, offset):
            for slot, frame in enumerate(_frames_in(record, channel)):
                rows += frame.index_row(offset, slot)
            offset = file.tell()
    except _DAMAGE:
        note = (
            f"{path} was not finished: it is being written, or was cut short. Its "
            f"{len(rows) // INDEX_ROW.itemsize} whole frames are read; "
            f"{file.seek(0, 2) - offset} bytes are cut."
        )
    return np.frombuffer(rows, INDEX_ROW), note


def _read_frames(part: _Part, rows: Iterator[np.void]) -> Iterator[Num[np.ndarray, "antenna chirp sample"]]:
    with part.path.open("rb") as file:
        for offset, run in itertools.groupby(rows, lambda row: int(row["offset"])):
            try:
                frames = _frames_in(next(_records(file, offset)), part.channel)
                arrays = [frames[row["slot"]].to_array(part.profile) for row in run]
            except (*_DAMAGE, IndexError) as error:
                raise RadarEdgeError(f"{part.path} is damaged at byte {offset:,}. Copy it again.") from error
            yield from arrays
