"""What travels over ZeroMQ: a MessagePack header and, for some types, a binary payload."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, ClassVar, Literal
from urllib.parse import quote

import msgspec
import numpy as np
from msgspec import Meta

from edge.errors import RadarEdgeError
from edge.radar import FAULTS, ChirpProfile, PointProfile, PointStep, RdiFrame
from edge.radar.mount import FieldOfView
from edge.stream.packing import unpack_points, unpack_rdi

VERSION = 1
MAX_HEADER_BYTES = 16 * 1024
MAX_PAYLOAD_BYTES = 8 * 1024 * 1024
MAX_NAME_CHARACTERS = 64
MAX_ANSWER_CHARACTERS = 400
NAME_PATTERN = r"^[^\x00-\x1f\x7f-\x9f]+$"

SensorName = Annotated[str, Meta(max_length=MAX_NAME_CHARACTERS, pattern=NAME_PATTERN.replace("$", r"\Z"))]
Text = Annotated[str, Meta(max_length=128)]
Index = Annotated[int, Meta(ge=0, le=2**53)]
# The bounds also keep out NaN and infinity.
Seconds = Annotated[float, Meta(ge=-1e11, le=1e11)]
Magnitude = Annotated[float, Meta(ge=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]
Side = Annotated[int, Meta(ge=1, le=128)]
Finite = Annotated[float, Meta(ge=-1e11, le=1e11)]
Frames = Annotated[int, Meta(ge=0, le=10**6)]
Cause = Annotated[str, Meta(pattern=r"^[a-z0-9_]{1,32}\Z")]
MAX_CAUSES = 16
Totals = Annotated[dict[Cause, Index], Meta(max_length=MAX_CAUSES)]

Buffer = bytes | memoryview


class MessageError(ValueError):
    def __init__(self, reason: Literal["malformed", "version"], detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@contextmanager
def _as_malformed() -> Iterator[None]:
    try:
        yield
    except RadarEdgeError as error:
        raise MessageError("malformed", str(error)) from error


class _Message(msgspec.Struct, tag_field="type", kw_only=True, frozen=True):
    version: int = VERSION
    sensor: SensorName
    stream: Text


class _StepHeader(_Message, kw_only=True, frozen=True):
    """`sequence` counts the frames that capture read. This step stands for the last `frames` of them."""

    sequence: Index
    frames: Frames = 1
    live: bool
    frame: Index
    time_s: Seconds
    utc_s: Seconds
    sent_utc_s: Seconds
    dsp_s: Annotated[float, Meta(ge=0, le=3600)] = 0
    fault: Text | None = None
    damaged_packets: Totals = {}

    def __post_init__(self) -> None:
        if self.fault is not None and self.fault not in FAULTS:
            raise ValueError(f"the fault {self.fault!r} is not one of {FAULTS}")


class RdiMessage(_StepHeader, tag="rdi", kw_only=True, frozen=True):
    """Any frame's range-Doppler images (RDIs), as little-endian int16 (antenna, 4, doppler, range)."""

    profile: ChirpProfile
    range_bins: Annotated[int, Meta(ge=1)]
    macro_scale: Magnitude
    micro_scale: Magnitude
    micro_frames: Index

    def unpack(self, payload: Buffer) -> RdiFrame:
        profile = self.profile
        shape = (profile.antennas, 4, profile.chirps, self.range_bins)
        if self.range_bins > profile.range_bins or self.micro_frames > profile.chirps:
            raise MessageError("malformed", "range_bins or micro_frames exceeds what the profile allows")
        if 2 * math.prod(shape) > MAX_PAYLOAD_BYTES:
            raise MessageError("malformed", f"int16 {shape} is more than {MAX_PAYLOAD_BYTES} bytes")
        values = self._values(payload, shape)
        scales = self.macro_scale, self.micro_scale
        fault = self.fault or ("constant" if self._is_blank(values) else None)
        return RdiFrame(values, *scales, self.micro_frames, self.frame, self.time_s, self.utc_s, fault)

    def _values(self, payload: Buffer, shape: tuple[int, ...]) -> np.ndarray:
        if len(payload) != 2 * math.prod(shape):
            raise MessageError("malformed", f"a payload of {len(payload)} bytes is not int16 {shape}")
        return np.frombuffer(payload, "<i2").reshape(shape)

    def _is_blank(self, values: np.ndarray) -> bool:
        """Noise alone fills a macro map, so a blank one means a dead sensor and not an empty room."""
        return not self.macro_scale or not (values[0, 0, 0].any() or values[:, :2].any())


class RdiStepMessage(RdiMessage, tag="rdi_step", kw_only=True, frozen=True):
    """A step's RDIs, packed."""

    def _values(self, payload: Buffer, shape: tuple[int, ...]) -> np.ndarray:
        if self.fault:
            return np.zeros(shape, np.int16)
        with _as_malformed():
            return unpack_rdi(bytes(payload), shape)


class PointStepMessage(_StepHeader, tag="point_step", kw_only=True, frozen=True):
    """The points of `point_frames` frames, packed."""

    profile: PointProfile
    point_frames: Annotated[int, Meta(ge=1, le=4096)]
    range_bins: ClassVar[None] = None

    def unpack(self, payload: Buffer) -> PointStep:
        with _as_malformed():
            points = np.zeros((0, 5), np.float32) if self.fault else unpack_points(bytes(payload))
        return PointStep(points, self.point_frames, self.frame, self.time_s, self.utc_s, self.fault)


