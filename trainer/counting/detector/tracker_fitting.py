"""Fits the tracker's existence network to a detector's output on long scenes."""

import logging
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from jaxtyping import Bool, Float, Int64
from scipy.optimize import linear_sum_assignment
from torch import nn
from torch.nn import functional

from edge.counting.evidence.grid import AZIMUTH_AXIS, NO_ANGLE_COLUMN, RANGE_AXIS_M
from edge.counting.tracking.detections import Detection, detect, separation_m
from edge.counting.tracking.existence import LAYERS, WEIGHT_TYPE
from edge.counting.tracking.settings import TrackerSettings
from edge.counting.tracking.tracker import Tracker
from edge.counting.tracking.tracks import Tracks
from edge.radar.step import STEP_S
from trainer.counting.detector.examples import People, people_at
from trainer.counting.detector.network import Detector
from trainer.counting.detector.running import maps_at
from trainer.counting.detector.scenes import Scene
from trainer.loop import Objective, Schedule, fit

log = logging.getLogger(__name__)

# A track's features depend on the others' chances, so each round tracks with the last round's network.
_ROUNDS = 3
_SCHEDULE = Schedule(epochs=1, steps_per_epoch=2500, learning_rate=4e-3, weight_decay=0.3)
_STEPS_A_BATCH = 256
_SAME_PERSON_M = 1.2
# Without noise, the network knows a scene again by where its people sit.
_FEATURE_NOISE = 0.06
_COUNT_WEIGHT = 0.5
# Rooms are empty for more of the day than of these scenes.
_EMPTY_WEIGHT = 2.5
_SETTLED_STEPS, _STILL_M, _SILENCED_M = 8, 0.3, 0.7
_FEWEST_TO_CALIBRATE = 20


class DetectedScene(NamedTuple):
    """An entry for each step."""

    detections: Sequence[Sequence[Detection]]
    people: Sequence[People]


class _Rows(NamedTuple):
    """A row for each track at each step. `sizes` and `counts` are each step's tracks and people."""

    features: Float[np.ndarray, "row feature"]
    is_person: Bool[np.ndarray, " row"]
    sizes: Int64[np.ndarray, " step"]
    counts: Int64[np.ndarray, " step"]


def detected_scene(network: Detector, scene: Scene) -> DetectedScene:
    steps = range(len(scene.snapshots))
    people = [people_at(scene, step) for step in steps]
    if not scene.has_angle:
        for each in people:
            each[:, 1] = AZIMUTH_AXIS[NO_ANGLE_COLUMN]
    on_grid = [each[each[:, 0] < RANGE_AXIS_M[-1]] for each in people]
    return DetectedScene(list(map(detect, maps_at(network, scene, steps))), on_grid)


def with_silence(scene: DetectedScene, random: np.random.Generator) -> DetectedScene:
    """Someone who is still goes undetected until they next move, as real sitters do with points."""
    first = int(random.integers(len(scene.people)))
    if first < _SETTLED_STEPS or not len(scene.people[first]):
        return scene
    seat = random.choice(scene.people[first], 1)
    is_there = [(separation_m(people, seat) < _STILL_M).any() for people in scene.people]
    last = [*is_there, False].index(False, first)
    if not all(is_there[first - _SETTLED_STEPS : first]):
        return scene
    detections = list(scene.detections)
    for step in range(first, last):
        is_apart = separation_m(np.reshape(detections[step], (-1, 3)), seat)[:, 0] > _SILENCED_M
        detections[step] = list(compress(detections[step], is_apart))
    return scene._replace(detections=detections)


def with_existence(scenes: Sequence[DetectedScene], settings: TrackerSettings, seed: int) -> TrackerSettings:
    torch.manual_seed(seed)
    linears = [nn.Linear(inputs, outputs) for inputs, outputs in pairwise(LAYERS)]
    network = nn.Sequential(*(part for linear in linears for part in (linear, nn.ReLU())))[:-1]
    for done in range(_ROUNDS):
        log.info("Fitting the tracker, round %d of %d", done + 1, _ROUNDS)
        # The first rounds only have to give the last one realistic features.
        some = scenes if done == _ROUNDS - 1 else scenes[done::2]
        _fit(
            network, _Rows(*map(np.concatenate, zip(*(_rows(each, settings) for each in some), strict=True)))
        )
        layers = [torch.vstack([linear.weight.T, linear.bias]).flatten() for linear in linears]
        weights = torch.cat(layers).detach().numpy().astype(WEIGHT_TYPE)
        settings = msgspec.structs.replace(settings, existence=weights.tobytes())
    return settings


