"""Checks and error messages that all readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import RadarEdgeError

MAX_SIDE_PX = 100_000


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except RadarEdgeError:
        raise
    except Exception as error:  # decoders raise every kind of error on a damaged file
        raise RadarEdgeError(
            f"{path} is damaged or cut short ({error.__cause__ or error}). Copy it again."
        ) from error


def check_band(path: Path, band: int | None, count: int) -> None:
    if band is not None and not 1 <= band <= count:
        raise RadarEdgeError(f"{path} has no band {band}. Pass a --band from 1 to {count}.")


def check_size(path: Path, height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE_PX:
        raise RadarEdgeError(
            f"{path} is {width} × {height} px, over the limit of {MAX_SIDE_PX:,} a side. Cut it into parts."
        )