StepMessage = RdiMessage | PointStepMessage


class EndMessage(_Message, tag="end", kw_only=True, frozen=True):
    """The stream is over: its sensor is unknown at once, and its name is free."""

    frames: Frames = 0  # those that came after the last step


class DamageMessage(_Message, tag="damage", kw_only=True, frozen=True):
    """A source's running totals, while it has no step to carry them."""

    damaged_packets: Totals


class Position(msgspec.Struct, frozen=True):
    """The fields of `edge.counting.Person`, with the bounds that a message must keep to."""

    id: Index
    x_m: Finite | None
    y_m: Finite | None
    range_m: Finite
    speed_m_s: Finite


class CountMessage(_Message, tag="count", kw_only=True, frozen=True):
    """A step's result. Sent back to capture, it returns the credits up to `sequence` and sets `step_s`."""

    sequence: Index
    frame: Index
    time_s: Seconds
    utc_s: Seconds
    count: Index | None
    occupied: bool | None
    confidence: Share
    reason: Text | None
    model: Text
    people: tuple[Position, ...] | None = None
    at_least: bool = False
    step_s: Annotated[float, Meta(ge=0.01, le=1)] | None = None


class RefusalMessage(_Message, tag="refusal", kw_only=True, frozen=True):
    reason: Text
    detail: str


class ReportMessage(_Message, tag="report", kw_only=True, frozen=True):
    """The state of a sensor that counts by itself. The frame totals run from the start of `stream`."""

    sent_utc_s: Seconds
    connected: bool
    count: Annotated[int, Meta(ge=0, le=1000)] | None
    confidence: Share
    reason: Text | None
    model: Text
    provider: Text
    model_refused: bool = False
    frames_received: Index
    frames_counted: Index
    frames_dropped: dict[str, Index]
    damaged_packets: Totals = {}
    people: tuple[Position, ...] | None = None
    at_least: bool = False
    view: FieldOfView | None = None  # `people` are in the axes of its mount
    # By request id: empty when done, or else what went wrong. None from a release that gives no answers.
    answers: dict[str, Annotated[str, Meta(max_length=MAX_ANSWER_CHARACTERS)]] | None = None

    def __post_init__(self) -> None:
        if self.people is not None and len(self.people) != self.count:
            raise ValueError("count is not the length of people")


class MapsMessage(_Message, tag="maps", kw_only=True, frozen=True):
    """Two pictures for the page. Its payload is uint8 (2, rows, columns): macro, then micro.

    From `above`, they show moving and still points. Rows then run to the sensor's right, the "speeds" are
    their first and last x in metres, and columns run ahead from `min_range_m`.
    """

    view: Literal["range_doppler", "above"] = "range_doppler"
    min_range_m: Finite = 0
    rows: Side
    columns: Side
    max_range_m: Magnitude
    macro_speeds_m_s: tuple[Finite, Finite]
    micro_speeds_m_s: tuple[Finite, Finite]


class RequestMessage(_Message, tag="request", kw_only=True, frozen=True):
    """The server asks a sensor that counts by itself for its maps or its last 30 s, or to erase a period.

    One with an `id` is repeated until a report answers it. A clip must have a step after `start_utc_s`.
    """

    want: Literal["maps", "clip", "erase"]
    id: Text = ""
    start_utc_s: Seconds = 0
    end_utc_s: Seconds = 0


class ChunkMessage(_Message, tag="chunk", kw_only=True, frozen=True):
    """A piece of a clip's file, which is its payload, starting at `offset_bytes`."""

    clip: Text
    size_bytes: Index
    offset_bytes: Index


class ReceiptMessage(_Message, tag="receipt", kw_only=True, frozen=True):
    """How much of a clip has arrived, and so where its next chunk starts."""

    clip: Text
    offset_bytes: Index


Message = (
    RdiMessage
    | RdiStepMessage
    | PointStepMessage
    | EndMessage
    | DamageMessage
    | CountMessage
    | RefusalMessage
    | ReportMessage
    | MapsMessage
    | RequestMessage
    | ChunkMessage
    | ReceiptMessage
)


class _Versioned(msgspec.Struct):
    version: int


encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Message).decode
_decode_version = msgspec.msgpack.Decoder(_Versioned).decode


def decode(parts: Sequence[Buffer]) -> tuple[Message, Buffer]:
    """The header and the payload, which is empty if there is none."""
    if not 1 <= len(parts) <= 2 or len(parts[0]) > MAX_HEADER_BYTES:
        raise MessageError(
            "malformed", f"expected a header of at most {MAX_HEADER_BYTES} bytes and one payload"
        )
    try:
        version = _decode_version(parts[0]).version
        if version == VERSION:
            return _decode(parts[0]), parts[1] if len(parts) == 2 else b""
    except (ValueError, RecursionError) as error:
        raise MessageError("malformed", str(error)) from error
    raise MessageError("version", f"message version {version} is not {VERSION}; run one release on both ends")


def topic(kind: Literal["count", "rdi", "room"], sensor: str | None) -> bytes:
    """The closing slash keeps `lobby` from matching `lobby2`."""
    return f"{kind}/{'' if sensor is None else quote(sensor, safe='') + '/'}".encode()
