"""Matches detections to labelled boxes, and measures precision, recall, calibration and AUROC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from edge.sar.boxes import Boxes, centres, iou, neighbours, sizes
from edge.sar.scanning.detections import Detections

MATCH_IOU = 0.5
_CALIBRATION_BINS = 10

Values = Float[np.ndarray, " item"]
Flags = Bool[np.ndarray, " item"]


@dataclass(frozen=True)
class Matches:
    """For each detection, the index of the true box that it found, or -1 for a false alarm."""

    detections: Detections
    truth_index: Int[np.ndarray, " box"]
    truth_classes: Int[np.ndarray, " truth"]

    @property
    def hit(self) -> Flags:
        return self.truth_index >= 0


@dataclass(frozen=True)
class DetectionScores:
    """Counts are at one score threshold. A ratio with nothing to count is None."""

    scenes: int
    targets: int
    hits: int
    false_alarms: int
    precision: float | None
    recall: float | None
    ap50: float | None
    type_accuracy: float | None
    calibration_error: float | None
    error_auroc: float | None


def match(found: Detections, boxes: Boxes, classes: Int[np.ndarray, " truth"], by_centre: bool) -> Matches:
    """Greedy by score, one detection per target. `by_centre` needs both centres in the larger box."""
    free = np.ones(len(boxes), bool)
    index = np.full(len(found), -1)
    # An IoU of a half puts the target's centre inside the detection.
    reaches = np.maximum(sizes(found.boxes), sizes(boxes).max(0, initial=0) * by_centre)
    around = neighbours(boxes, centres(found.boxes), reaches)
    for position in np.argsort(-found.scores, kind="stable"):
        box, near = found.boxes[[position]], around(position)
        if not len(near := near[free[near]]):
            continue
        fit = _centre_fit(box, boxes[near]) if by_centre else iou(box, boxes[near])[0]
        if fit.max() >= MATCH_IOU:
            best = near[fit.argmax()]
            index[position], free[best] = best, False
    return Matches(found, index, classes)


def _centre_fit(box: Boxes, others: Boxes) -> Values:
    return 1 - (np.abs(centres(others) - centres(box)) / np.maximum(sizes(others), sizes(box))).max(1)


def score_detections(scenes: Sequence[Matches], min_score: float) -> DetectionScores:
    found = Detections.join([scene.detections for scene in scenes])
    hit = np.concatenate([scene.hit for scene in scenes])
    true_class = np.concatenate([np.append(scene.truth_classes, -1)[scene.truth_index] for scene in scenes])
    targets = sum(len(scene.truth_classes) for scene in scenes)
    kept = found.scores >= min_score
    hits = int((hit & kept).sum())
    return DetectionScores(
        scenes=len(scenes),
        targets=targets,
        hits=hits,
        false_alarms=int(kept.sum()) - hits,
        precision=hits / int(kept.sum()) if kept.any() else None,
        recall=hits / targets if targets else None,
        ap50=average_precision(found.scores, hit, targets) if targets else None,
        type_accuracy=float((found.classes == true_class)[hit & kept].mean()) if hits else None,
        calibration_error=calibration_error(found.scores[kept], hit[kept]),
        error_auroc=auroc(found.epistemic[kept], ~hit[kept]),
    )


def average_precision(scores: Values, hit: Flags, targets: int) -> float:
    """COCO's definition: the mean, over 101 recalls, of the best precision at that recall or more."""
    hits = np.cumsum(hit[np.argsort(-scores, kind="stable")])
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
    best_onward = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_onward[np.searchsorted(hits / targets, np.linspace(0, 1, 101))].mean())


def calibration_error(confidence: Values, correct: Flags) -> float | None:
    """The mean gap between confidence and accuracy, over ten bins of confidence (ECE)."""
    if len(confidence) == 0:
        return None
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(confidence))


def auroc(values: Values, positive: Flags) -> float | None:
    """The chance that a positive has a higher value than a negative. A tie counts half."""
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(values[~positive])
    beaten = negatives.searchsorted(values[positive], "left") + negatives.searchsorted(
        values[positive], "right"
    )
    return float(beaten.mean() / (2 * len(negatives)))


def ratio_text(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"
