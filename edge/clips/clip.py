"""A clip: a few seconds of one sensor's steps as they came over the wire, and what the model said.

Clips arrive from other machines, so decoding trusts nothing.
"""

import hashlib
import math
import os
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta

from edge.errors import RadarEdgeError
from edge.radar import Bounds, ChirpProfile, Mount, PointProfile, PointStep, RdiFrame, first_profiles
from edge.stream.packing import inflate_rdi, unpack_points, unpack_rdi

CLIP_VERSION = 2  # of point clouds; clips of RDIs stay at 1, so that older trainers read them
MAX_CLIP_BYTES = 12_000_000
MAX_CLIP_FRAMES = 1024
MAX_CLIP_S = 600
MAX_UNPACKED_BYTES = 512_000_000
MAX_SKEW_S = 2.0

Reason = Literal["uncertain", "change", "sample", "correction", "label"]
REASONS: tuple[Reason, ...] = get_args(Reason)

_MAGIC = b"RADARCLP"
_PREFIX = struct.Struct("<8sHI32s")  # magic, version, the header's length, SHA-256 of all that follows
_MAX_HEADER_BYTES = 1_000_000

_Name = Annotated[str, Meta(min_length=1, max_length=200)]
_Utc = Annotated[float, Meta(ge=0, le=1e11)]
_Finite = Annotated[float, Meta(ge=-1e11, le=1e11)]
_Scale = Annotated[float, Meta(ge=0, le=1e30)]
_Polygons = Annotated[str, Meta(pattern="^(MULTI)?POLYGON ")]
_Count = Annotated[int, Meta(ge=0, le=1000)]
_Share = Annotated[float, Meta(ge=0, le=1)]

AnyProfile = TypeVar("AnyProfile", ChirpProfile, PointProfile)


class NewerClip(RadarEdgeError):
    """A clip in a later release's format. It is not damaged, so the log must keep it."""


class LoggedFrame(msgspec.Struct, frozen=True, gc=False):
    """One step. For points, `micro_frames` is how many frames they came from, and the scales are 1."""

    number: Annotated[int, Meta(ge=0, le=2**62)]
    time_s: _Finite
    utc_s: _Utc
    micro_frames: Annotated[int, Meta(ge=0, le=4096)]
    macro_scale: _Scale
    micro_scale: _Scale
    count: _Count | None
    confidence: _Share
    data: bytes


class ClipInfo(msgspec.Struct, Generic[AnyProfile], frozen=True, kw_only=True):
    """The clip proper runs from `start_utc_s` to `end_utc_s`; frames from `history_utc_s` lead up to it.

    `count` and `confidence` are the model's at the frame that the clip was kept for.
    """

    id: str = ""
    sensor: _Name
    reason: Reason
    history_utc_s: _Utc
    start_utc_s: _Utc
    end_utc_s: _Utc
    count: _Count | None
    confidence: _Share
    model: _Name
    skew_s: _Finite
    profile: AnyProfile
    range_bins: Annotated[int, Meta(ge=0)] = 0
    excluded_ranges_m: Annotated[tuple[tuple[float, float], ...], Meta(max_length=64)] = ()
    mount: Mount | None = None
    bounds: Bounds | None = None
    area_wkt: _Polygons | None = None  # the floor on which people were counted
    body_bytes: int | None = None  # what follows the header in the file; 0.1.0's clips do not say

    @property
    def skewed(self) -> bool:
        """The sensor's clock was too far from the server's for labels to be matched to its frames."""
        return abs(self.skew_s) > MAX_SKEW_S

    @property
    def area(self) -> Any:
        import shapely  # slow to load

        area = shapely.from_wkt(self.area_wkt, on_invalid="ignore")
        if self.area_wkt is not None and area is None:
            raise RadarEdgeError(f"The area of clip {self.id} is damaged. Copy it again, or delete it.")
        return area

    @property
    def shape(self) -> tuple[int, int, int, int]:
        assert isinstance(self.profile, ChirpProfile)
        return self.profile.antennas, 4, self.profile.chirps, self.range_bins


class CutOffClip(RadarEdgeError):
    """A half-copied clip. Its `info` still names the sensor and period, so that it can be erased."""

    def __init__(self, path: Path, info: ClipInfo) -> None:
        super().__init__(f"{path} is half copied. Copy it again, or delete it.")
        self.info = info


@dataclass(frozen=True)
class Clip:
    info: ClipInfo
    frames: Sequence[LoggedFrame]

    def step(self, frame: LoggedFrame) -> Any:
        """An `RdiFrame` or a `PointStep`, as the profile says."""
        if isinstance(self.info.profile, PointProfile):
            points = unpack_points(frame.data)
            return PointStep(points, frame.micro_frames, frame.number, frame.time_s, frame.utc_s)
        values = unpack_rdi(frame.data, self.info.shape)
        scales = frame.macro_scale, frame.micro_scale
        return RdiFrame(values, *scales, frame.micro_frames, frame.number, frame.time_s, frame.utc_s)

    def steps(self) -> Iterator[Any]:
        return map(self.step, self.frames)


