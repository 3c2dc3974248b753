"""Labelled recordings as RDIs and as runs. No torch: workers import this."""

import logging
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edge.counting import HISTORY_S
from edge.counting.coverage import check_countable
from edge.counting.details import GRID_RECIPE
from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.radar import RdiFrame
from edge.recordings import Recording, open_recording
from edge.recordings.labels import Label
from edge.stream.packing import received_steps
from trainer.counting.data.runs import LabelledRdi, Run, runs_of

log = logging.getLogger(__name__)

_ROUNDING_S = 1e-9


@dataclass(frozen=True)
class LabelledRecording:
    recording: Recording
    labels: Sequence[Label]

    @classmethod
    def open(
        cls, labels: Sequence[Label], profile: Path | None = None, board: str | None = None
    ) -> "LabelledRecording":
        """`labels` are those of one recording. `profile` is its board config, if it carries none."""
        recording = open_recording(labels[0].recording, profile, board)
        check_countable(recording.profile)
        for label in labels:
            if not len(recording.between(label.start_s, label.end_s)):
                raise RadarEdgeError(
                    f"{label.recording} has no frame from {label.start_s or 0:g} s to "
                    f"{label.end_s or math.inf:g} s: its last is at {recording.timestamps_s[-1]:g} s. "
                    "Correct start_s and end_s."
                )
        return cls(recording, labels)

    def sha256(self) -> list[str]:
        return [sha256_of(file) for file in self.recording.files]

    @property
    def groups(self) -> dict[str, list[Label]]:
        grouped = defaultdict(list)
        for label in self.labels:
            grouped[label.group].append(label)
        return grouped

    def label_at(self, time_s: float) -> Label | None:
        """Spans never overlap, so only the last one to have begun can hold it."""
        begun = bisect_right(self._in_order, time_s + _ROUNDING_S, key=_start_s)
        label = self._in_order[begun - 1] if begun else None
        return label if label and time_s + _ROUNDING_S < (label.end_s or math.inf) else None

    def step_rdis(self, labels: Sequence[Label], lead_s: float) -> Iterator[RdiFrame]:
        """The steps from `lead_s` before these labels to their end."""
        frames = self.recording.between(min(map(_start_s, labels)) - lead_s, last_end_s(labels))
        return received_steps(self.recording.profile, frames)

    def runs(self, recipe: str = GRID_RECIPE) -> Iterator[Run]:
        for own in self.groups.values():
            yield from self.runs_of_group(own, recipe)

    def runs_of_group(self, own: Sequence[Label], recipe: str = GRID_RECIPE) -> Iterator[Run]:
        """Unlabelled frames before a span are its history. Frames of another group never are."""
        group = own[0].group
        frames = (
            LabelledRdi(rdi, label.count if label else None)
            for rdi in self.step_rdis(own, HISTORY_S)
            if (label := self.label_at(rdi.time_s)) is None or label.group == group
        )
        return runs_of(self.recording.profile, frames, group, recipe=recipe)

    @cached_property
    def _in_order(self) -> list[Label]:
        return sorted(self.labels, key=_start_s)


def by_recording(labels: Iterable[Label]) -> dict[Path, list[Label]]:
    grouped = defaultdict(list)
    for label in labels:
        grouped[label.recording].append(label)
    return grouped


def open_labelled(
    labels: Iterable[Label], profile: Path | None = None, board: str | None = None
) -> list[LabelledRecording]:
    """Check every recording, and tell the user what was cut, lost or assumed in each."""
    opened = [LabelledRecording.open(own, profile, board) for own in by_recording(labels).values()]
    for note in dict.fromkeys(note for each in opened for note in each.recording.notes):
        log.warning("note: %s", note)
    return opened


def last_end_s(labels: Iterable[Label]) -> float:
    return max(label.end_s or math.inf for label in labels)


def _start_s(label: Label) -> float:
    return label.start_s or 0
