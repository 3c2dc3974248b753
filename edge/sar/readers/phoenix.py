"""MSTAR's own format: a text header, then big-endian magnitudes, then phases."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge.sar.readers.checks import check_band, check_size, decoding
from edge.sar.scene import ReadOptions, Scene, to_amplitude

_MAX_HEADER_BYTES = 16384
_FIELDS = ("PhoenixHeaderLength", "native_header_length", "NumberOfRows", "NumberOfColumns")


@contextmanager
def open_scene(path: Path, options: ReadOptions) -> Iterator[Scene]:
    check_band(path, options.band, 1)
    with decoding(path), path.open("rb") as file:
        fields = dict(re.findall(r"(\w+)= *(\d+)", file.read(_MAX_HEADER_BYTES).decode("latin-1")))
        if missing := [name for name in _FIELDS if name not in fields]:
            raise ValueError(f"its header has no {missing[0]}")
        header, native_header, height, width = (int(fields[name]) for name in _FIELDS)
        check_size(path, height, width)
        # Chips hold floats. Whole clutter scenes have a native header, and hold 16-bit integers.
        number = np.dtype(">u2" if native_header else ">f4")
        values = np.memmap(file, number, "r", header + native_header, (height, width))
    yield Scene(
        str(path), height, width, lambda rows, columns: to_amplitude(values[rows, columns], "amplitude")
    )
