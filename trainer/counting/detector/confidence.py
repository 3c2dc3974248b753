"""Fits the tracker's confidence to how often its count is right."""

from collections.abc import Sequence

import msgspec
import numpy as np

from edge.counting.tracking.detections import detect
from edge.counting.tracking.settings import TrackerSettings
from trainer.counting.detector.network import Detector
from trainer.counting.detector.running import maps_at, tracked
from trainer.counting.detector.scenes import Scene

_FEWEST_TO_CALIBRATE = 20


def with_confidence(
    network: Detector, scenes: Sequence[Scene], settings: TrackerSettings
) -> tuple[TrackerSettings, float]:
    """The settings with a confidence that fits these scenes, and the share of their counts that is right."""
    outcomes = []
    for scene in scenes:
        detections = list(map(detect, maps_at(network, scene, range(len(scene.snapshots)))))
        outcomes += [
            (tracker.confidence_features, len(tracker.counted) == len(places))
            for tracker, places in zip(tracked(detections, settings), scene.places, strict=True)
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
