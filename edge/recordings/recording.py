"""What every recording offers, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

import numpy as np
from jaxtyping import Float64, Int64, Num

from edge.radar import ChirpProfile, Frame

SampleReader = Callable[[range], Iterator[Num[np.ndarray, "antenna chirp sample"]]]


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
class Recording:
    """A sequence of frames that stay on disk until they are read.

    `read_samples` yields the stored frames at the given indices. `files` hold the samples.
    `notes` tell the user what was cut, lost or assumed.
    """

    path: Path
    profile: ChirpProfile
    timeline: Timeline
    read_samples: SampleReader
    files: Sequence[Path]
    notes: Sequence[str] = ()
    selection: range | None = None

    @property
    def timestamps_s(self) -> Float64[np.ndarray, " frame"]:
        """Seconds since the recording began."""
        return self._times_s.copy()

    def between(self, start_s: float | None, end_s: float | None) -> "Recording":
        """The frames from `start_s` up to, but not including, `end_s`."""
        times_s = self._times_s
        first, last = (
            None if t is None else int(np.searchsorted(times_s, t - 1e-9)) for t in (start_s, end_s)
        )
        return self[first:last]

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Frame]:
        return self._frames(self._indices)

    @overload
    def __getitem__(self, key: int) -> Frame: ...
    @overload
    def __getitem__(self, key: slice) -> "Recording": ...
    def __getitem__(self, key: int | slice) -> "Frame | Recording":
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

    def _frames(self, indices: range) -> Iterator[Frame]:
        line = self.timeline
        for index, samples in zip(indices, self.read_samples(indices), strict=True):
            utc_s = None if line.utc_s is None else float(line.utc_s[index])
            yield Frame(samples, int(line.numbers[index]), float(line.times_s[index]), utc_s)
