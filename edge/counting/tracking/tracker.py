"""Follows every detection with a track, and counts the tracks that are likely to be people."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64

from edge.counting.tracking.count_filter import CountFilter, chances_of_counts
from edge.counting.tracking.detections import Detection, separation_m
from edge.counting.tracking.existence import LAYERS, LONGEST_UNSEEN_S, Features, features_of, log_odds
from edge.counting.tracking.holding import START_UP_S, next_chances, silent_sitters
from edge.counting.tracking.settings import TrackerSettings
from edge.counting.tracking.tracks import Column, Tracks, on_plane

# A step after a gap shows no more than any other, so it counts for this long at most.
_LONGEST_STEP_S = 0.5
_GATE_M = 1.15
_BIRTH_SCORE = 0.15
_MOST_TRACKS = 64
_MAP_MEMORIES_S = np.array([0.5, 3.0, 12.0])
# A track ends when it is unlikely and has not been seen for a share of the time that it was seen strongly.
_UNLIKELY_CHANCE, _GRACE_S, _GRACE_SHARE = 0.06, 0.5, 0.5
_DOUBTFUL_CHANCE, _FAINT_SCORE = 0.2, 0.1
_FOUND_AGAIN_M, _FOUND_AGAIN_S = 1.6, 0.4
_WALKING_M_S = 0.4
# A counted track keeps its place unless another is this much more likely.
_COUNTED_ADVANTAGE = 0.25
_DOORS = 8


class Track(NamedTuple):
    """A counted person. `azimuth` is a sine, and `chance` is that of their existing."""

    id: int
    range_m: float
    azimuth: float
    speed_m_s: float
    chance: float


class Tracker:
    """Its state suits any detector, so it survives a change of model."""

    def __init__(self) -> None:
        self.tracks = Tracks.born_at(np.zeros((0, 2)), 0.0)
        self.features: Features = np.zeros((0, LAYERS[0]))
        self.age_s = 0.0
        self._filter = CountFilter()
        self._last_id = 0
        self._doors: deque[complex] = deque(maxlen=_DOORS)
        self._map_sums = np.zeros(len(_MAP_MEMORIES_S))
        self._ambiguity = 0.0

    @property
    def counted(self) -> list[Track]:
        """In the order of their ids."""
        tracks = self.tracks
        columns = tracks.id, *tracks.place.T, tracks.speed_m_s, tracks.chance
        return sorted(Track(*row) for row in zip(*(each.tolist() for each in columns), strict=True) if row[0])

    @property
    def confidence_features(self) -> tuple[float, float, float, float]:
        """A constant, the log odds of the count, the detections' ambiguity, and the count."""
        chance = min(max(chances_of_counts(self.tracks.chance.tolist())[self._filter.count], 0.02), 0.995)
        return (
            1.0,
            math.log(chance / (1 - chance)),
            math.sqrt(self._ambiguity),
            math.log1p(self._filter.count),
        )

    def confidence(self, settings: TrackerSettings) -> float:
        return 0.5 + math.tanh(float(np.dot(settings.confidence_weights, self.confidence_features)) / 2) / 2

    def update(self, detections: Sequence[Detection], settings: TrackerSettings, elapsed_s: float) -> None:
        since_last_s, elapsed_s = elapsed_s, min(elapsed_s, _LONGEST_STEP_S)
        found = np.array(detections).reshape(-1, 3)
        self.age_s += elapsed_s
        weights = np.minimum(1, elapsed_s / np.minimum(_MAP_MEMORIES_S, (self.age_s + elapsed_s) / 2))
        self._map_sums += weights * (found[:, 2].sum() - self._map_sums)
        self._ambiguity += weights[1] * (found[:, 2] @ (1 - found[:, 2]) - self._ambiguity)
        if len(self.tracks) or detections:
            self._end_tracks()
            self.tracks.predict(since_last_s)
            detected = self._associate(found)
            self.tracks.correct(detected, elapsed_s)
            self._find_again()
            self._weigh(settings, elapsed_s)
        # A silent sitter's chance cannot rise, so it must not be weighed against a newcomer's.
        claims = np.where(silent_sitters(self.tracks) & (self.tracks.id > 0), 1, self.tracks.chance)
        self._filter.update(claims.tolist(), settings, elapsed_s, self.age_s)
        self._choose_counted(claims)

    def _end_tracks(self) -> None:
        tracks = self.tracks
        grace_s = _GRACE_S + np.minimum(_GRACE_SHARE * tracks.strong_s, 5)
        ended = (tracks.chance < _UNLIKELY_CHANCE) & (tracks.unseen_s > grace_s)
        ended |= (tracks.chance < _DOUBTFUL_CHANCE) & (tracks.unseen_s > LONGEST_UNSEEN_S)
        if (ended := ended & (tracks.id == 0) & (tracks.scores[:, 1] < _FAINT_SCORE)).any():
            self.tracks = tracks[~ended]

    def _associate(self, found: Float64[np.ndarray, "detection 3"]) -> Float64[np.ndarray, "track 3"]:
        """Each track's detection. Strong ones go to likely tracks first, and those left over start tracks."""
        from scipy.optimize import linear_sum_assignment  # slow to load

        tracks = self.tracks
        nearness = np.maximum(1 - (separation_m(tracks.place, found) / _GATE_M) ** 2, 0)
        claim = 0.3 + 0.4 * tracks.chance + 0.3 * tracks.scores[:, 1]
        worth = nearness * claim[:, None] * (0.1 + found[:, 2])
        rows, columns = linear_sum_assignment(worth, maximize=True)
        paired = worth[rows, columns] > 0
        detected, left_over = np.zeros((len(tracks), 3)), found[:, 2] > _BIRTH_SCORE
        detected[rows[paired]], left_over[columns[paired]] = found[columns[paired]], False
        if len(new := found[left_over][: _MOST_TRACKS - len(tracks)]):
            self.tracks += Tracks.born_at(new[:, :2].clip((0, -1), (np.inf, 1)), tracks.chance.sum())
            return np.concatenate([detected, new])
        return detected

    def _find_again(self) -> None:
        """A new track that appears near someone who has just been lost is that person."""
        tracks = self.tracks
        new = np.flatnonzero((tracks.strong_s > _FOUND_AGAIN_S) & (tracks.age_s < 3) & (tracks.id == 0))
        lost = np.flatnonzero((tracks.unseen_s > 0) & (tracks.chance > 0.3) & (tracks.strong_s > 1))
        if not new.size or not lost.size:
            return
        distance_m = abs(tracks.birthplace[new, None] - on_plane(tracks.place[lost]))
        distance_m[(tracks.unseen_s[lost] < tracks.age_s[new, None] - 1) | (new[:, None] == lost)] = np.inf
        if distance_m.min() < _FOUND_AGAIN_M:
            row, column = divmod(int(distance_m.argmin()), len(lost))
            tracks.continue_from(new[row], lost[column])
            self.tracks = tracks[np.arange(len(tracks)) != lost[column]]

    def _weigh(self, settings: TrackerSettings, elapsed_s: float) -> None:
        tracks = self.tracks
        if not len(tracks):
            self.features = self.features[:0]
            return
        self.features = features_of(tracks, self.age_s, self._map_sums, self._doors)
        if settings.existence is None:
            tracks.chance = tracks.mean_scores[:, 0]
            return
        odds = log_odds(self.features, settings.existence)
        tracks.chance = next_chances(tracks, odds, settings, self.age_s, elapsed_s)

    def _choose_counted(self, claims: Column) -> None:
        """The likeliest tracks. One that takes another's place takes its id."""
        tracks, count = self.tracks, self._filter.count
        order = np.argsort(-claims - _COUNTED_ADVANTAGE * (tracks.id > 0), kind="stable").tolist()
        freed = [row for row in order[count:] if tracks.id[row]]
        for row in order[:count]:
            if tracks.id[row]:
                continue
            if freed:
                tracks.id[row] = tracks.id[freed[0]]
                tracks.id[freed.pop(0)] = 0
                continue
            tracks.id[row] = self._last_id = self._last_id + 1
            # In a crowd, a new track may be someone who was hidden, and so says nothing of a door.
            if (
                count == 1
                and self.age_s - tracks.age_s[row] > START_UP_S
                and tracks.speed_m_s[row] > _WALKING_M_S
            ):
                self._doors.append(tracks.birthplace[row])
        tracks.id[freed] = 0
