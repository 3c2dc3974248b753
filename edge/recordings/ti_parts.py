"""TI's recorders split a capture into numbered files, wherever the size limit falls."""

import bisect
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edge.errors import RadarEdgeError

_NUMBERED = re.compile(r"(.*)_(\d{1,6})(\.bin)", re.IGNORECASE)
_SPLIT_BYTES = 10**9


def numbered_siblings(path: Path) -> dict[int, Path]:
    """The files that differ from `path` only in their final number, in numeric order."""
    if not (own := _NUMBERED.fullmatch(path.name)):
        return {}
    matches = filter(None, (_NUMBERED.fullmatch(file.name) for file in path.parent.iterdir()))
    return dict(sorted((int(m[2]), path.with_name(m[0])) for m in matches if m[1] == own[1]))


def is_named_as_part(path: Path) -> bool:
    return bool(re.fullmatch(r"(.*_raw|adc_data)_\d+\.bin", path.name, re.IGNORECASE))


def find_parts(path: Path, frame_bytes: int) -> list[Path]:
    """Every part of the capture that `path` belongs to."""
    siblings = numbered_siblings(path)
    if not siblings or not (is_named_as_part(path) or _were_split(siblings, frame_bytes)):
        return [path]
    for expected, number in enumerate(siblings):
        if number != expected:
            missing = _NUMBERED.sub(rf"\g<1>_{expected}\g<3>", path.name)
            raise RadarEdgeError(
                f"Part {expected} of the capture, {path.with_name(missing)}, is missing, so later "
                "frames cannot be placed. Restore it, or move the later parts away. If this file is a whole "
                "capture, take the number off its name."
            )
    return list(siblings.values())


def _were_split(siblings: dict[int, Path], frame_bytes: int) -> bool:
    """Users number separate captures too, but those are not all cut off at the same size."""
    sizes = {file.stat().st_size for file in list(siblings.values())[:-1]}
    if len(sizes) != 1 or (0 not in siblings and len(siblings) < 3):
        return False
    return min(sizes) % frame_bytes > 0 or min(sizes) >= _SPLIT_BYTES


class JoinedFile(io.RawIOBase):
    """Several files read as one."""

    def __init__(self, parts: Sequence[Path]) -> None:
        self._parts = parts
        self._starts = [0, *itertools.accumulate(part.stat().st_size for part in parts)]
        self._position = 0
        self._open: tuple[int, io.FileIO] | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._starts[-1])[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        index = bisect.bisect_right(self._starts, self._position) - 1
        if index >= len(self._parts):
            return 0
        if self._open is None or self._open[0] != index:
            self._close_part()
            self._open = index, io.FileIO(self._parts[index])
        self._open[1].seek(self._position - self._starts[index])
        size = self._open[1].readinto(buffer)
        self._position += size
        return size

    def close(self) -> None:
        self._close_part()
        super().close()

    def _close_part(self) -> None:
        if self._open:
            self._open[1].close()


def open_joined(parts: Sequence[Path]) -> io.BufferedReader:
    return io.BufferedReader(JoinedFile(parts) if len(parts) > 1 else io.FileIO(parts[0]))
