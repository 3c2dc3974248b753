"""Labelled recordings as a source of spans. No torch: workers import this."""

import logging
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edge.counting.coverage import check_countable
from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.radar.step import STEP_S, Step
from edge.recordings import open_recording
from edge.recordings.labels import Label
from edge.recordings.recording import AnyRecording
from edge.stream.packing import received_steps
from trainer.counting.data.spans import Setup, Span

log = logging.getLogger(__name__)

_ROUNDING_S = 1e-9


@dataclass(frozen=True, eq=False)
class LabelledRecording:
    recording: AnyRecording
    labels: Sequence[Label]
    sensor = None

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

    @property
    def setup(self) -> Setup:
        return Setup(self.recording.profile)

    @property
    def spans(self) -> list[Span]:
        times_s = self.recording.timestamps_s
        first_s, end_s = float(times_s[0]), float(times_s[-1]) + self.recording.profile.frame_period_s
        return [
            Span(self, max(_start_s(each), first_s), min(each.end_s or end_s, end_s), each.count, each.group)
            for each in self._in_order
        ]

    def steps(self, start_s: float, end_s: float, step_s: float = STEP_S) -> Iterator[tuple[float, Step]]:
        frames = self.recording.between(start_s, end_s)
        return ((step.time_s, step) for step in received_steps(self.recording.profile, frames, step_s))

    def sha256(self, start_s: float = 0, end_s: float = math.inf) -> list[str]:
        return self._sha256

    def label_at(self, time_s: float) -> Label | None:
        """Spans never overlap, so only the last one to have begun can hold it."""
        begun = bisect_right(self._in_order, time_s + _ROUNDING_S, key=_start_s)
        label = self._in_order[begun - 1] if begun else None
        return label if label and time_s + _ROUNDING_S < (label.end_s or math.inf) else None

    @cached_property
    def _sha256(self) -> list[str]:
        return [sha256_of(file) for file in self.recording.files]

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


def recorded_spans(
    labels: Iterable[Label], profile: Path | None = None, board: str | None = None
) -> list[Span]:
    return [span for each in open_labelled(labels, profile, board) for span in each.spans]


def _start_s(label: Label) -> float:
    return label.start_s or 0
