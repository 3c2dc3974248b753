"""What every recording offers, whatever its format."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, overload

import numpy as np
from jaxtyping import Float64, Int64, Num
from typing_extensions import TypeVar

from edge.radar import ChirpProfile, Frame, PointFrame, PointProfile

ProfileT = TypeVar("ProfileT", default=ChirpProfile)
FrameT = TypeVar("FrameT", default=Frame)

PerFrame = Num[np.ndarray, " frame"]
Times = tuple[PerFrame, PerFrame, PerFrame | None]  # numbers, seconds from the start, and UTC

_BATCH_FRAMES = 1024


@dataclass(frozen=True, eq=False)
class Timeline:
    """When each stored frame was taken. `numbers` skip where frames were lost."""

    numbers: Int64[np.ndarray, " frame"]
    times_s: Float64[np.ndarray, " frame"]
    utc_s: Float64[np.ndarray, " frame"] | None = None

    @classmethod
    def regular(cls, frames: int, frame_period_s: float) -> "Timeline":
        numbers = np.arange(frames)
        return cls(numbers, numbers * frame_period_s)

    def __len__(self) -> int:
        return len(self.numbers)

    def at(self, indices: PerFrame) -> Times:
        return (
            self.numbers[indices],
            self.times_s[indices],
            None if self.utc_s is None else self.utc_s[indices],
        )


@dataclass(frozen=True, eq=False)
class SparseTimeline:
    """For frames with no clock. It has the `numbers` of the frames at `indices`, the first and last included.

    None was lost after one of those until the next, so a day takes no more memory than its gaps do.
    """

    indices: Int64[np.ndarray, " frame"]
    numbers: Int64[np.ndarray, " frame"]
    frame_period_s: float

    def __len__(self) -> int:
        return int(self.indices[-1]) + 1

    def at(self, indices: PerFrame) -> Times:
        before = self.indices.searchsorted(indices, side="right") - 1
        numbers = self.numbers[before] + indices - self.indices[before]
        return numbers, numbers * self.frame_period_s, None


@dataclass(frozen=True, eq=False)
class Recording(Generic[ProfileT, FrameT]):
    """A sequence of frames of chirps or of points, as its profile's type shows.

    `read_samples` yields what is stored at the given indices: samples, or points and the board's tracks.
    `files` hold them.
    `notes` tell the user what was cut, lost or assumed.
    """

    path: Path
    profile: ProfileT
    timeline: Timeline | SparseTimeline
    read_samples: Callable[[range], Iterator[Any]]
    files: Sequence[Path]
    notes: Sequence[str] = ()
    selection: range | None = None

    @property
    def timestamps_s(self) -> Float64[np.ndarray, " frame"]:
        """Seconds since the recording began."""
        return self._times(self._indices)[1]

    def between(self, start_s: float | None, end_s: float | None) -> Self:
        """The frames from `start_s` up to, but not including, `end_s`."""

        def time_s(index: int) -> float:
            return float(self.timeline.at(np.array(index))[1])

        first, last = (
            None if t is None else bisect_left(self._indices, t - 1e-9, key=time_s) for t in (start_s, end_s)
        )
        return self[first:last]

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[FrameT]:
        return self._frames(self._indices)

    @overload
    def __getitem__(self, key: int) -> FrameT: ...
    @overload
    def __getitem__(self, key: slice) -> Self: ...
    def __getitem__(self, key: int | slice) -> FrameT | Self:
        if isinstance(key, slice):
            return replace(self, selection=self._indices[key])
        index = self._indices[key]
        (frame,) = self._frames(range(index, index + 1))
        return frame

    @property
    def _indices(self) -> range:
        return range(len(self.timeline)) if self.selection is None else self.selection

    def _times(self, indices: range) -> Times:
        return self.timeline.at(np.arange(indices.start, indices.stop, indices.step))

    def _each_time(self, indices: range) -> Iterator[tuple[int, float, float | None]]:
        for first in range(0, len(indices), _BATCH_FRAMES):
            numbers, times_s, utc_s = self._times(indices[first : first + _BATCH_FRAMES])
            stamps = [None] * len(numbers) if utc_s is None else utc_s.tolist()
            yield from zip(numbers.tolist(), times_s.tolist(), stamps, strict=True)

    def _frames(self, indices: range) -> Iterator[Any]:
        for when, stored in zip(self._each_time(indices), self.read_samples(indices), strict=True):
            if isinstance(self.profile, PointProfile):
                points, board_tracks_m = stored
                yield PointFrame(points, *when, board_tracks_m)
            else:
                yield Frame(stored, *when)


PointRecording = Recording[PointProfile, PointFrame]
AnyRecording = Recording[Any, Any]