def encode_clip(clip: Clip) -> bytes:
    body = msgspec.msgpack.encode(clip.frames)
    header = msgspec.json.encode(msgspec.structs.replace(clip.info, id="", body_bytes=len(body)))
    version = 2 if isinstance(clip.info.profile, PointProfile) else 1
    return _PREFIX.pack(_MAGIC, version, len(header), hashlib.sha256(header + body).digest()) + header + body


def decode_clip(data: bytes, name: str = "The clip") -> Clip:
    """Checks everything, so that a clip which decodes also unpacks."""
    if len(data) > MAX_CLIP_BYTES:
        raise RadarEdgeError(
            f"{name} is larger than the limit of {MAX_CLIP_BYTES:,} bytes, so it is refused."
        )
    info, body_offset = decode_info(data, name)
    try:
        if hashlib.sha256(memoryview(data)[_PREFIX.size :]).digest() != _PREFIX.unpack_from(data)[3]:
            raise RadarEdgeError("it differs from its checksum")
        frames = msgspec.msgpack.decode(memoryview(data)[body_offset:], type=list[LoggedFrame])
        _check_frames(info, frames)
    except (RadarEdgeError, ValueError, RecursionError) as error:
        raise _damaged(name, error) from error
    return Clip(info, frames)


def decode_info(data: bytes, name: str) -> tuple[ClipInfo, int]:
    """The header and where it ends."""
    if len(data) < _PREFIX.size or not data.startswith(_MAGIC):
        raise _damaged(name, "it does not begin as a clip does")
    _, version, length, digest = _PREFIX.unpack_from(data)
    if version > CLIP_VERSION:
        raise NewerClip(f"{name} has format {version}, newer than {CLIP_VERSION}. Upgrade radaredge.")
    try:
        header = data[_PREFIX.size : _PREFIX.size + min(length, _MAX_HEADER_BYTES)]
        kind: Any = ClipInfo[PointProfile] if version == 2 else ClipInfo[ChirpProfile]
        info = msgspec.json.decode(header, type=kind)
        if version == 1 and info.body_bytes is None and first_profiles.has_whole_ramp(info.profile):
            info = _with_true_ranges(info)
    except (ValueError, RecursionError) as error:
        raise _damaged(name, error) from error
    return msgspec.structs.replace(info, id=digest[:8].hex()), _PREFIX.size + length


def read_clip(path: Path) -> Clip:
    with path.open("rb") as file:
        return decode_clip(file.read(MAX_CLIP_BYTES + 1), str(path))


def read_info(path: Path) -> ClipInfo:
    """The header of a file that is all there."""
    with path.open("rb") as file:
        prefix = file.read(_PREFIX.size)
        *_, length, digest = _PREFIX.unpack(prefix.ljust(_PREFIX.size, b"\0"))
        info, body_offset = decode_info(prefix + file.read(min(length, _MAX_HEADER_BYTES)), str(path))
        if info.body_bytes is None:
            file.seek(_PREFIX.size)
            whole = hashlib.file_digest(file, "sha256").digest() == digest
        else:
            whole = file.seek(0, os.SEEK_END) == body_offset + info.body_bytes
    if not whole:
        raise CutOffClip(path, info)
    return info


def _with_true_ranges(info: ClipInfo) -> ClipInfo:
    """The excluded ranges grow with the range axis, so that they cover the same bins."""
    profile = first_profiles.corrected(info.profile)
    stretch = profile.range_resolution_m / info.profile.range_resolution_m
    excluded_m = tuple((near_m * stretch, far_m * stretch) for near_m, far_m in info.excluded_ranges_m)
    return msgspec.structs.replace(info, profile=profile, excluded_ranges_m=excluded_m)


def _check_frames(info: ClipInfo, frames: list[LoggedFrame]) -> None:
    if not 1 <= len(frames) <= MAX_CLIP_FRAMES:
        raise RadarEdgeError(f"it has {len(frames):,} frames, outside 1 to {MAX_CLIP_FRAMES:,}")
    if any(b.utc_s <= a.utc_s or b.time_s <= a.time_s or b.number <= a.number for a, b in pairwise(frames)):
        raise RadarEdgeError("its frames are out of order")
    if not frames[0].utc_s == info.history_utc_s <= info.start_utc_s <= info.end_utc_s == frames[-1].utc_s:
        raise RadarEdgeError("its times are not those of its frames")
    if info.end_utc_s - info.history_utc_s > MAX_CLIP_S:
        raise RadarEdgeError(f"it lasts longer than {MAX_CLIP_S} s")
    if isinstance(info.profile, PointProfile):
        for frame in frames:
            unpack_points(frame.data)
        return
    if not 1 <= info.range_bins <= info.profile.range_bins:
        raise RadarEdgeError("it has no range bins, or more range bins than its profile")
    if 2 * math.prod(info.shape) * len(frames) > MAX_UNPACKED_BYTES:
        raise RadarEdgeError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
    for frame in frames:
        inflate_rdi(frame.data, info.shape)


def _damaged(name: str, cause: object) -> RadarEdgeError:
    return RadarEdgeError(f"{name} is damaged or half copied: {cause}. Copy it again, or delete it.")
