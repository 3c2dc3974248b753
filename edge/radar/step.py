"""Picks the steps that counting reads from a sensor's frames. Nothing else makes that choice."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from edge.radar.frame import Frame
from edge.radar.front_end import FrontEnd, RdiFrame
from edge.radar.points import Z_M, PointFrame, PointProfile, PointStep
from edge.radar.profile import ChirpProfile

STEP_S = 0.25  # unless the model's card says otherwise

Profile = ChirpProfile | PointProfile
Step = RdiFrame | PointStep


class Source(Protocol):
    """A board, a recording or the simulator. It yields the kind of frame that its profile describes."""

    @property
    def profile(self) -> Profile: ...

    def __iter__(self) -> Iterator[Frame | PointFrame]: ...


def step_of(profile: Profile, frame_number: int, step_s: float = STEP_S) -> int:
    """The index of the interval of `step_s` that a frame lies in."""
    return int(frame_number * profile.frame_period_s / step_s + 1e-6)


def range_bins_of(profile: Profile, max_range_m: float | None) -> int | None:
    """How many range bins a step has, or None for points."""
    return profile.range_bins_within(max_range_m) if isinstance(profile, ChirpProfile) else None


class StepClock:
    """Says which frames are steps: the first valid one of each interval. `step_s` may change at any time."""

    def __init__(self, profile: Profile, step_s: float = STEP_S) -> None:
        self.step_s = step_s
        self._profile = profile
        self._last_number: int | None = None

    def advance(self, number: int) -> int | None:
        """Take a valid frame, and return how many intervals have begun since the last: 0 if it is no step.

        None means that the sensor has started, or started again, with this frame.
        """
        last, self._last_number = self._last_number, number
        if last is None or number < last:
            return None
        return step_of(self._profile, number, self.step_s) - step_of(self._profile, last, self.step_s)

    def is_step(self, number: int) -> bool:
        return self.advance(number) != 0


class Stepper:
    """Turns one sensor's frames, in order, into steps.

    An interval that begins with a faulty frame also gives a step with that fault, so that it gets reported.
    """

    def __init__(self, profile: Profile, step_s: float = STEP_S, max_range_m: float | None = None) -> None:
        self.step_s = step_s
        self.fault: str | None = None  # of the latest frame, whether it was a step or not
        self._all_frames, self._valid_frames = StepClock(profile), StepClock(profile)
        self._front_end: Any = (
            FrontEnd(profile, max_range_m)
            if isinstance(profile, ChirpProfile)
            else _PointFrontEnd(profile, max_range_m)
        )

    def feed(self, frame: Frame | PointFrame) -> Step | None:
        front_end = self._front_end
        self.fault = front_end.inspect(frame)
        self._all_frames.step_s = self._valid_frames.step_s = self.step_s
        begins_interval = self._all_frames.is_step(frame.number)
        if self.fault:
            return front_end.faulty(frame, self.fault) if begins_interval else None
        if self._valid_frames.is_step(frame.number):
            return front_end.finish(frame)
        front_end.remember(frame)
        return None


class _PointFrontEnd:
    """Gathers points from one step to the next. It has the methods of `FrontEnd` that `Stepper` calls."""

    _MAX_AGE_S = 1.0  # points from before a longer silence no longer show where people are

    def __init__(self, profile: PointProfile, max_range_m: float | None) -> None:
        self._max_age_frames = self._MAX_AGE_S / profile.frame_period_s
        self._max_range_m = max_range_m
        self._gathered: dict[int, PointFrame] = {}

    def inspect(self, frame: PointFrame) -> str | None:
        return None if np.isfinite(frame.points).all() else "not_finite"

    def faulty(self, frame: PointFrame, fault: str) -> PointStep:
        return PointStep(frame.points[:0], 1, frame.number, frame.time_s, frame.utc_s, fault)

    def remember(self, frame: PointFrame) -> None:
        self._gathered[frame.number] = frame

    def finish(self, frame: PointFrame) -> PointStep:
        recent = [f for f in self._gathered.values() if 0 < frame.number - f.number <= self._max_age_frames]
        self._gathered.clear()
        points = np.concatenate([each.points for each in (*recent, frame)], dtype=np.float32)
        if self._max_range_m is not None:
            points = points[np.linalg.norm(points[:, : Z_M + 1], axis=1) <= self._max_range_m]
        return PointStep(points, len(recent) + 1, frame.number, frame.time_s, frame.utc_s)
