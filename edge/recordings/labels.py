"""LABELS.csv: how many people each recording shows."""

import difflib
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.names import name_key
from edge.recordings.tables import Row, header_of, read_table, write_table

# The optional columns, and what users call them instead.
_OTHER_NAMES = {
    "start_s": {"start", "from", "begin", "beginning", "since", "offset", "t0", "time"},
    "end_s": {"end", "to", "until", "till", "stop", "finish", "duration", "length", "t1"},
    "group": set(),
}


@dataclass(frozen=True)
class Label:
    """`count` people are in `recording` from `start_s` up to `end_s`; None means its start or end.

    `positions` is a CSV file that says where they are.
    """

    recording: Path
    count: int
    start_s: float | None
    end_s: float | None
    group: str
    positions: Path | None = None


def read_labels(path: Path) -> list[Label]:
    rows = read_table(path, required=["recording", "count"], optional=[*_OTHER_NAMES, "positions"])
    if not rows:
        raise RadarEdgeError(f"{path} has a header and no rows. Add a line for each recording.")
    _refuse_misnamed_columns(path)
    spellings: dict[str, str] = {}
    labels = {_label(row, path.parent, spellings): row.where for row in rows}  # a repeated row counts once
    _refuse_overlaps(labels)
    return list(labels)


def write_labels(path: Path, labels: Iterable[Label], public: bool = False) -> None:
    rows = [
        (_relative(label.recording, path.parent), label.count, label.start_s, label.end_s, label.group)
        for label in labels
    ]
    write_table(path, ["recording", "count", "start_s", "end_s", "group"], rows, public)


def _refuse_misnamed_columns(path: Path) -> None:
    """Ignoring such a column would silently change which frames a row labels, or how rows are split."""
    header = header_of(path, ["recording", "count"])
    absent = [wanted for wanted in _OTHER_NAMES if wanted not in header]
    for wanted, name in product(absent, (name for name in header if name not in _OTHER_NAMES)):
        words, stem = name.split("_"), wanted.removesuffix("_s")
        misspelt = difflib.get_close_matches(stem, [words[0], "".join(words)], cutoff=0.8)
        if misspelt or _OTHER_NAMES[wanted].intersection(words):
            raise RadarEdgeError(
                f"{path} has a column {name!r} and none named {wanted}. Name it {wanted} if that is what it "
                "holds (times are seconds from the recording's start), or else give it a name less alike."
            )


def _label(row: Row, folder: Path, spellings: dict[str, str]) -> Label:
    name, count = row.text("recording"), row.whole_number("count")
    if name is None or count is None:
        raise RadarEdgeError(
            f"{row.where} has no {'count' if name else 'recording'}. Fill it in, or delete the row."
        )
    if count < 0:
        raise RadarEdgeError(f"{row.where}: count is {count}. Write 0 or more.")
    start_s, end_s = row.number("start_s"), row.number("end_s")
    if not 0 <= (start_s or 0) < (math.inf if end_s is None else end_s):
        raise RadarEdgeError(f"{row.where}: start_s must be 0 or more, and end_s must be later.")
    recording = folder / name.replace("\\", "/")
    if not os.path.exists(recording):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise RadarEdgeError(
            f"{row.where}: {recording} does not exist. Paths are relative to the labels file."
        )
    recording = recording.resolve()
    if group := row.text("group"):
        # "Room A" and "room a" are one group, or they could end up on different sides of a split.
        group = spellings.setdefault(name_key(group).rstrip("."), group)
    positions = (folder / name.replace("\\", "/")).resolve() if (name := row.text("positions")) else None
    return Label(recording, count, start_s, end_s, group or _relative(recording, folder), positions)


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _refuse_overlaps(labels: dict[Label, str]) -> None:
    for first, second in pairwise(sorted(labels, key=lambda label: (label.recording, label.start_s or 0))):
        if first.recording == second.recording and (
            first.end_s is None or first.end_s > (second.start_s or 0)
        ):
            raise RadarEdgeError(
                f"{labels[first]} and {labels[second]} label the same part of {first.recording.name}. "
                "Delete one, or set start_s and end_s so that they do not overlap."
            )
