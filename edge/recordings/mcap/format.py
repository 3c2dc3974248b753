"""What radaredge stores inside an MCAP file. docs/formats.md describes it for other readers."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from jaxtyping import Num

from edge.radar import ChirpProfile, Frame, PointFrame, PointProfile
from edge.recordings.listing import names_in
from edge.recordings.mcap import foxglove
from edge.recordings.points.packets import Cloud

if TYPE_CHECKING:
    from mcap.writer import Writer

VERSION = 1
DEFAULT_PART_BYTES = 256 * 2**20
END_NAME = "radaredge-end"  # a metadata record that says whether another part follows
INDEX_NAME = "radaredge-index"
# `offset` is the place of a frame's chunk in the file, and `slot` the frame's place in the chunk.
INDEX_ROW = np.dtype(
    [("number", "<i8"), ("time_s", "<f8"), ("utc_s", "<f8"), ("offset", "<i8"), ("slot", "<i8")]
)


class Stored(msgspec.Struct, frozen=True):
    number: int
    time_s: float
    utc_s: float | None

    def index_row(self, offset: int, slot: int = 0) -> bytes:
        utc_s = np.nan if self.utc_s is None else self.utc_s
        return np.array((self.number, self.time_s, utc_s, offset, slot), INDEX_ROW).tobytes()


class StoredFrame(Stored, frozen=True):
    """`samples` is (antenna, chirp, sample) of `dtype`, with a last axis of (real, imaginary) if complex."""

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
        return cls(*_when(frame), values.dtype.name, values.data.cast("B"))

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def unpack(self, profile: ChirpProfile) -> Num[np.ndarray, "antenna chirp sample"]:
        values = np.frombuffer(self.samples, np.dtype(self.dtype).newbyteorder("<"))
        if not profile.complex_samples:
            return values.reshape(profile.frame_shape).copy()
        floats, pairs = (np.float64, np.complex128) if self.dtype == "float64" else (np.float32, np.complex64)
        return values.astype(floats).view(pairs).reshape(profile.frame_shape)


class StoredPoints(Stored, frozen=True):
    """Rows of float32: five values for a point, and three for a track."""

    points: bytes
    board_tracks_m: bytes | None

    @classmethod
    def of(cls, frame: PointFrame) -> "StoredPoints":
        tracks = None if frame.board_tracks_m is None else frame.board_tracks_m.astype("<f4").tobytes()
        return cls(*_when(frame), frame.points.astype("<f4").tobytes(), tracks)

    def encode(self) -> bytes:
        """A foxglove.PointCloud, with our own fields added."""
        fields = msgspec.structs.asdict(self)
        return msgspec.json.encode(foxglove.point_cloud(log_time_ns(self), fields.pop("points")) | fields)

    def unpack(self, _: PointProfile) -> Cloud:
        points = np.frombuffer(self.points, "<f4").reshape(-1, 5).copy()
        if self.board_tracks_m is None:
            return points, None
        return points, np.frombuffer(self.board_tracks_m, "<f4").reshape(-1, 3).copy()


class _StoredPointCloud(StoredPoints, frozen=True):
    points: bytes = msgspec.field(name="data")


CHIRPS_TOPIC, POINTS_TOPIC = "/radar/frames", "/radar/points"
PROFILE_TYPES: dict[str, Any] = {CHIRPS_TOPIC: ChirpProfile, POINTS_TOPIC: PointProfile}
# By a channel's topic and encoding.
DECODERS: dict[tuple[str, str], Any] = {
    (CHIRPS_TOPIC, "msgpack"): msgspec.msgpack.Decoder(StoredFrame),
    (POINTS_TOPIC, "json"): msgspec.json.Decoder(_StoredPointCloud),
    (POINTS_TOPIC, "msgpack"): msgspec.msgpack.Decoder(StoredPoints),
}


def add_frames_topic(writer: "Writer", profile: ChirpProfile | PointProfile, identity: str, part: int) -> int:
    """Returns the channel's id."""
    description = {
        "version": str(VERSION),
        "profile_version": "2",
        "recording": identity,
        "part": str(part),
        "profile": msgspec.json.encode(profile).decode(),
    }
    if isinstance(profile, ChirpProfile):
        return writer.register_channel(CHIRPS_TOPIC, "msgpack", 0, description)
    example = foxglove.point_cloud(0, b"")
    return foxglove.add_topic(writer, POINTS_TOPIC, "foxglove.PointCloud", example, description)


def log_time_ns(frame: Stored | Frame | PointFrame) -> int:
    return max(0, round((frame.time_s if frame.utc_s is None else frame.utc_s) * 1e9))


def _when(frame: Frame | PointFrame) -> tuple[int, float, float | None]:
    return int(frame.number), float(frame.time_s), None if frame.utc_s is None else float(frame.utc_s)


def part_path(first: Path, part: int) -> Path:
    return first.with_name(f"{first.stem}.part{part:04}{first.suffix}") if part else first


def later_parts(first: Path) -> list[Path]:
    """The files that rotation made after `first`, in order."""
    found = map(
        first.with_name, names_in(first.parent, f"{first.stem}.part") if first.parent.is_dir() else ()
    )
    return sorted((path for path in found if first_part(path) == first), key=lambda p: (len(p.name), p.name))


def first_part(path: Path) -> Path:
    return path.with_name(re.sub(r"(?<=.)\.part\d+$", "", path.stem) + path.suffix)
