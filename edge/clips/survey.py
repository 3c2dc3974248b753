"""Which labels and clips of a log may be trained on, and what is wrong with the others."""

import math
import time
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from edge.clips.clip import MAX_SKEW_S, ClipInfo
from edge.clips.folder import ClipFolder, describe_orphans, is_log
from edge.clips.labels import StoredLabel
from edge.clips.timeline import PeriodIndex
from edge.errors import RadarEdgeError
from edge.times import format_utc

_MAX_LINES_OF_A_KIND = 10


def describe(label: StoredLabel) -> str:
    people = "1 person" if label.count == 1 else f"{label.count} people"
    period = f"{format_utc(label.start_utc_s)} to {format_utc(label.end_utc_s)}"
    return f"Label {label.id} ({label.sensor}, {people}, {period})"


def contradictions(labels: Iterable[StoredLabel]) -> list[tuple[StoredLabel, StoredLabel]]:
    """Pairs that give one sensor two counts at one time: not all, but one at least for each such label."""
    pairs = []
    ordered = sorted(labels, key=lambda label: (label.sensor, label.start_utc_s))
    for _, own in groupby(ordered, key=lambda label: label.sensor):
        latest_ending: list[StoredLabel] = []  # of two different counts, so one differs from any new label's
        unpaired: list[StoredLabel] = []  # all of one count
        for label in own:
            earlier = [other for other in latest_ending if other.count != label.count][:1]
            if unpaired and unpaired[0].count != label.count:
                earlier, unpaired = list(dict.fromkeys(earlier + unpaired)), []
            found = [(other, label) for other in earlier if other.end_utc_s > label.start_utc_s]
            pairs += found
            if not found:
                unpaired.append(label)
            first, *rest = sorted([*latest_ending, label], key=lambda other: -other.end_utc_s)
            latest_ending = [first, *[other for other in rest if other.count != first.count][:1]]
    return pairs


class _LoggedTime:
    """The time that one sensor's clips cover, with overlaps counted once."""

    def __init__(self, clips_by_start: Iterable[ClipInfo]) -> None:
        self._starts_utc_s, self._ends_utc_s, self._totals_s = [0.0], [0.0], [0.0]
        for clip in clips_by_start:
            if clip.end_utc_s > self._ends_utc_s[-1]:
                self._starts_utc_s.append(max(clip.start_utc_s, self._ends_utc_s[-1]))
                self._ends_utc_s.append(clip.end_utc_s)
                self._totals_s.append(self._totals_s[-1] + clip.end_utc_s - self._starts_utc_s[-1])

    def before_s(self, utc_s: float) -> float:
        index = bisect_right(self._starts_utc_s, utc_s) - 1
        return self._totals_s[index] - max(0.0, self._ends_utc_s[index] - utc_s)


class Survey:
    """A snapshot of a log's labels and clips. With its `opened` folder, no header is read a second time."""

    def __init__(self, folder: Path, opened: ClipFolder | None = None) -> None:
        if not is_log(folder):
            raise RadarEdgeError(
                f"{folder} is not a frame log. Start `serve` first, or give the folder that it logs to."
            )
        self.folder = opened or ClipFolder(folder)
        self.labels = self.folder.labels.active()
        self._conflicts = contradictions(self.labels)
        self._contradicted = {label.id for pair in self._conflicts for label in pair}
        self._valid_labels = PeriodIndex(label for label in self.labels if label.id not in self._contradicted)
        files = self.folder.files()
        self._unreadable = [file.path for file in files if not file.info]
        self.paths = {file.info.id: file.path for file in files if file.info}
        self.clips: dict[str, list[ClipInfo]] = {}
        for info in sorted({f.info for f in files if f.info}, key=lambda info: (info.start_utc_s, info.id)):
            self.clips.setdefault(info.sensor, []).append(info)
        every = [info for infos in self.clips.values() for info in infos]
        self._skewed = [info for info in every if info.skewed]
        self._skewed_clips = PeriodIndex(self._skewed)
        self._valid_clips = PeriodIndex(info for info in every if not info.skewed)
        self._logged = {
            sensor: _LoggedTime(info for info in infos if not info.skewed)
            for sensor, infos in self.clips.items()
        }

    def count_at(self, sensor: str, utc_s: float) -> int | None:
        label = self.label_meeting(sensor, utc_s, utc_s)
        return label.count if label else None

    def trainable(self, sensor: str) -> list[ClipInfo]:
        """The sensor's clips that have a usable label, oldest first."""
        return [
            info
            for info in self.clips.get(sensor, [])
            if not info.skewed and self.label_meeting(sensor, info.start_utc_s, info.end_utc_s)
        ]

    def logged_s(self, label: StoredLabel) -> float:
        """How much of the label's span lies in clips whose clock was not skewed."""
        logged = self._logged.get(label.sensor)
        return logged.before_s(label.end_utc_s) - logged.before_s(label.start_utc_s) if logged else 0.0

    def status(self, label: StoredLabel) -> str:
        if label.id in self._contradicted:
            return "contradicted"
        # A clip's end belongs to it and a label's does not, so the bounds move down by one float.
        period = [math.nextafter(utc_s, 0) for utc_s in (label.start_utc_s, label.end_utc_s)]
        if self._valid_clips.meeting(label.sensor, *period):
            return "usable"
        if self._skewed_clips.meeting(label.sensor, *period):
            return "skewed clock"
        return "not over yet" if label.end_utc_s > time.time() else "no logged frames"

    def problems(self, labels: Sequence[StoredLabel] | None = None) -> list[str]:
        """A sentence for each problem of these labels, or of all."""
        labels = self.labels if labels is None else labels
        ids, timeline = {label.id for label in labels}, PeriodIndex(labels)
        conflicts = (
            f"{describe(later)} contradicts {describe(earlier)}. Neither is trained on until one is undone."
            for earlier, later in self._conflicts
            if earlier.id in ids or later.id in ids
        )
        empty = (
            f"{describe(label)} has no logged frames. Check the sensor's name and the time zone."
            for label in labels
            if self.status(label) == "no logged frames"
        )
        skewed = (
            f"Clip {info.id} is not trained on: the clock of {info.sensor} was off by {info.skew_s:+.1f} s "
            f"(the limit is {MAX_SKEW_S:g} s). Run NTP on that sensor."
            for info in self._skewed
            if timeline.meeting(info.sensor, info.start_utc_s, info.end_utc_s)
        )
        unreadable = (
            f"{path} is damaged or from a newer release, and is left out." for path in self._unreadable
        )
        orphans = self.folder.labels.orphans() & self.paths.keys()
        lost = [describe_orphans(self.folder.labels.path, len(orphans))] if orphans else []
        return [line for kind in (lost, conflicts, empty, skewed, unreadable) for line in _first_few(kind)]

    def label_meeting(self, sensor: str, first_utc_s: float, last_utc_s: float) -> StoredLabel | None:
        return self._valid_labels.meeting(sensor, first_utc_s, last_utc_s)


def _first_few(lines: Iterable[str]) -> list[str]:
    every = list(lines)
    if (more := len(every) - _MAX_LINES_OF_A_KIND) <= 0:
        return every
    return [*every[:_MAX_LINES_OF_A_KIND], f"{more:,} more like that: see `radaredge label --list`."]
