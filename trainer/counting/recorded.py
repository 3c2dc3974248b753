"""Labelled recordings as RDIs and as runs. No torch: workers import this."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge.counting import HISTORY_S
from edge.counting.coverage import check_countable
from edge.counting.model import GRID_RECIPE
from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.radar import FrontEnd, RdiFrame
from edge.recordings import Recording, open_recording
from edge.recordings.labels import Label
from trainer.counting.runs import LabelledRdi, Run, runs_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledRecording:
    recording: Recording
    labels: Sequence[Label]

    @classmethod
    def open(cls, labels: Sequence[Label], profile: Path | None = None) -> "LabelledRecording":
        """`labels` are those of one recording. `profile` is its board config, if it carries none."""
        recording = open_recording(labels[0].recording, profile)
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

    def rdis(
        self, start_s: float | None = None, end_s: float | None = None
    ) -> Iterator[tuple[RdiFrame, Label | None]]:
        front_end = FrontEnd(self.recording.profile)
        for frame in self.recording.between(start_s, end_s):
            yield (
                front_end.process(frame),
                next((each for each in self.labels if _holds(each, frame.time_s)), None),
            )

    def runs(self, recipe: str = GRID_RECIPE) -> Iterator[Run]:
        """Unlabelled frames before a span are its history. Frames of another group never are."""
        for group in dict.fromkeys(label.group for label in self.labels):
            own = [label for label in self.labels if label.group == group]
            start_s = min(label.start_s or 0 for label in own) - HISTORY_S
            frames = (
                LabelledRdi(rdi, label.count if label else None)
                for rdi, label in self.rdis(start_s, last_end_s(own))
                if label is None or label.group == group
            )
            yield from runs_of(self.recording.profile, frames, group, recipe=recipe)


def by_recording(labels: Iterable[Label]) -> dict[Path, list[Label]]:
    grouped = defaultdict(list)
    for label in labels:
        grouped[label.recording].append(label)
    return grouped


def open_labelled(labels: Iterable[Label], profile: Path | None = None) -> list[LabelledRecording]:
    """Check every recording, and tell the user what was cut, lost or assumed in each."""
    opened = [LabelledRecording.open(own, profile) for own in by_recording(labels).values()]
    for note in dict.fromkeys(note for each in opened for note in each.recording.notes):
        log.warning("note: %s", note)
    return opened


def last_end_s(labels: Iterable[Label]) -> float:
    return max(label.end_s or math.inf for label in labels)


def _holds(label: Label, time_s: float) -> bool:
    return (label.start_s or 0) <= time_s + 1e-9 < (label.end_s or math.inf)
