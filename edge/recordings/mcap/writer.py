"""Writes frames to MCAP so that a kill or a full disk costs at most the frame in hand."""

import os
import uuid
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from edge.errors import RadarEdgeError
from edge.files import private_opener, refuse_overwrite
from edge.radar import ChirpProfile, Frame, PointFrame, PointProfile, Source
from edge.recordings.mcap.format import (
    DEFAULT_PART_BYTES,
    END_NAME,
    INDEX_NAME,
    StoredFrame,
    StoredPoints,
    add_frames_topic,
    later_parts,
    log_time_ns,
    part_path,
)

# The library keeps an entry for each frame until a part ends, and frames of points are small.
_MAX_PART_FRAMES = 100_000


class RecordingWriter:
    """Stores frames in `path`, then NAME.part0001.mcap and so on, each of about `part_bytes`.

    Nothing on disk changes before the first frame. `files` lists the parts so far.
    Only their owner can read them, unless they are `public`, as a simulation may be.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        profile: ChirpProfile | PointProfile,
        *,
        part_bytes: int = DEFAULT_PART_BYTES,
        force: bool = False,
        public: bool = False,
    ) -> None:
        self.path, self.profile = Path(path), profile
        if self.path.suffix.lower() != ".mcap" or self.path.is_dir():
            raise RadarEdgeError(f"{self.path} is not the name of an MCAP file. Give one that ends in .mcap.")
        self._replaced = [file for file in (self.path, *later_parts(self.path)) if file.exists()]
        for file in self._replaced:
            refuse_overwrite(file, force)
        self.frames = 0
        self.files: list[Path] = []
        self._part_bytes = part_bytes
        self._public = public
        self._identity = uuid.uuid4().hex
        self._part: _Part | None = None

    def write(self, frame: Frame | PointFrame) -> None:
        stored = self._stored(frame)
        try:
            if self._part and (
                self._part.file.tell() >= self._part_bytes or self._part.frames >= _MAX_PART_FRAMES
            ):
                self._finish_part(last=False)
            self._part = self._part or self._begin_part()
            self._part.write(stored)
        except OSError as error:
            raise self._give_up(error) from error
        self.frames += 1

    def close(self) -> None:
        try:
            self._finish_part(last=True)
        except OSError as error:
            raise self._give_up(error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stored(self, frame: Frame | PointFrame) -> StoredFrame | StoredPoints:
        profile = self.profile
        values = frame.points if isinstance(frame, PointFrame) else frame.samples
        if isinstance(profile, PointProfile):
            if isinstance(frame, PointFrame) and values.shape[1:] == (5,):
                return StoredPoints.of(frame)
        elif isinstance(frame, Frame) and (values.shape, np.iscomplexobj(values)) == (
            profile.frame_shape,
            profile.complex_samples,
        ):
            return StoredFrame.of(frame)
        raise RadarEdgeError(
            f"Frame {frame.number} is {values.dtype} {values.shape}, which does not fit the "
            f"recording's profile ({profile.describe()}). Record each profile to its own file."
        )

    def _begin_part(self) -> "_Part":
        while self._replaced:
            self._replaced.pop().unlink(missing_ok=True)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        path = part_path(self.path, len(self.files))
        part = _Part(path, self.profile, self._identity, len(self.files), self._public)
        self.files.append(path)
        return part

    def _finish_part(self, last: bool) -> None:
        if self._part:
            self._part.finish(last)
            self._part = None

    def _give_up(self, error: OSError) -> RadarEdgeError:
        if self._part:
            with suppress(OSError):  # closing retries the write that has just failed
                self._part.file.close()
            self._part = None
        return RadarEdgeError(
            f"Cannot write {self.path}: {error.strerror}. The {self.frames} frames so far are kept. "
            "Free some space, or record to another folder."
        )


class _Part:
    def __init__(
        self, path: Path, profile: ChirpProfile | PointProfile, identity: str, number: int, public: bool
    ) -> None:
        from mcap.writer import CompressionType, Writer  # slow to load

        self.file = open(path, "xb", opener=None if public else private_opener)  # noqa: SIM115 (see `finish`)
        # Samples are mostly noise: compressing them gains little and costs a sensor's CPU.
        self._writer = Writer(self.file, compression=CompressionType.NONE)
        self._writer.start()
        self._channel = add_frames_topic(self._writer, profile, identity, number)
        self._index = bytearray()
        self.frames = 0

    def write(self, frame: StoredFrame | StoredPoints) -> None:
        offset, time_ns = self.file.tell(), log_time_ns(frame)
        self._writer.add_message(self._channel, time_ns, frame.encode(), time_ns, frame.number % 2**32)
        self._writer.flush()
        self._index += frame.index_row(offset)
        self.frames += 1

    def finish(self, last: bool) -> None:
        # The index begins with its own offset, which shows a reader whether a tool has since moved things.
        index = self.file.tell().to_bytes(8, "little") + self._index
        self._writer.add_attachment(0, 0, INDEX_NAME, "application/octet-stream", index)
        self._writer.add_metadata(END_NAME, {"last": str(last).lower()})
        self._writer.finish()
        self.file.flush()
        os.fsync(self.file.fileno())
        self.file.close()


def write_recording(
    path: str | PathLike[str],
    source: Source,
    *,
    part_bytes: int = DEFAULT_PART_BYTES,
    force: bool = False,
) -> int:
    """Store every frame of `source`, and return how many there were."""
    with RecordingWriter(path, source.profile, part_bytes=part_bytes, force=force) as writer:
        for frame in source:
            writer.write(frame)
    return writer.frames
