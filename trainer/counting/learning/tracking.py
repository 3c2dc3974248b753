"""A network's detections on takes, the counts that they give, and the people that the labels confirm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
from jaxtyping import Bool

from edge.counting.tracking.detections import Detection, detect
from edge.counting.tracking.learned_room import LearnedRoom
from edge.counting.tracking.settings import TrackerSettings
from edge.counting.tracking.track import Track
from edge.counting.tracking.tracker import Tracker
from edge.radar.step import STEP_S
from trainer.counting.data.takes import Take
from trainer.counting.detector.confidence import calibrated
from trainer.counting.detector.network import Detector
from trainer.counting.detector.running import maps_at, tracked

_SURE_SCORE = 0.4
# A ghost lies beyond its source, so of two equal detections the nearer is the person.
_SCORE_PER_M, _CLEAR_MARGIN = 0.08, 0.1
_FEWEST_START_UPS, _TOLERATED_MISSES = 10, 0.05


class Detected(NamedTuple):
    take: Take
    detections: Sequence[Sequence[Detection]]
    doors: Sequence[tuple[float, float]] = ()

    def tracked(self, settings: TrackerSettings) -> Iterator[Tracker]:
        return tracked(self.detections, settings, self.doors)


def detected(network: Detector, takes: Sequence[Take]) -> list[Detected]:
    def within_bounds(take: Take, people_map: np.ndarray) -> list[Detection]:
        return [each for each in detect(people_map) if not take.has_angle or take.floor.contains(each, None)]

    return [
        Detected(
            take, [within_bounds(take, each) for each in maps_at(network, take, range(len(take.counts)))]
        )
        for take in takes
    ]


def corrected(runs: Sequence[Detected], room: LearnedRoom | None) -> Sequence[Detected]:
    if not room:
        return runs
    return [Detected(run.take, list(map(room.corrected, run.detections)), room.doors) for run in runs]


def hits(run: Detected, settings: TrackerSettings) -> Bool[np.ndarray, " step"]:
    """Whether each labelled step's count is right. The wait at start-up is left out, as models share it."""
    return np.array([len(tracker.counted) == count for tracker, count in _labelled(run, settings)])


def accuracy(runs: Sequence[Detected], settings: TrackerSettings) -> float:
    return float(np.concatenate([hits(run, settings) for run in runs]).mean()) if runs else 0.0


def with_places(run: Detected, settings: TrackerSettings) -> Take:
    """Tracks that agree with the label give the places. Failing that, detections that stand out do."""
    places = []
    for tracker, found, count in zip(run.tracked(settings), run.detections, run.take.counts, strict=True):
        people: Sequence[Track | Detection] | None = tracker.counted
        if len(tracker.counted) != count:
            people = None if count is None else _clearest(found, count)
        rows = [(each.range_m, np.arcsin(np.clip(each.azimuth, -1, 1))) for each in people or ()]
        places.append(None if people is None else np.array(rows, np.float32).reshape(-1, 2))
    return replace(run.take, places=places)


def with_confidence(runs: Sequence[Detected], settings: TrackerSettings) -> TrackerSettings:
    """The confidence calibrated on held-out takes, which changes no count."""
    rows = [
        (tracker.confidence_features, len(tracker.counted) == count)
        for run in runs
        for tracker, count in _labelled(run, settings)
    ]
    return calibrated(rows, settings)


def with_shortest_wait(runs: Sequence[Detected], settings: TrackerSettings) -> TrackerSettings:
    """Zero is withheld after start-up only as long as many occupied start-ups leave it in doubt."""
    early = round(settings.settle_s / STEP_S)
    occupied, missed = np.zeros((2, early))
    for run in runs:
        for step, tracker, count in zip(range(early), run.tracked(settings), run.take.counts, strict=False):
            occupied[step] += bool(count)
            missed[step] += bool(count) and not tracker.counted
    in_doubt = (occupied < _FEWEST_START_UPS) | (missed > _TOLERATED_MISSES * occupied)
    settle_s = STEP_S * float(np.flatnonzero(in_doubt).max(initial=-1) + 1)
    return msgspec.structs.replace(settings, settle_s=settle_s)


def _labelled(run: Detected, settings: TrackerSettings) -> Iterator[tuple[Tracker, int]]:
    pairs = zip(run.tracked(settings), run.take.counts, strict=True)
    return ((tracker, count) for tracker, count in pairs if count is not None)


def _clearest(detections: Sequence[Detection], count: int) -> list[Detection] | None:
    def rank(detection: Detection) -> float:
        return detection.score - _SCORE_PER_M * detection.range_m

    if not count:
        return []
    sure = sorted((each for each in detections if each.score > _SURE_SCORE), key=rank, reverse=True)
    if len(sure) < count or (len(sure) > count and rank(sure[count - 1]) - rank(sure[count]) < _CLEAR_MARGIN):
        return None
    return sure[:count]
