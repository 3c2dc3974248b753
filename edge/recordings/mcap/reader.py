"""Reads radaredge's MCAP recordings, finished or cut short."""

import itertools
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame
import msgspec
import numpy as np
import zstandard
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
    Metadata,
    SummaryOffset,
)
from mcap.stream_reader import StreamReader, breakup_chunk

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, PointProfile, first_profiles
from edge.recordings.mcap.format import (
    CHIRPS_TOPIC,
    DECODERS,
    DEFAULT_PART_BYTES,
    END_NAME,
    INDEX_NAME,
    INDEX_ROW,
    PROFILE_TYPES,
    VERSION,
    later_parts,
)
from edge.recordings.recording import AnyRecording, Recording, Timeline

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

_Index = tuple[np.ndarray, bool | None, str | None]  # a part's rows, `is_last` and note


@dataclass(frozen=True)
class _Part:
    """`is_last` is None if the part does not say: it was not finished, or was written by 0.1.0."""

    path: Path
    identity: str
    number: int
    profile: ChirpProfile | PointProfile
    channel: Channel
    rows: np.ndarray
    is_last: bool | None
    note: str | None


def open_mcap(path: Path) -> AnyRecording:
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
    notes += _missing_end(path, parts)
    rows = np.concatenate([part.rows for part in parts])
    owners = np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])
    utc_s = None if np.isnan(rows["utc_s"]).any() else rows["utc_s"]

    def read(indices: range) -> Iterator[Any]:
        for owner, run in itertools.groupby(indices, owners.__getitem__):
            yield from _read_frames(parts[owner], (rows[index] for index in run))

    timeline = Timeline(rows["number"], rows["time_s"], utc_s)
    notes += [part.note for part in parts if part.note]
    return Recording(path, first.profile, timeline, read, [part.path for part in parts], notes)


def _missing_end(path: Path, parts: list[_Part]) -> list[str]:
    end = parts[-1]
    if parts[0].number or end.is_last or end.note:
        return []
    if end.is_last is not None:
        return [f"{path} ends early: part {end.number + 1}, and any after it, are missing. Copy them too."]
    is_full = len(end.rows) >= len(parts[-2].rows) if parts[1:] else path.stat().st_size >= DEFAULT_PART_BYTES
    return [f"{end.path} is a full part, so later parts may be missing."] if is_full else []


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
            profile = msgspec.json.decode(described["profile"], type=PROFILE_TYPES[channel.topic])
            if isinstance(profile, ChirpProfile) and "profile_version" not in described:
                profile = first_profiles.corrected(profile)
            identity, number = described["recording"], int(described["part"])
        except (KeyError, ValueError, msgspec.DecodeError) as error:
            raise RadarEdgeError(f"{path} has a damaged description ({error}). Copy it again.") from error
        rows, is_last, note = _stored_index(file) or _scan(file, path, channel)
    if not len(rows):
        raise RadarEdgeError(f"{path} holds no whole frame. Copy or record it again.")
    return _Part(path, identity, number, profile, channel, rows, is_last, note)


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


def _frames_in(record: McapRecord, channel: Channel) -> list[Any]:
    messages = (
        item for item in _contents(record) if isinstance(item, Message) and item.channel_id == channel.id
    )
    return [DECODERS[channel.topic, channel.message_encoding].decode(message.data) for message in messages]


def _find_channel(file: BinaryIO, path: Path) -> Channel:
    try:
        for record in itertools.islice(_records(file, _MAGIC_BYTES), 100):
            for item in _contents(record):
                if isinstance(item, Channel) and (item.topic, item.message_encoding) in DECODERS:
                    return item
            if isinstance(record, Footer):
                break
    except _DAMAGE as error:
        cause = f" ({error})" if str(error) else ""
        raise RadarEdgeError(f"{path} holds no whole frame{cause}. Copy or record it again.") from error
    raise RadarEdgeError(f"{path} has no topic {CHIRPS_TOPIC}. Give an MCAP file that radaredge wrote.")


def _stored_index(file: BinaryIO) -> _Index | None:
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
        return np.frombuffer(index.data, INDEX_ROW, offset=8), _says_last(next(_records(file, end))), None
    except (*_DAMAGE, OSError):
        return None


def _scan(file: BinaryIO, path: Path, channel: Channel) -> _Index:
    """Index every frame up to the end or the first damage."""
    rows, offset, is_last, note = bytearray(), _MAGIC_BYTES, None, None
    try:
        for record in _records(file, offset):
            for slot, frame in enumerate(_frames_in(record, channel)):
                rows += frame.index_row(offset, slot)
            offset = file.tell()
            is_last = _says_last(record) if is_last is None else is_last
    except _DAMAGE:
        note = (
            f"{path} was not finished: it is being written, or was cut short. Its "
            f"{len(rows) // INDEX_ROW.itemsize} whole frames are read; "
            f"{file.seek(0, 2) - offset} bytes are cut."
        )
    return np.frombuffer(rows, INDEX_ROW), is_last, note


def _says_last(record: McapRecord) -> bool | None:
    return (
        record.metadata.get("last") == "true"
        if isinstance(record, Metadata) and record.name == END_NAME
        else None
    )


def _read_frames(part: _Part, rows: Iterator[np.void]) -> Iterator[Any]:
    with part.path.open("rb") as file:
        for offset, run in itertools.groupby(rows, lambda row: int(row["offset"])):
            try:
                frames = _frames_in(next(_records(file, offset)), part.channel)
                arrays = [frames[row["slot"]].unpack(part.profile) for row in run]
            except (*_DAMAGE, IndexError) as error:
                raise RadarEdgeError(f"{part.path} is damaged at byte {offset:,}. Copy it again.") from error
            yield from arrays
