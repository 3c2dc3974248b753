"""What radaredge stores inside an MCAP file. docs/recordings.md describes it for other readers."""

import glob
import re
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Num

from edge.radar import ChirpProfile, Frame

VERSION = 1
TOPIC = "/radar/frames"
INDEX_NAME = "radaredge-index"
# `offset` is the place of a frame's chunk in the file, and `slot` the frame's place in the chunk.
INDEX_ROW = np.dtype(
    [("number", "<i8"), ("time_s", "<f8"), ("utc_s", "<f8"), ("offset", "<i8"), ("slot", "<i8")]
)


class StoredFrame(msgspec.Struct, frozen=True):
    """`samples` is (antenna, chirp, sample) of `dtype`, with a last axis of (real, imaginary) if complex."""

    number: int
    time_s: float
    utc_s: float | None
    dtype: Annotated[str, msgspec.Meta(pattern=r"^(u?int(8|16|32|64)|float(16|32|64))$")]
    samples: memoryview

    @classmethod
    def of(cls, frame: Frame) -> "StoredFrame":
        values = np.ascontiguousarray(frame.samples, frame.samples.dtype.newbyteorder("<"))
        if np.iscomplexobj(values):
            values = values.view(values.real.dtype)
            with np.errstate(invalid="ignore"):
                codes = values.astype("<i2")
            if values.dtype == np.float32 and np.array_equal(codes, values):
                values = codes
        utc_s = None if frame.utc_s is None else float(frame.utc_s)
        return cls(int(frame.number), float(frame.time_s), utc_s, values.dtype.name, values.data.cast("B"))

    def to_array(self, profile: ChirpProfile) -> Num[np.ndarray, "antenna chirp sample"]:
        values = np.frombuffer(self.samples, np.dtype(self.dtype).newbyteorder("<"))
        if not profile.complex_samples:
            return values.reshape(profile.frame_shape).copy()
        floats, pairs = (np.float64, np.complex128) if self.dtype == "float64" else (np.float32, np.complex64)
        return values.astype(floats).view(pairs).reshape(profile.frame_shape)

    def index_row(self, offset: int, slot: int = 0) -> bytes:
        utc_s = np.nan if self.utc_s is None else self.utc_s
        return np.array((self.number, self.time_s, utc_s, offset, slot), INDEX_ROW).tobytes()


def part_path(first: Path, part: int) -> Path:
    return first.with_name(f"{first.stem}.part{part:04}{first.suffix}") if part else first


def later_parts(first: Path) -> list[Path]:
    """The files that rotation made after `first`, in order."""
    found = first.parent.glob(f"{glob.escape(first.stem)}.part*{glob.escape(first.suffix)}")
    return sorted((path for path in found if first_part(path) == first), key=lambda p: (len(p.name), p.name))


def first_part(path: Path) -> Path:
    return path.with_name(re.sub(r"(?<=.)\.part\d+$", "", path.stem) + path.suffix)
