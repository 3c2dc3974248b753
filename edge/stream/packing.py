"""An RDI in about a quarter of its bytes, by dropping the bits that lie under each range bin's noise."""

import math
from functools import lru_cache

import numpy as np
import zstandard
from jaxtyping import Float32, Int16

from edge.errors import RadarEdgeError

# A step of 0.75 mean magnitudes is at most 0.6 sigma, which adds 0.13 dB of noise.
_STEP_PER_MAGNITUDE = 0.75
_DOPPLER_BLOCKS = 4
# Noise repeats only by chance, so long matches are all that is worth looking for.
_ZSTD = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=6, write_content_size=True)


def pack(
    values: Int16[np.ndarray, "antenna 4 doppler range"],
) -> tuple[bytes, Float32[np.ndarray, "2 range"]]:
    """The bytes, and the mean magnitude at each range of the macro and the micro map."""
    antennas, _, dopplers, ranges = values.shape
    maps = values.astype(np.float32).reshape(antennas, 2, 2 * dopplers, ranges)
    blocks = _block_averager(dopplers) @ np.abs(maps)
    blocks = blocks.sum(axis=0) / antennas
    steps = np.maximum(np.floor(blocks.min(axis=1) * _STEP_PER_MAGNITUDE), 1)
    maps *= (1 / steps)[:, None]
    maps += _dither(maps.shape)
    codes = np.clip(np.rint(maps, out=maps), -32768, 32767, out=maps).astype(np.int16).ravel()
    folded = ((codes << 1) ^ (codes >> 15)).view(np.uint16)  # small magnitudes leave the high byte zero
    compressor = zstandard.ZstdCompressor(compression_params=_ZSTD).compressobj(2 * (steps.size + codes.size))
    parts = [
        compressor.compress(steps.astype("<u2").tobytes() + (folded >> 8).astype(np.uint8).tobytes()),
        compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK),  # the low bytes get their own code table
        compressor.compress(folded.astype(np.uint8).tobytes()),
        compressor.flush(),
    ]
    return b"".join(parts), blocks.mean(axis=1)


def unpack(data: bytes, shape: tuple[int, int, int, int]) -> Int16[np.ndarray, "antenna 4 doppler range"]:
    antennas, _, dopplers, ranges = shape
    raw = inflate(data, shape)
    steps = np.frombuffer(raw, "<u2", 2 * ranges).reshape(2, 1, ranges)
    high, low = np.frombuffer(raw, np.uint8, offset=steps.nbytes).reshape(2, -1).astype(np.uint16)
    folded = high << 8 | low
    codes = (folded >> 1).view(np.int16) ^ -(folded & 1).view(np.int16)
    maps = codes.reshape(antennas, 2, 2 * dopplers, ranges) - _dither((antennas, 2, 2 * dopplers, ranges))
    maps *= steps
    return np.clip(np.rint(maps, out=maps), -32768, 32767, out=maps).astype(np.int16).reshape(shape)


def inflate(data: bytes, shape: tuple[int, int, int, int]) -> bytes:
    """Never allocates more than the shape needs, whatever the data claims."""
    size = 2 * (2 * shape[3] + math.prod(shape))
    try:
        if zstandard.frame_content_size(data) == size:
            return zstandard.ZstdDecompressor().decompress(data)
    except zstandard.ZstdError as error:
        raise RadarEdgeError(f"a frame does not unpack ({error})") from error
    raise RadarEdgeError("a frame's size does not fit the clip's shape")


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
