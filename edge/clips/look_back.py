"""One stream's recent steps, and the choice of which to keep."""

import math
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from edge.clips.clip import (
    MAX_CLIP_FRAMES,
    MAX_CLIP_S,
    MAX_UNPACKED_BYTES,
    Clip,
    ClipInfo,
    LoggedFrame,
    Reason,
)
from edge.clips.labels import SensorLabel
from edge.clips.settings import FrameLogSettings
from edge.counting import HISTORY_S
from edge.radar import Bounds, Mount, PointStep, Profile, Step
from edge.radar.points import Z_M

LOOK_BACK_S = 30.0
MAX_PACKED_BYTES = 10_000_000

_AROUND_EVENT_S = 5.0
# After an event's clip, so that one busy minute does not use up the allowance.
_QUIET_S = 36.0
_BURST_CLIPS = 20
_DUPLICATE_DB = 3.0
_DUPLICATE_S = 900.0
_CLOCK_STEP_S = 2.0
_ENTRY_OVERHEAD_BYTES = 600


class Surroundings(NamedTuple):
    """What counting was told of a sensor besides its profile."""

    excluded_ranges_m: tuple[tuple[float, float], ...] = ()
    mount: Mount | None = None
    bounds: Bounds | None = None
    area_wkt: str | None = None


@dataclass(slots=True)
class CountedStep:
    """A step as the counting thread hands it over."""

    profile: Profile
    step: Step
    packed: bytes
    utc_s: float
    count: int | None
    confidence: float
    model: str
    skew_s: float
    surroundings: Surroundings

    @property
    def unpacked_bytes(self) -> int:
        return (self.step.points if isinstance(self.step, PointStep) else self.step.values).nbytes

    @property
    def range_bins(self) -> int:
        return 0 if isinstance(self.step, PointStep) else self.step.values.shape[-1]


@dataclass(slots=True)
class _Entry:
    frame: LoggedFrame
    model: str
    skew_s: float
    level_db: Float[np.ndarray, "map range"]
    saved: bool = False