def with_confidence(
    scenes: Sequence[DetectedScene], settings: TrackerSettings
) -> tuple[TrackerSettings, float]:
    """The settings with a confidence that fits these scenes, and the share of their counts that is right."""
    outcomes = [
        (tracker.confidence_features, len(tracker.counted) == len(people))
        for scene in scenes
        for tracker, people in zip(tracked(scene.detections, settings), scene.people, strict=True)
        if tracker.age_s > settings.settle_s
    ]
    return calibrated(outcomes, settings), round(float(np.mean([right for _, right in outcomes])), 3)


def calibrated(
    outcomes: Sequence[tuple[Sequence[float], bool]], settings: TrackerSettings
) -> TrackerSettings:
    """Each outcome has the tracker's `confidence_features`, and whether its count was right."""
    from sklearn.linear_model import LogisticRegression

    right = [outcome[1] for outcome in outcomes]
    if min(right.count(True), right.count(False)) < _FEWEST_TO_CALIBRATE:
        return settings
    fitted = LogisticRegression(fit_intercept=False).fit([outcome[0] for outcome in outcomes], right)
    return msgspec.structs.replace(settings, confidence_weights=tuple(fitted.coef_[0].round(3).tolist()))


def tracked(detections: Sequence[Sequence[Detection]], settings: TrackerSettings) -> Iterator[Tracker]:
    """One tracker, after each step."""
    tracker = Tracker()
    for found in detections:
        tracker.update(found, settings, STEP_S)
        yield tracker


def _rows(scene: DetectedScene, settings: TrackerSettings) -> _Rows:
    features, is_person = [], []
    for tracker, people in zip(tracked(scene.detections, settings), scene.people, strict=True):
        features.append(tracker.features.astype(np.float32))
        is_person.append(_are_people(tracker.tracks, people))
    sizes, counts = (np.array(list(map(len, each))) for each in (features, scene.people))
    return _Rows(np.concatenate(features), np.concatenate(is_person), sizes, counts)


def _are_people(tracks: Tracks, people: People) -> Bool[np.ndarray, " track"]:
    """Each person is one of the tracks near them. Of two as near, the better detected one is chosen."""
    nearness = np.maximum(1 - (separation_m(tracks.place, people) / _SAME_PERSON_M) ** 2, 0)
    worth = np.sqrt(nearness) * (0.3 + tracks.scores[:, 2:3] + 0.5 * tracks.best_score[:, None])
    rows, columns = linear_sum_assignment(worth, maximize=True)
    is_person = np.zeros(len(tracks), bool)
    is_person[rows] = worth[rows, columns] > 0
    return is_person


def _fit(network: nn.Module, rows: _Rows) -> None:
    features, is_person, sizes, counts = map(torch.from_numpy, rows)
    starts, steps = sizes.cumsum(0) - sizes, np.flatnonzero(rows.sizes)
    if not steps.size:
        return

    def loss(batch: torch.Tensor) -> torch.Tensor:
        """Each track's cross-entropy, and the error of their sum."""
        own_sizes = sizes[batch]
        owner = torch.repeat_interleave(own_sizes)
        chosen = torch.arange(len(owner)) + (starts[batch] - own_sizes.cumsum(0) + own_sizes)[owner]
        inputs = features[chosen]
        odds = network(inputs + _FEATURE_NOISE * torch.randn_like(inputs))[:, 0]
        sums = torch.zeros(len(batch)).index_add(0, owner, odds.sigmoid())
        by_track = functional.binary_cross_entropy_with_logits(
            odds, is_person[chosen].float(), reduction="sum"
        )
        by_step = functional.smooth_l1_loss(sums, counts[batch].float(), reduction="sum")
        return (by_track + _COUNT_WEIGHT * by_step) / len(batch)

    def batches(random: np.random.Generator) -> torch.Tensor:
        weights = np.where(rows.counts[steps], 1, _EMPTY_WEIGHT)
        shape = _SCHEDULE.steps_per_epoch, _STEPS_A_BATCH
        return torch.from_numpy(random.choice(steps, shape, p=weights / weights.sum()))

    fit(network, Objective(batches, loss), _SCHEDULE)
