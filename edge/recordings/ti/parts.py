"""TI's recorders split a capture into numbered files, wherever the size limit falls."""

import bisect
import io
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from edge.errors import RadarEdgeError
from edge.recordings.listing import names_in, once_a_folder

_NUMBERED = re.compile(r"(.*)_(\d{1,6})(\.bin)", re.IGNORECASE)
_SPLIT_BYTES = 10**9


def later_named_parts(files: Iterable[Path]) -> set[Path]:
    """The files whose names mark them as a second or later part of a capture."""
    captures = defaultdict(list)
    for file in files:
        if _is_named_as_part(file) and (match := _NUMBERED.fullmatch(file.name)):
            captures[match[1]].append((int(match[2]), file))
    return {file for parts in captures.values() for _, file in sorted(parts)[1:]}


def find_parts(path: Path, frame_bytes: int) -> list[Path]:
    """Every part of the capture that `path` belongs to."""
    siblings = _numbered_siblings(path)
    if not siblings or not (_is_named_as_part(path) or _were_split(path.parent, siblings, frame_bytes)):
        return [path]
    for expected, number in enumerate(siblings):
        if number != expected:
            missing = _NUMBERED.sub(rf"\g<1>_{expected}\g<3>", path.name)
            raise RadarEdgeError(
                f"Part {expected} of the capture, {path.with_name(missing)}, is missing, so later "
                "frames cannot be placed. Restore it, or move the later parts away. If this file is a whole "
                "capture, take the number off its name."
            )
    return [path.with_name(name) for name in siblings.values()]


def _is_named_as_part(path: Path) -> bool:
    return bool(re.fullmatch(r"(.*_raw|adc_data)_\d+\.bin", path.name, re.IGNORECASE))


def _numbered_siblings(path: Path) -> dict[int, str]:
    """The names that differ from `path`'s only in their final number, in numeric order."""
    return _numbered_files(path.parent, own[1]) if (own := _NUMBERED.fullmatch(path.name)) else {}


@once_a_folder
def _numbered_files(folder: Path, stem: str) -> dict[int, str]:
    matches = map(_NUMBERED.fullmatch, names_in(folder, f"{stem}_"))
    return dict(sorted((int(match[2]), match[0]) for match in matches if match and match[1] == stem))


def _were_split(folder: Path, siblings: dict[int, str], frame_bytes: int) -> bool:
    """Whether numbered files are one capture: only then are all but the last cut off at the same size."""
    if len(siblings) < (2 if 0 in siblings else 3):
        return False
    sizes = (
        (folder / name).stat().st_size for name in itertools.islice(siblings.values(), len(siblings) - 1)
    )
    first = next(sizes)
    return (first % frame_bytes > 0 or first >= _SPLIT_BYTES) and all(size == first for size in sizes)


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