class LookBack:
    def __init__(self, sensor: str, settings: FrameLogSettings) -> None:
        self.duplicates = 0
        self._sensor = sensor
        self._settings = settings
        self._entries: deque[_Entry] = deque()
        self._bytes = 0
        self._period_s = 0.0
        self._latest: CountedStep | None = None
        self._known_count: int | None = None
        self._event: tuple[Reason, _Entry] | None = None
        self._allowance = float(_BURST_CLIPS) if settings.clips_per_hour else 0.0
        self._quiet_until_utc_s = 0.0
        self._kept: deque[tuple[float, frozenset[int | None], np.ndarray]] = deque(maxlen=32)
        self._random = random.Random(sensor)

    @property
    def newest_utc_s(self) -> float:
        return self._latest.utc_s if self._latest else math.inf

    def continues(self, new: CountedStep) -> bool:
        """False after a restart, a long silence, a step of the clock or a change of settings."""
        if (old := self._latest) is None:
            return True
        elapsed_s = new.step.time_s - old.step.time_s
        return (
            0 < elapsed_s < LOOK_BACK_S
            and new.step.number > old.step.number
            and 0 < new.utc_s - old.utc_s < elapsed_s + _CLOCK_STEP_S
            and (new.profile, new.surroundings) == (old.profile, old.surroundings)
            and new.range_bins == old.range_bins
        )

    def restart(self) -> None:
        self._entries.clear()
        self._bytes, self._period_s, self._quiet_until_utc_s = 0, 0.0, 0.0
        self._latest = self._event = self._known_count = None
        self._kept.clear()

    def add(self, seen: CountedStep) -> None:
        elapsed_s = seen.utc_s - self._latest.utc_s if self._latest else 0.0
        if elapsed_s and elapsed_s < self._period_s:
            return
        self._latest, step = seen, seen.step
        details = (
            (int(step.frames), 1.0, 1.0)
            if isinstance(step, PointStep)
            else (int(step.micro_frames), float(step.macro_scale), float(step.micro_scale))
        )
        frame = LoggedFrame(
            int(step.number),
            float(step.time_s),
            float(seen.utc_s),
            *details,
            None if seen.count is None else int(seen.count),
            min(1.0, max(0.0, float(seen.confidence))),
            seen.packed,
        )
        self._entries.append(entry := _Entry(frame, seen.model, float(seen.skew_s), _level_db(step)))
        self._bytes += _size(entry)
        self._trim(seen.unpacked_bytes)
        self._notice(entry, elapsed_s)

    def due(self, labels: Sequence[SensorLabel], ended: bool = False) -> list[Clip]:
        """The clips that are ready. `ended` means that no more frames are to be waited for."""
        clips = [self._labelled_clip(labels, ended), self._event_clip(ended)] if self._entries else []
        return [clip for clip in clips if clip]

    def recent(self) -> Clip | None:
        if not self._entries:
            return None
        newest = self._entries[-1]
        return self._cut("correction", self._between(newest.frame.utc_s - LOOK_BACK_S, math.inf), newest)

    def _trim(self, raw_bytes: int) -> None:
        # The margin keeps a label's oldest frame whole until its clip is cut.
        oldest_utc_s = self._entries[-1].frame.utc_s - min(LOOK_BACK_S + HISTORY_S + 1, MAX_CLIP_S)
        while self._entries[0].frame.utc_s < oldest_utc_s:
            self._bytes -= _size(self._entries.popleft())
        most_frames = min(MAX_CLIP_FRAMES, MAX_UNPACKED_BYTES // max(1, raw_bytes))
        too_large = self._bytes > MAX_PACKED_BYTES or len(self._entries) > most_frames
        if too_large and len(self._entries) > 1:  # large frames: keep the whole span, at half the rate
            span_s = self._entries[-1].frame.utc_s - self._entries[0].frame.utc_s
            self._period_s = 1.8 * span_s / (len(self._entries) - 1)
            self._entries = deque(list(self._entries)[::-2][::-1])
            self._bytes = sum(map(_size, self._entries))

    def _notice(self, entry: _Entry, elapsed_s: float) -> None:
        frame, settings = entry.frame, self._settings
        self._allowance = min(_BURST_CLIPS, self._allowance + elapsed_s * settings.clips_per_hour / 3600)
        if frame.count is None:
            return
        changed = self._known_count not in (None, frame.count)
        self._known_count = frame.count
        if self._event or frame.utc_s < self._quiet_until_utc_s:
            return
        if self._allowance >= 1 and (changed or frame.confidence < settings.uncertain_below):
            self._event = "change" if changed else "uncertain", entry
        elif self._random.random() < elapsed_s * settings.samples_per_hour / 3600:
            self._event = "sample", entry

    def _event_clip(self, ended: bool) -> Clip | None:
        if self._event is None:
            return None
        (reason, cause), now_utc_s = self._event, self._entries[-1].frame.utc_s
        if not ended and now_utc_s < cause.frame.utc_s + _AROUND_EVENT_S:
            return None
        self._event, self._quiet_until_utc_s = None, now_utc_s + _QUIET_S
        body = self._between(cause.frame.utc_s - _AROUND_EVENT_S, math.inf)
        counts = frozenset(entry.frame.count for entry in body)
        level_db = np.mean([entry.level_db for entry in body], axis=0)
        if cause.saved or any(
            now_utc_s - utc_s < _DUPLICATE_S
            and counts == seen
            and np.abs(level_db - db).max() < _DUPLICATE_DB
            for utc_s, seen, db in self._kept
        ):
            self.duplicates += 1
            return None
        self._kept.append((now_utc_s, counts, level_db))
        self._allowance -= reason != "sample"
        return self._cut(reason, body, cause)

    def _labelled_clip(self, labels: Sequence[SensorLabel], ended: bool) -> Clip | None:
        """Frames that a label covers while they are still in memory are all kept."""
        if not labels:
            return None
        newest = self._entries[-1]
        body = [
            entry
            for entry in self._between(newest.frame.utc_s - LOOK_BACK_S - 1, math.inf)
            if not entry.saved and any(s.start_utc_s <= entry.frame.utc_s < s.end_utc_s for s in labels)
        ]
        if not body:
            return None
        growing = (
            body[-1] is newest and newest.frame.utc_s - body[0].frame.utc_s < LOOK_BACK_S - self._period_s
        )
        if growing and not ended:
            return None
        return self._cut("label", self._between(body[0].frame.utc_s, body[-1].frame.utc_s), body[-1])

    def _between(self, first_utc_s: float, last_utc_s: float) -> list[_Entry]:
        return [entry for entry in self._entries if first_utc_s <= entry.frame.utc_s <= last_utc_s]

    def _cut(self, reason: Reason, body: Sequence[_Entry], cause: _Entry) -> Clip:
        assert self._latest is not None
        start_utc_s, end_utc_s = body[0].frame.utc_s, body[-1].frame.utc_s
        entries = self._between(start_utc_s - HISTORY_S, end_utc_s)
        for entry in body:
            entry.saved = True
        info = ClipInfo[Any](
            sensor=self._sensor,
            reason=reason,
            history_utc_s=entries[0].frame.utc_s,
            start_utc_s=start_utc_s,
            end_utc_s=end_utc_s,
            count=cause.frame.count,
            confidence=cause.frame.confidence,
            model=cause.model,
            skew_s=max((entry.skew_s for entry in entries), key=abs),
            profile=self._latest.profile,
            range_bins=self._latest.range_bins,
            **self._latest.surroundings._asdict(),
        )
        return Clip(info, [entry.frame for entry in entries])


def _level_db(step: Step) -> Float[np.ndarray, "map range"]:
    """How much happens at each range, to tell one scene from another."""
    if isinstance(step, PointStep):
        ranges_m = np.linalg.norm(step.points[:, : Z_M + 1], axis=1)
        return 10 * np.log10(1 + np.histogram(ranges_m, 20, (0, 10))[0][None])
    antennas, *_, ranges = step.values.shape
    magnitudes = np.abs(step.values, dtype=np.float32).reshape(antennas, 2, -1, ranges).mean(axis=(0, 2))
    return 20 * np.log10(magnitudes * np.array([[step.macro_scale], [step.micro_scale]], np.float32) + 1e-20)


def _size(entry: _Entry) -> int:
    return len(entry.frame.data) + entry.level_db.nbytes + _ENTRY_OVERHEAD_BYTES
