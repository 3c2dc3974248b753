"""One person's track: where they are, how they move, and the evidence that they exist."""

import math
from dataclasses import dataclass

from edge.counting.tracking.detections import Detection

# The gains of an alpha-beta filter, for a detection whose score is 1.
_PLACE_GAIN, _SPEED_GAIN = 0.85, 0.35
_ELEVATION_GAIN = 0.4
_COASTING_S = 0.8
_STILL_WITHIN_M = 0.45
_CLEAR_SCORE, _STRONG_SCORE, _SUPPORTING_SCORE = 0.88, 0.75, 0.3
_MOVED_M = 0.6


@dataclass(slots=True, eq=False)
class Track:
    """`azimuth` is a sine. `id` is 0 until the track is counted."""

    range_m: float
    azimuth: float
    birthplace: complex
    anchor: complex
    from_start_up: bool
    id: int = 0
    range_m_s: float = 0.0
    azimuth_per_s: float = 0.0
    elevation: float | None = None
    # How far the trunk's azimuth lies from the detections', which an outstretched arm draws aside.
    trunk_offset: float = 0.0
    evidence_s: float = 0.0
    # How long it has been detected strongly, been detected near `anchor`, and gone without a detection.
    strong_s: float = 0.0
    still_s: float = 0.0
    unseen_s: float = 0.0
    clear_s: float = 0.0  # without a break
    has_moved: bool = False
    last_speed_m_s: float = math.inf  # at its last strong detection

    @classmethod
    def born_at(cls, detection: Detection, from_start_up: bool) -> "Track":
        place = on_plane(detection.range_m, detection.azimuth)
        return cls(detection.range_m, detection.azimuth, place, place, from_start_up)

    @property
    def place(self) -> complex:
        """In the plane through the sensor and the person: metres to the right, plus j times metres ahead."""
        return on_plane(self.range_m, self.azimuth)

    @property
    def trunk(self) -> Detection:
        return Detection(self.range_m, max(-1.0, min(1.0, self.azimuth + self.trunk_offset)), 1.0)

    @property
    def speed_m_s(self) -> float:
        return math.hypot(self.range_m_s, self.azimuth_per_s * self.range_m)

    def predict(self, elapsed_s: float) -> None:
        """At constant speed, which dies away while the track is not detected."""
        if self.unseen_s:
            kept = math.exp(-elapsed_s / _COASTING_S)
            self.range_m_s *= kept
            self.azimuth_per_s *= kept
        ahead_s = min(elapsed_s, _COASTING_S)
        self.range_m = max(0.0, self.range_m + self.range_m_s * ahead_s)
        self.azimuth = max(-1.0, min(1.0, self.azimuth + self.azimuth_per_s * ahead_s))

    def correct(self, detection: Detection | None, elapsed_s: float) -> None:
        if detection is not None:
            trust = min(1.0, 1.5 * detection.score)
            range_error_m, azimuth_error = detection.range_m - self.range_m, detection.azimuth - self.azimuth
            self.range_m += _PLACE_GAIN * trust * range_error_m
            self.azimuth += _PLACE_GAIN * trust * azimuth_error
            self.range_m_s += _SPEED_GAIN * trust**2 * range_error_m / elapsed_s
            self.azimuth_per_s += _SPEED_GAIN * trust**2 * azimuth_error / elapsed_s
        self.clear_s = (self.clear_s + elapsed_s) * (detection is not None and detection.score > _CLEAR_SCORE)
        if detection is None or detection.score < _SUPPORTING_SCORE:
            self.unseen_s += elapsed_s
            return
        self.unseen_s = 0.0
        if detection.score > _STRONG_SCORE:
            self.strong_s += elapsed_s
            self.last_speed_m_s = self.speed_m_s
        self.still_s += elapsed_s * (detection.score - _SUPPORTING_SCORE) / (1 - _SUPPORTING_SCORE)
        if abs((place := self.place) - self.anchor) > _STILL_WITHIN_M:
            self.anchor, self.still_s, self.trunk_offset = place, 0.0, 0.0
            self.has_moved |= abs(place - self.birthplace) > _MOVED_M

    def note_elevation(self, elevation: float | None) -> None:
        if elevation is not None:
            before = elevation if self.elevation is None else self.elevation
            self.elevation = before + _ELEVATION_GAIN * (elevation - before)

    def continue_from(self, lost: "Track") -> None:
        """Become the person whom `lost` followed."""
        self.id, self.evidence_s, self.strong_s = (
            lost.id,
            max(lost.evidence_s, self.evidence_s),
            lost.strong_s,
        )
        self.birthplace, self.from_start_up, self.has_moved = (
            lost.birthplace,
            lost.from_start_up,
            lost.has_moved,
        )


def on_plane(range_m: float, azimuth: float) -> complex:
    return range_m * complex(azimuth, math.sqrt(max(0.0, 1 - azimuth**2)))
