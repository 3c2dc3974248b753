"""Keeps one track a person: predicts, associates, starts and ends tracks, and holds those who sit still."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import chain, starmap

import numpy as np

from edge.counting.tracking.detections import Detection, separation_m
from edge.counting.tracking.settings import TrackerSettings
from edge.counting.tracking.track import Track, on_plane

_START_UP_S = 3.0
# A step after a gap shows no more than any other, so it counts for this long at most.
_LONGEST_STEP_S = 0.5
_BIRTH_SCORE = 0.2
_DROPPED_EVIDENCE_S = -0.3
_RECOVERY_EVIDENCE_S = 0.15
_WALKING_M_S = 0.5
_SAME_PERSON_M = 1.0
_SHADOW_M = 0.35
_GHOST_BEYOND_M = 0.7
_DOOR_M, _EDGE_AZIMUTH = 0.9, 0.85
# Someone may stop to open a door, so there it takes this many times as long to count as having settled.
_DOOR_PATIENCE = 3.0
_TRUST_ALONE_S = 1.5
_LONGEST_UNSURE_HOLD_S = 90.0
_WEAK_PER_STRONG_S = 3.0
_DOORS = 8


class Tracker:
    """Its state suits any detector, so it survives a change of model.

    `known_doors` have a range and an azimuth. It finds other doors by itself.
    """

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.known_doors: Sequence[tuple[float, float]] = ()
        self.age_s = 0.0
        self._last_id = 0
        self._doors: deque[complex] = deque(maxlen=_DOORS)
        self._expected = self._ambiguity = 0.0

    @property
    def counted(self) -> list[Track]:
        return [track for track in self.tracks if track.id]

    @property
    def confidence_features(self) -> tuple[float, float, float, float]:
        """A constant, the map's distance from the count, the detections' ambiguity, and the count."""
        count = len(self.counted)
        ambiguity = math.sqrt(self._ambiguity / (1 + count))
        return 1.0, math.sqrt(min(abs(self._expected - count), 2.0)), ambiguity, math.log1p(count)

    def confidence(self, settings: TrackerSettings) -> float:
        return 0.5 + math.tanh(float(np.dot(settings.confidence_weights, self.confidence_features)) / 2) / 2

    def update(self, detections: Sequence[Detection], settings: TrackerSettings, elapsed_s: float) -> None:
        since_last_s, elapsed_s = elapsed_s, min(elapsed_s, _LONGEST_STEP_S)
        self.age_s += elapsed_s
        weight = min(1.0, elapsed_s / min(settings.surplus_memory_s, (self.age_s + elapsed_s) / 2))
        self._expected += weight * (sum(score for *_, score in detections) - self._expected)
        self._ambiguity += weight * (sum(score * (1 - score) for *_, score in detections) - self._ambiguity)
        for track in self.tracks:
            track.predict(since_last_s)
        matches = self._associate(detections, settings)
        for track in self.tracks:
            track.correct(matches.get(track), elapsed_s)
        for detection in detections:
            if detection.score > _BIRTH_SCORE and all(detection is not taken for taken in matches.values()):
                self.tracks.append(Track.born_at(detection, self.age_s <= _START_UP_S))
                matches[self.tracks[-1]] = detection
        for track in list(self.tracks):
            score = matches[track].score if track in matches else 0.0
            if not track.id:
                self._weigh_newcomer(track, score, settings, elapsed_s)
            elif track in self.tracks:
                self._weigh_counted(track, score, settings, elapsed_s)

    def _associate(
        self, detections: Sequence[Detection], settings: TrackerSettings
    ) -> dict[Track, Detection]:
        """Strong detections go to counted tracks first, where the distances allow."""
        from scipy.optimize import linear_sum_assignment  # slow to load

        if not self.tracks or not detections:
            return {}
        found = np.array(detections)
        known = np.array([(track.range_m, track.azimuth, 1.0 if track.id else 0.4) for track in self.tracks])
        nearness = np.maximum(1 - (separation_m(known, found) / settings.gate_m) ** 2, 0)
        worth = nearness * known[:, 2:] * (0.1 + found[:, 2])
        pairs = zip(*linear_sum_assignment(worth, maximize=True), strict=True)
        return {self.tracks[row]: detections[column] for row, column in pairs if worth[row, column]}

    def _weigh_newcomer(
        self, track: Track, score: float, settings: TrackerSettings, elapsed_s: float
    ) -> None:
        others = self.counted
        seen = sum(not other.unseen_s for other in others)
        threshold = settings.further_score if seen else settings.first_score
        threshold += settings.unmoved_score * (not track.has_moved and not track.from_start_up)
        threshold += settings.ghost_score * self._is_beyond_everyone(track)
        threshold -= settings.surplus_weight * max(-1.0, min(1.0, self._expected - seen - 0.5))
        track.evidence_s += (score - threshold) * elapsed_s
        needed_s = settings.further_evidence_s if others else settings.first_evidence_s
        if track.clear_s >= settings.clear_s:
            track.evidence_s = max(track.evidence_s, needed_s + elapsed_s)
        if track.evidence_s < _DROPPED_EVIDENCE_S:
            self.tracks.remove(track)
        elif track.evidence_s > min(_RECOVERY_EVIDENCE_S, needed_s * self._start_up_share) and (
            lost := self._lost_near(track, settings)
        ):
            track.continue_from(lost)
            self.tracks.remove(lost)
        elif track.evidence_s > needed_s * self._start_up_share:
            self._count(track)

    @property
    def _start_up_share(self) -> float:
        """At start-up there is no earlier count to hold on to, so less evidence will do."""
        return min(1.0, self.age_s / (2 * _START_UP_S))

    def _lost_near(self, newcomer: Track, settings: TrackerSettings) -> Track | None:
        """The counted track that has lost its person, if the newcomer may be that person."""
        candidates = []
        for track in self.counted:
            walked_m = 0.0 if self._has_settled(track, settings) else _WALKING_M_S * track.unseen_s
            distance_m = min(abs(track.place - newcomer.place), abs(track.place - newcomer.birthplace))
            if track.unseen_s and distance_m < settings.recovery_m + walked_m:
                candidates.append((distance_m, track))
        return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None

    def _count(self, track: Track) -> None:
        for other in self.counted:
            # It may be the same person, who got up and left a fading trace behind: that must not be held.
            if abs(other.place - track.birthplace) < _SAME_PERSON_M:
                other.strong_s = 0.0
        walks = track.has_moved or track.speed_m_s > _WALKING_M_S
        # In a crowd, a new track may be someone who was hidden, and so says nothing of a door.
        if walks and not track.from_start_up and not self.counted:
            self._doors.append(track.birthplace)
        track.id = self._last_id = self._last_id + 1

    def _weigh_counted(self, track: Track, score: float, settings: TrackerSettings, elapsed_s: float) -> None:
        count = len(self.counted)
        threshold = settings.keep_score if count > 1 else min(settings.keep_score, settings.first_score)
        threshold -= settings.surplus_weight * max(-1.0, min(1.0, self._expected - count + 0.5))
        change_s = (score - max(threshold, 0.05)) * elapsed_s
        if change_s < 0 and count > 1 and not (track.unseen_s and self._is_at_door(track)):
            patience = settings.crowd_patience * (
                settings.hidden_patience if self._is_hidden(track, settings) else 1
            )
            change_s /= 1 + (patience - 1) * min(1.0, track.strong_s / settings.established_s)
        if hold_s := self._hold_s(track, settings, alone=count == 1):
            change_s = max(change_s, -settings.most_evidence_s * elapsed_s / hold_s)
        track.evidence_s = min(settings.most_evidence_s, track.evidence_s + change_s)
        if track.evidence_s < 0:
            self.tracks.remove(track)

    def _is_beyond_everyone(self, track: Track) -> bool:
        others = [other for other in self.counted if not other.unseen_s]
        return track.range_m > _GHOST_BEYOND_M + max((other.range_m for other in others), default=math.inf)

    def _is_hidden(self, track: Track, settings: TrackerSettings) -> bool:
        """Whether someone who is detected stands next to this track, or between it and the sensor."""
        for other in self.counted:
            if other is not track and not other.unseen_s:
                aside_m = abs(other.azimuth - track.azimuth) * other.range_m
                in_front = other.range_m < track.range_m and aside_m < _SHADOW_M
                if in_front or abs(other.place - track.place) < settings.merged_m:
                    return True
        return False

    def _hold_s(self, track: Track, settings: TrackerSettings, alone: bool) -> float:
        """People do not vanish where they have settled, but a track that was a mistake must end."""
        if not self._has_settled(track, settings):
            return 0.0
        if alone:
            # Someone who has sat since start-up may never be detected strongly, only for long.
            seen_s = max(track.strong_s, track.still_s / _WEAK_PER_STRONG_S)
            hold_s = settings.hold_alone_s * min(1.0, seen_s / _TRUST_ALONE_S) ** 4
        else:
            hold_s = settings.hold_s * min(1.0, track.strong_s / settings.trust_s) ** 2
        # Someone who only slowed down may have left by a door that is not known.
        return hold_s if track.still_s > settings.still_s else min(hold_s, _LONGEST_UNSURE_HOLD_S)

    def _has_settled(self, track: Track, settings: TrackerSettings) -> bool:
        if abs(track.azimuth) > _EDGE_AZIMUTH or self._is_at_door(track):
            return track.still_s > settings.still_s * _DOOR_PATIENCE
        return track.still_s > settings.still_s or track.last_speed_m_s < settings.settled_m_s

    def _is_at_door(self, track: Track) -> bool:
        """A door is where someone walked into the empty room."""
        doors = chain(self._doors, starmap(on_plane, self.known_doors))
        return any(abs(track.place - door) < _DOOR_M for door in doors)
