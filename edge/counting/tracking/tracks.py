"""A sensor's tracks, a row each: where they are, how they move, and how they have been detected."""

from dataclasses import dataclass, fields

import numpy as np
from jaxtyping import Complex128, Float64, Int64

# The gains of an alpha-beta filter, for a detection whose score is 1.
_PLACE_GAIN, _SPEED_GAIN = 0.85, 0.35
_COASTING_S = 0.8
_STILL_WITHIN_M = 0.45
SUPPORTING_SCORE = 0.3
SCORE_MEMORIES_S = np.array([0.25, 0.7, 2.0, 6.0, 18.0])
SEEN_MEMORIES_S = np.array([0.8, 4.0])

Column = Float64[np.ndarray, " track"]
OnPlane = Complex128[np.ndarray, " track"]


@dataclass(slots=True)
class Tracks:
    """Most tracks are not people: `chance` says which are. `id` is 0 unless the track is counted."""

    id: Int64[np.ndarray, " track"]
    chance: Column
    # Range in metres and the sine of the azimuth, and their rates.
    place: Float64[np.ndarray, "track 2"]
    velocity: Float64[np.ndarray, "track 2"]
    birthplace: OnPlane
    # It has been near `anchor` for `still_s` of detections.
    anchor: OnPlane
    still_s: Column
    farthest_from_birthplace_m: Column
    age_s: Column
    unseen_s: Column
    strong_s: Column
    # The mean score over each of SCORE_MEMORIES_S, and the highest that the middle one has been.
    scores: Float64[np.ndarray, "track memory"]
    best_score: Column
    # Means over each of SEEN_MEMORIES_S of detections, which therefore stay as they are while it is unseen.
    seen_speed_m_s: Float64[np.ndarray, "track memory"]
    seen_range_m_s: Float64[np.ndarray, "track memory"]
    seen_score: Float64[np.ndarray, "track memory"]
    # How many other people were expected when it was last seen, and when it was born.
    others_when_seen: Column
    others_at_birth: Column

    @classmethod
    def born_at(cls, place: Float64[np.ndarray, "track 2"], others: float) -> "Tracks":
        def zeros(*columns: int) -> np.ndarray:
            return np.zeros((len(place), *columns))

        return cls(
            id=np.zeros(len(place), int),
            chance=zeros(),
            place=place,
            velocity=zeros(2),
            birthplace=on_plane(place),
            anchor=on_plane(place),
            still_s=zeros(),
            farthest_from_birthplace_m=zeros(),
            age_s=zeros(),
            unseen_s=zeros(),
            strong_s=zeros(),
            scores=zeros(len(SCORE_MEMORIES_S)),
            best_score=zeros(),
            seen_speed_m_s=zeros(len(SEEN_MEMORIES_S)),
            seen_range_m_s=zeros(len(SEEN_MEMORIES_S)),
            seen_score=zeros(len(SEEN_MEMORIES_S)),
            others_when_seen=zeros() + others,
            others_at_birth=zeros() + others,
        )

    def __len__(self) -> int:
        return len(self.id)

    def __add__(self, more: "Tracks") -> "Tracks":
        return Tracks(*(np.concatenate([getattr(self, name), getattr(more, name)]) for name in _NAMES))

    def __getitem__(self, rows: np.ndarray) -> "Tracks":
        return Tracks(*(getattr(self, name)[rows] for name in _NAMES))

    @property
    def speed_m_s(self) -> Column:
        return np.hypot(self.velocity[:, 0], self.velocity[:, 1] * self.place[:, 0])

    @property
    def others(self) -> Column:
        """How many people are expected besides each track."""
        return self.chance.sum() - self.chance

    @property
    def mean_scores(self) -> Float64[np.ndarray, "track 3"]:
        """The longer means of `scores`, corrected for having begun at 0."""
        return self.scores[:, 2:] / -np.expm1(-self.age_s[:, None] / SCORE_MEMORIES_S[2:])

    def predict(self, elapsed_s: float) -> None:
        """At constant speed, which dies away while a track is not detected."""
        self.velocity[self.unseen_s > 0] *= np.exp(-elapsed_s / _COASTING_S)
        self.place += self.velocity * min(elapsed_s, _COASTING_S)
        np.minimum(np.maximum(self.place, (0, -1)), (np.inf, 1), out=self.place)

    def correct(self, detected: Float64[np.ndarray, "track 3"], elapsed_s: float) -> None:
        """Each row is the track's detection, whose score is 0 if it has none."""
        score = detected[:, 2]
        trust = np.minimum(1.5 * detected[:, 2:], 1)
        error = (detected[:, :2] - self.place) * trust
        self.place += _PLACE_GAIN * error
        self.velocity += _SPEED_GAIN / elapsed_s * trust * error

        support = np.maximum(score - SUPPORTING_SCORE, 0) / (1 - SUPPORTING_SCORE)
        self.age_s += elapsed_s
        self.unseen_s = (self.unseen_s + elapsed_s) * (support == 0)
        self.strong_s += elapsed_s * support**2
        self.scores += (score[:, None] - self.scores) * -np.expm1(-elapsed_s / SCORE_MEMORIES_S)
        np.maximum(self.best_score, self.scores[:, 2], out=self.best_score)
        weight = support[:, None] * -np.expm1(-elapsed_s / SEEN_MEMORIES_S)
        self.seen_speed_m_s += weight * (self.speed_m_s[:, None] - self.seen_speed_m_s)
        self.seen_range_m_s += weight * (self.velocity[:, :1] - self.seen_range_m_s)
        self.seen_score += weight * (score[:, None] - self.seen_score)
        self.others_when_seen += weight[:, 0] * (self.others - self.others_when_seen)

        place = on_plane(self.place)
        moved = (abs(place - self.anchor) > _STILL_WITHIN_M) & (support > 0)
        self.anchor[moved] = place[moved]
        self.still_s = (self.still_s + elapsed_s * support) * ~moved
        np.maximum(
            self.farthest_from_birthplace_m,
            abs(self.anchor - self.birthplace),
            out=self.farthest_from_birthplace_m,
        )

    def continue_from(self, newcomer: int, lost: int) -> None:
        """Give one row the past of another, whose person it has found again."""
        for name in ("id", "birthplace", "farthest_from_birthplace_m", "age_s", "others_at_birth"):
            getattr(self, name)[newcomer] = getattr(self, name)[lost]
        for name in ("chance", "strong_s", "scores", "best_score", "seen_score"):
            column = getattr(self, name)
            column[newcomer] = np.maximum(column[newcomer], column[lost])


_NAMES = tuple(field.name for field in fields(Tracks))


def on_plane(place: Float64[np.ndarray, "track 2"]) -> OnPlane:
    """In the plane through the sensor and the person: metres ahead, plus j times metres to the right."""
    return place[:, 0] * np.exp(1j * np.arcsin(place[:, 1]))
