"""Which labels and clips of a log may be trained on, and what is wrong with the others."""

import time
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path

from edge.clips.clip import MAX_CLIP_S, MAX_SKEW_S, ClipInfo
from edge.clips.folder import ClipFolder, is_log
from edge.clips.labels import StoredLabel, contradictions
from edge.clips.times import format_utc
from edge.errors import RadarEdgeError

_MAX_LINES_OF_A_KIND = 10


def describe(label: StoredLabel) -> str:
    people = "1 person" if label.count == 1 else f"{label.count} people"
    period = f"{format_utc(label.start_utc_s)} to {format_utc(label.end_utc_s)}"
    return f"Label {label.id} ({label.sensor}, {people}, {period})"


def _ending_later(first: StoredLabel, second: StoredLabel) -> StoredLabel:
    return first if first.end_utc_s > second.end_utc_s else second


class _Timeline:
    """One sensor's labels, by start. Where they overlap they agree."""

    def __init__(self, labels: Sequence[StoredLabel]) -> None:
        self._starts = [label.start_utc_s for label in labels]
        self._longest = list(accumulate(labels, _ending_later))

    def meeting(self, first_utc_s: float, last_utc_s: float) -> StoredLabel | None:
        index = bisect_right(self._starts, last_utc_s) - 1
        return self._longest[index] if index >= 0 and self._longest[index].end_utc_s > first_utc_s else None


class Survey:
    """A log as it was when this was made."""

    def __init__(self, folder: Path) -> None:
        if not is_log(folder):
            raise RadarEdgeError(
                f"{folder} is not a frame log. Start `serve` first, or give the folder that it logs to."
            )
        self.folder = ClipFolder(folder)
        self.labels = self.folder.labels.active()
        self._conflicts = contradictions(self.labels)
        self._contradicted = {label.id for pair in self._conflicts for label in pair}
        sound: dict[str, list[StoredLabel]] = defaultdict(list)
        for label in self.labels:
            if label.id not in self._contradicted:
                sound[label.sensor].append(label)
        self._timelines = {sensor: _Timeline(labels) for sensor, labels in sound.items()}
        files = self.folder.files()
        self._unreadable = [file.path for file in files if not file.info]
        self.paths = {file.info.id: file.path for file in files if file.info}
        self.clips: dict[str, list[ClipInfo]] = {}
        for info in sorted({f.info for f in files if f.info}, key=lambda info: (info.start_utc_s, info.id)):
            self.clips.setdefault(info.sensor, []).append(info)

    def count_at(self, sensor: str, utc_s: float) -> int | None:
        label = self.label_meeting(sensor, utc_s, utc_s)
        return label.count if label else None

    def trainable(self, sensor: str) -> list[ClipInfo]:
        """Oldest first."""
        return [
            info
            for info in self.clips.get(sensor, [])
            if not info.skewed and self.label_meeting(sensor, info.start_utc_s, info.end_utc_s)
        ]

    def logged_s(self, label: StoredLabel) -> float:
        """How much of the label's span lies in clips with a sound clock."""
        total_s, reached_utc_s = 0.0, label.start_utc_s
        for info in self._clips_of(label):
            end_utc_s = min(info.end_utc_s, label.end_utc_s)
            if not info.skewed and end_utc_s > reached_utc_s:
                total_s += end_utc_s - max(info.start_utc_s, reached_utc_s)
                reached_utc_s = end_utc_s
        return total_s

    def status(self, label: StoredLabel) -> str:
        clips = self._clips_of(label)
        if label.id in self._contradicted:
            return "contradicted"
        if not clips:
            return "not over yet" if label.end_utc_s > time.time() else "no logged frames"
        return "skewed clock" if all(info.skewed for info in clips) else "usable"

    def problems(self, labels: Sequence[StoredLabel] | None = None) -> list[str]:
        """A sentence for each problem of these labels, or of all."""
        labels = self.labels if labels is None else labels
        ids = {label.id for label in labels}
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
            for info in dict.fromkeys(
                info for label in labels for info in self._clips_of(label) if info.skewed
            )
        )
        unreadable = (
            f"{path} is damaged or from a newer release, and is left out." for path in self._unreadable
        )
        return [line for kind in (conflicts, empty, skewed, unreadable) for line in _first_few(kind)]

    def label_meeting(self, sensor: str, first_utc_s: float, last_utc_s: float) -> StoredLabel | None:
        return self._timelines[sensor].meeting(first_utc_s, last_utc_s) if sensor in self._timelines else None

    def _clips_of(self, label: StoredLabel) -> list[ClipInfo]:
        clips = self.clips.get(label.sensor, [])
        first, last = (
            bisect_left(clips, utc_s, key=lambda info: info.start_utc_s)
            for utc_s in (label.start_utc_s - MAX_CLIP_S, label.end_utc_s)
        )
        return [info for info in clips[first:last] if info.end_utc_s >= label.start_utc_s]


def _first_few(lines: Iterable[str]) -> list[str]:
    every = list(lines)
    more = len(every) - _MAX_LINES_OF_A_KIND
    return every[:_MAX_LINES_OF_A_KIND] + [f"{more:,} more like that: see `radaredge label --list`."] * (
        more > 0
    )
