"""The bytes of a step, on the wire and in clips.

RDIs lose the bits that lie under each range bin's noise, and points are rounded to a centimetre.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import zstandard
from jaxtyping import Float32, Int16, UInt16

from edge.errors import RadarEdgeError
from edge.radar import Frame, PointFrame, PointStep, Profile, Step, Stepper
from edge.radar.points import INTENSITY, Points
from edge.radar.step import STEP_S

MAX_POINTS = 32_768

# For the macro map, 0.75 mean magnitudes is at most 0.6 sigma, which adds 0.13 dB of noise. Walkers fill
# every band of the micro map, so its quietest one lies well above the noise and its quantum must be finer.
_QUANTUM_PER_MAGNITUDE = np.array([[0.75], [0.25]], np.float32)
_DOPPLER_BLOCKS = 4
# Noise repeats only by chance, so long matches are all that is worth looking for.
_ZSTD = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=6, write_content_size=True)
_POINT_QUANTUM = 0.01  # metres, and metres a second
_POINT_BYTES = 10


def pack(step: Step) -> bytes:
    """A faulty step has no bytes."""
    if step.fault:
        return b""
    return pack_points(step.points) if isinstance(step, PointStep) else pack_rdi(step.values)


def received_steps(
    profile: Profile, frames: Iterable[Frame | PointFrame], step_s: float = STEP_S
) -> Iterator[Any]:
    """The steps of these frames exactly as serve would unpack them, for work that has no sockets."""
    return map(as_received, filter(None, map(Stepper(profile, step_s).feed, frames)))


def as_received(step: Step) -> Step:
    if step.fault:
        return step
    if isinstance(step, PointStep):
        return replace(step, points=unpack_points(pack(step)))
    return replace(step, values=unpack_rdi(pack(step), step.values.shape))


def pack_rdi(values: Int16[np.ndarray, "antenna 4 doppler range"]) -> bytes:
    antennas, _, dopplers, ranges = values.shape
    maps = values.astype(np.float32).reshape(antennas, 2, 2 * dopplers, ranges)
    blocks = _block_averager(dopplers) @ np.abs(maps)
    blocks = blocks.sum(axis=0) / antennas
    quanta = np.maximum(np.floor(blocks.min(axis=1) * _QUANTUM_PER_MAGNITUDE), 1)
    maps *= (1 / quanta)[:, None]
    maps += _dither(maps.shape)
    high, low = _split_bytes(_fold(maps).ravel())
    return _compress([quanta.astype("<u2").tobytes() + high, low])


def unpack_rdi(data: bytes, shape: tuple[int, ...]) -> Int16[np.ndarray, "antenna 4 doppler range"]:
    antennas, _, dopplers, ranges = shape
    raw = inflate_rdi(data, shape)
    quanta = np.frombuffer(raw, "<u2", 2 * ranges).reshape(2, 1, ranges)
    high, low = np.frombuffer(raw, np.uint8, offset=quanta.nbytes).reshape(2, -1).astype(np.uint16)
    codes = _unfold(high << 8 | low).reshape(antennas, 2, 2 * dopplers, ranges)
    maps = codes - _dither(codes.shape)
    maps *= quanta
    return _to_int16(maps).reshape(shape)


def inflate_rdi(data: bytes, shape: tuple[int, ...]) -> bytes:
    size = 2 * (2 * shape[3] + math.prod(shape))
    return _inflate(data, range(size, size + 1))


def pack_points(points: Points) -> bytes:
    if len(points) > MAX_POINTS:
        raise RadarEdgeError(
            f"A step has {len(points):,} points; the limit is {MAX_POINTS:,}. Check the frame period, or "
            "raise the board's detection threshold."
        )
    # Intensity has any unit, so it keeps the upper half of its float32: the whole range, to within 1%.
    intensity = (points[:, INTENSITY].astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    columns = [*_fold(points[:, :INTENSITY].T / _POINT_QUANTUM), intensity]
    return _compress([plane for column in columns for plane in _split_bytes(column)])


def unpack_points(data: bytes) -> Points:
    raw = _inflate(data, range(0, _POINT_BYTES * MAX_POINTS + 1, _POINT_BYTES))
    planes = np.frombuffer(raw, np.uint8).reshape(_POINT_BYTES, len(raw) // _POINT_BYTES).astype(np.uint16)
    columns = planes[0::2] << 8 | planes[1::2]
    points = np.empty(columns.shape[::-1], np.float32)
    points[:, :INTENSITY] = _unfold(columns[:INTENSITY]).T * _POINT_QUANTUM
    points[:, INTENSITY] = (columns[INTENSITY].astype(np.uint32) << 16).view(np.float32)
    if not np.isfinite(points).all():
        raise RadarEdgeError("a point's intensity is not finite")
    return points


def _to_int16(values: Float32[np.ndarray, "..."]) -> Int16[np.ndarray, "..."]:
    """`values` is used as scratch space."""
    return np.clip(np.rint(values, out=values), -32768, 32767, out=values).astype(np.int16)


def _fold(values: Float32[np.ndarray, "..."]) -> UInt16[np.ndarray, "..."]:
    """Round, and map 0, -1, 1, -2... to 0, 1, 2, 3..., so that small magnitudes leave the high byte zero."""
    codes = _to_int16(values)
    return ((codes << 1) ^ (codes >> 15)).view(np.uint16)


def _unfold(folded: UInt16[np.ndarray, "..."]) -> Int16[np.ndarray, "..."]:
    return (folded >> 1).view(np.int16) ^ -(folded & 1).view(np.int16)


def _split_bytes(words: UInt16[np.ndarray, " word"]) -> tuple[bytes, bytes]:
    return (words >> 8).astype(np.uint8).tobytes(), words.astype(np.uint8).tobytes()


def _compress(planes: list[bytes]) -> bytes:
    """One zstd frame, in which each plane is a block with its own code table."""
    compressor = zstandard.ZstdCompressor(compression_params=_ZSTD).compressobj(sum(map(len, planes)))
    blocks = [
        compressor.compress(plane) + compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK) for plane in planes
    ]
    return b"".join(blocks) + compressor.flush()


def _inflate(data: bytes, sizes: range) -> bytes:
    """Never allocates more than the largest of `sizes`, whatever the data claims."""
    try:
        if zstandard.frame_content_size(data) in sizes:
            return zstandard.ZstdDecompressor().decompress(data)
    except zstandard.ZstdError as error:
        raise RadarEdgeError(f"a step does not unpack ({error})") from error
    raise RadarEdgeError("a step's size does not fit its profile")


@lru_cache(maxsize=16)
def _block_averager(dopplers: int) -> Float32[np.ndarray, "block 2*doppler"]:
    """Means over bands of speed. The quietest band of a range bin stands for its noise."""
    blocks = max(1, min(_DOPPLER_BLOCKS, dopplers // 4))
    member = np.tile(np.arange(dopplers) * blocks // dopplers, 2) == np.arange(blocks)[:, None]
    return (member / member.sum(axis=1, keepdims=True)).astype(np.float32)


@lru_cache(maxsize=8)
def _dither(shape: tuple[int, ...]) -> Float32[np.ndarray, "..."]:
    """Added before rounding and subtracted after, so that noise stays smooth. Part of the stored format."""
    index = np.arange(math.prod(shape), dtype=np.uint32)
    return ((((index * np.uint32(2654435761)) >> 24) - 127.5) / 258).astype(np.float32).reshape(shape)
