"""What every recording offers, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, overload

import numpy as np
from jaxtyping import Float64, Int64
from typing_extensions import TypeVar

from edge.radar import ChirpProfile, Frame, PointFrame, PointProfile

ProfileT = TypeVar("ProfileT", default=ChirpProfile)
FrameT = TypeVar("FrameT", default=Frame)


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


@dataclass(frozen=True, eq=False)
class Recording(Generic[ProfileT, FrameT]):
    """A sequence of frames of chirps or of points, as its profile's type shows.

    `read_samples` yields what is stored at the given indices: samples, or points and the board's tracks.
    `files` hold them.
    `notes` tell the user what was cut, lost or assumed.
    """

    path: Path
    profile: ProfileT
    timeline: Timeline
    read_samples: Callable[[range], Iterator[Any]]
    files: Sequence[Path]
    notes: Sequence[str] = ()
    selection: range | None = None

    @property
    def timestamps_s(self) -> Float64[np.ndarray, " frame"]:
        """Seconds since the recording began."""
        return self._times_s.copy()

    def between(self, start_s: float | None, end_s: float | None) -> Self:
        """The frames from `start_s` up to, but not including, `end_s`."""
        times_s = self._times_s
        first, last = (
            None if t is None else int(np.searchsorted(times_s, t - 1e-9)) for t in (start_s, end_s)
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
        return range(len(self.timeline.numbers)) if self.selection is None else self.selection

    @property
    def _times_s(self) -> Float64[np.ndarray, " frame"]:
        """A view, so that `between` does not copy an hour of times for each label."""
        indices = self._indices
        return self.timeline.times_s[indices.start :: indices.step][: len(indices)]

    def _frames(self, indices: range) -> Iterator[Any]:
        line = self.timeline
        for index, stored in zip(indices, self.read_samples(indices), strict=True):
            utc_s = None if line.utc_s is None else float(line.utc_s[index])
            when = int(line.numbers[index]), float(line.times_s[index]), utc_s
            if isinstance(self.profile, PointProfile):
                points, board_tracks_m = stored
                yield PointFrame(points, *when, board_tracks_m)
            else:
                yield Frame(stored, *when)


PointRecording = Recording[PointProfile, PointFrame]
AnyRecording = Recording[Any, Any]
