"""A frame log's labelled clips as a source of spans. No torch."""

import itertools
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from edge.clips import ClipInfo, read_clip
from edge.clips.survey import Survey
from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.radar import Step
from edge.radar.step import STEP_S
from trainer.counting.data.spans import Setup, Span

log = logging.getLogger(__name__)


@dataclass(eq=False)
class LoggedRun:
    """One sensor's clips that overlap or adjoin. Its times are UTC."""

    survey: Survey
    sensor: str
    setup: Setup
    clips: list[ClipInfo] = field(default_factory=list)
    end_utc_s: float = -math.inf

    def steps(self, start_s: float, end_s: float) -> Iterator[tuple[float, Step]]:
        """The period's steps in order, each once even where clips overlap."""
        reached_s = -math.inf
        for info in self._clips_meeting(start_s, end_s):
            try:
                clip = read_clip(self.survey.paths[info.id])
            except RadarEdgeError as error:
                log.warning("warning: %s It is left out.", error)
                continue
            for frame in clip.frames:
                if frame.utc_s > reached_s and start_s <= frame.utc_s < end_s:
                    reached_s = frame.utc_s
                    yield reached_s, clip.step(frame)

    def sha256(self, start_s: float, end_s: float) -> list[str]:
        return [sha256_of(self.survey.paths[info.id]) for info in self._clips_meeting(start_s, end_s)]

    def spans(self) -> Iterator[Span]:
        """Each label is a group, since it shows the same people, mostly in the same places."""
        times_s = np.arange(self.clips[0].start_utc_s, self.end_utc_s + STEP_S / 2, STEP_S).tolist()
        for label, own in itertools.groupby(times_s, lambda t: self.survey.label_meeting(self.sensor, t, t)):
            if label:
                own_s = list(own)
                end_s = min(own_s[-1] + STEP_S, label.end_utc_s)
                yield Span(self, own_s[0], end_s, label.count, f"{self.sensor}, label {label.id}")

    def _clips_meeting(self, start_s: float, end_s: float) -> list[ClipInfo]:
        return [info for info in self.clips if info.start_utc_s < end_s and info.end_utc_s >= start_s]


def logged_spans(survey: Survey, sensor: str) -> list[Span]:
    """Contradicted labels and skewed clips are left out; `survey.problems()` says which."""
    runs: list[LoggedRun] = []
    for info in survey.trainable(sensor):
        setup = Setup.of_clip(info)
        if not runs or setup != runs[-1].setup or info.history_utc_s > runs[-1].end_utc_s + 2 * STEP_S:
            runs.append(LoggedRun(survey, sensor, setup))
        runs[-1].clips.append(info)
        runs[-1].end_utc_s = max(runs[-1].end_utc_s, info.end_utc_s)
    return [span for run in runs for span in run.spans()]
