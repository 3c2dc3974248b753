"""A frame log's labelled clips as groups of frames, for `retrain` and `calibrate`. No torch."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edge.clips import Clip, ClipInfo, read_clip
from edge.clips.clip import LoggedFrame
from edge.clips.survey import Survey
from edge.counting import STEP_S
from edge.counting.evidence.grid import RangeGates
from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.radar import ChirpProfile
from edge.times import format_utc
from trainer.counting.data.runs import LabelledRdi, Run, runs_of

log = logging.getLogger(__name__)

GROUP_S = 60.0


@dataclass(frozen=True, eq=False)
class LoggedGroup:
    """About a minute of one sensor's clips. It shares no frame with another group, not even as history."""

    survey: Survey
    clips: Sequence[ClipInfo]
    after_utc_s: float

    @property
    def sensor(self) -> str:
        return self.clips[0].sensor

    @property
    def group(self) -> str:
        return f"{self.sensor} {format_utc(self.clips[0].start_utc_s)} {self.clips[0].id[:4]}"

    @property
    def stay(self) -> str:
        """Groups under one label show the same people, mostly in the same places."""
        first = self.clips[0]
        label = self.survey.label_meeting(self.sensor, first.start_utc_s, first.end_utc_s)
        return f"{self.sensor}, label {label.id}" if label else self.group

    @property
    def profile(self) -> ChirpProfile:
        return self.clips[0].profile

    @property
    def excluded_ranges_m(self) -> RangeGates:
        return self.clips[0].excluded_ranges_m

    @property
    def counts(self) -> frozenset[int]:
        """The labels of the clips' frames, found without reading them."""
        times_s = (
            t for info in self.clips for t in np.arange(info.start_utc_s, info.end_utc_s + 1e-3, STEP_S)
        )
        return frozenset(c for t in times_s if (c := self.survey.count_at(self.sensor, t)) is not None)

    def sha256(self) -> list[str]:
        return [sha256_of(self.survey.paths[info.id]) for info in self.clips]

    def frames(self) -> Iterator[LabelledRdi]:
        """In order, each once. History, and frames that no sound label covers, have no count."""
        found: dict[float, tuple[Clip, LoggedFrame]] = {}
        for info in self.clips:
            try:
                clip = read_clip(self.survey.paths[info.id])
            except RadarEdgeError as error:
                log.warning("warning: %s It is left out.", error)
                continue
            for frame in clip.frames:
                if frame.utc_s >= info.start_utc_s or frame.utc_s not in found:
                    found[frame.utc_s] = clip, frame
        for utc_s in sorted(utc_s for utc_s in found if utc_s > self.after_utc_s):
            clip, frame = found[utc_s]
            is_history = utc_s < clip.info.start_utc_s
            yield LabelledRdi(
                clip.step(frame), None if is_history else self.survey.count_at(self.sensor, utc_s)
            )

    def runs(self) -> Iterator[Run]:
        return runs_of(self.profile, self.frames(), self.group, self.excluded_ranges_m)


def logged_groups(survey: Survey, sensor: str) -> list[LoggedGroup]:
    """Contradicted labels and skewed clips are left out; `survey.problems()` says which."""
    batches: list[list[ClipInfo]] = []
    for info in survey.trainable(sensor):
        if batches and _joins(batches[-1], info):
            batches[-1].append(info)
        else:
            batches.append([info])
    groups, reached_utc_s = [], -math.inf
    for clips in batches:
        groups.append(LoggedGroup(survey, clips, reached_utc_s))
        reached_utc_s = max(reached_utc_s, *(info.end_utc_s for info in clips))
    return groups


def _joins(clips: Sequence[ClipInfo], info: ClipInfo) -> bool:
    first, end_utc_s = clips[0], max(clip.end_utc_s for clip in clips)
    alike = (info.profile, info.excluded_ranges_m) == (first.profile, first.excluded_ranges_m)
    near = info.history_utc_s <= end_utc_s and end_utc_s - first.start_utc_s < GROUP_S - 5
    return alike and (near or info.start_utc_s <= end_utc_s - 5 < first.start_utc_s + 2 * GROUP_S)
