"""The part of a recording that is plotted or exported."""

import math
from dataclasses import dataclass

import numpy as np

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.radar.points import Z_M, Points
from edge.recordings.recording import AnyRecording


@dataclass(frozen=True)
class Selection:
    """Times are on the recording's own clock. `mti` (moving target indication) removes static echoes."""

    from_s: float | None = None
    to_s: float | None = None
    min_range_m: float = 0.0
    max_range_m: float | None = None
    mti: bool = True

    def __post_init__(self) -> None:
        if any(math.isnan(time_s or 0) for time_s in (self.from_s, self.to_s)):
            raise RadarEdgeError("--from-s and --to-s must be numbers of seconds.")
        if not 0 <= self.min_range_m < self.far_m:
            raise RadarEdgeError(
                f"{self.min_range_m:g} to {self.far_m:g} m is not a range. "
                "Give a --min-range-m from 0, and a --max-range-m beyond it."
            )

    @property
    def far_m(self) -> float:
        return math.inf if self.max_range_m is None else self.max_range_m

    def span(self, recording: AnyRecording) -> AnyRecording:
        if not len(recording):
            raise RadarEdgeError(f"This slice of {recording.path} has no frames.")
        if not len(span := recording.between(self.from_s, self.to_s)):
            first_s, last_s = recording.timestamps_s[[0, -1]]
            raise RadarEdgeError(
                f"No frame lies between --from-s and --to-s. "
                f"Those of {recording.path} run from {first_s:g} to {last_s:g} s."
            )
        return span

    def lead_in(self, recording: AnyRecording, seconds: float) -> AnyRecording:
        """The frames just before the span, for whatever must settle before it begins."""
        if self.from_s is None:
            return recording[:0]
        return recording.between(self.from_s - seconds, self.from_s)

    def range_bins(self, profile: ChirpProfile) -> slice:
        end = profile.range_bins_within(self.max_range_m)
        first = math.ceil(self.min_range_m / profile.range_resolution_m)
        if first >= end:
            raise RadarEdgeError(
                f"No range bin lies from {self.min_range_m:g} to {self.far_m:g} m. This recording has one "
                f"every {profile.range_resolution_m:.3g} m, up to {profile.max_range_m:.3g} m."
            )
        return slice(first, end)

    def within_range(self, points: Points) -> Points:
        range_m = np.linalg.norm(points[:, : Z_M + 1], axis=1)
        return points[(self.min_range_m <= range_m) & (range_m <= self.far_m)]
