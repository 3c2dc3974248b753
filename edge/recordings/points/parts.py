"""Point recordings that are read a part at a time: a block of a dump, or a file of a folder."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from edge.errors import RadarEdgeError
from edge.recordings.points.packets import Cloud

# TI's visualiser starts a new file every 100 frames.
_NUMBERED = re.compile(r"(replay|pHistBytes)_(\d+)\.(json|bin)", re.IGNORECASE)


def visualiser_files(entries: Sequence[Path]) -> list[Path]:
    """In order, the replay_N.json among a folder's entries or, if it has none, the pHistBytes_N.bin."""
    found = [(match, entry) for entry in entries if (match := _NUMBERED.fullmatch(entry.name))]
    suffix = max((entry.suffix.lower() for _, entry in found), default=None)
    numbered = [(int(match[2]), entry) for match, entry in found if entry.suffix.lower() == suffix]
    return [entry for _, entry in sorted(numbered)]


def read_by_parts(
    path: Path, sizes: Sequence[int], read_part: Callable[[int], list[Cloud]]
) -> Callable[[range], Iterator[Cloud]]:
    """A recording's reader, for parts that hold `sizes` frames. It keeps one part in memory."""
    firsts = np.cumsum([0, *sizes])
    read_part = lru_cache(1)(read_part)

    def read(indices: range) -> Iterator[Cloud]:
        first = end = 0
        for index in indices:
            if not first <= index < end:
                part = int(np.searchsorted(firsts, index, side="right")) - 1
                first, end, clouds = int(firsts[part]), int(firsts[part + 1]), read_part(part)
                if len(clouds) != sizes[part]:
                    raise RadarEdgeError(f"{path} has changed since it was opened. Open it again.")
            yield clouds[index - first]

    return read
