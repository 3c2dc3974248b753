"""Frames in a .npy file, read one at a time."""

import io
import math
import tokenize
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Num

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile

NPY_MAGIC = b"\x93NUMPY"
_MAX_HEADER_BYTES = 2**14
# The header is a Python literal, so Python's parser raises these too.
_BAD_HEADER = (ValueError, TypeError, SyntaxError, tokenize.TokenError, RecursionError, MemoryError)


class NpyFrames:
    """Takes (frames, antennas, chirps, samples), or TX and RX as separate axes."""

    def __init__(self, path: Path, profile: ChirpProfile) -> None:
        self.path = path
        self._shape = profile.frame_shape
        shape, self._dtype, self._offset = _read_header(path)
        split_shape = (profile.tx, profile.rx, profile.chirps, profile.samples)
        if (
            min(shape, default=-1) < 0
            or shape[1:] not in (self._shape, split_shape)
            or (self._dtype.kind == "c") != profile.complex_samples
        ):
            raise RadarEdgeError(
                f"{path} holds {self._dtype} {shape}, but its profile describes "
                f"{'complex' if profile.complex_samples else 'real'} frames of {self._shape} "
                "(antennas, chirps, samples). Use the config that it was recorded with."
            )
        self._frame_bytes = math.prod(self._shape) * self._dtype.itemsize
        whole, spare_bytes = divmod(path.stat().st_size - self._offset, self._frame_bytes)
        self.frames, self.notes = whole, []
        if whole > shape[0]:
            with path.open("rb") as file:
                file.seek(self._offset + shape[0] * self._frame_bytes)
                if file.read(len(NPY_MAGIC)) == NPY_MAGIC:
                    raise RadarEdgeError(f"{path} holds several arrays. Save the frames as one.")
            self.notes.append(f"{path} was not finished: its header counts {shape[0]} of its {whole} frames.")
        if self.frames <= 0:
            raise RadarEdgeError(f"{path} holds no whole frame. Copy or record it again.")
        if whole < shape[0]:
            self.notes.append(
                f"{path} is truncated: {whole} of its {shape[0]} frames are whole; "
                f"the other {shape[0] - whole} are cut ({spare_bytes} bytes of the next remain)."
            )

    def read(self, indices: range) -> Iterator[Num[np.ndarray, "antenna chirp sample"]]:
        # Plain reads keep memory flat; pages of a memory map would count against the process.
        with self.path.open("rb") as file:
            for index in indices:
                samples = np.empty(self._shape, self._dtype)
                file.seek(self._offset + index * self._frame_bytes)
                if file.readinto(samples.view(np.uint8).data) != self._frame_bytes:
                    raise RadarEdgeError(f"{self.path} shrank while it was read. Try again when it is whole.")
                yield samples


def _read_header(path: Path) -> tuple[tuple[int, ...], np.dtype, int]:
    npy = np.lib.format
    # NumPy would read as many bytes as the header claims to have.
    with path.open("rb") as whole, io.BytesIO(whole.read(_MAX_HEADER_BYTES)) as file:
        try:
            read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, fortran_order, dtype = read(file)
        except _BAD_HEADER as error:
            cause = "is empty" if file.tell() == 0 else "has no readable .npy header"
            raise RadarEdgeError(f"{path} {cause}. Copy or record it again.") from error
        if fortran_order or dtype.kind not in "iufc":
            raise RadarEdgeError(
                f"{path} is not a C-ordered array of numbers. Save np.ascontiguousarray(frames)."
            )
        return shape, dtype, file.tell()
