"""`sar evaluate`: scores a model on labelled files, and writes the scores as text."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

from edge.batch import Job, Workers, run_batch
from edge.files import sha256_of
from edge.sar.evaluate.evaluation import (
    ChipScores,
    class_indices,
    classify_chips,
    match_scene,
    read_chip,
    score_chips,
    truth_of,
)
from edge.sar.evaluate.scoring import DetectionScores, Matches, score_detections
from edge.sar.labels import Labelled
from edge.sar.readers import open_scene
from edge.sar.scanning.detector import Detector
from edge.sar.scanning.model_choice import ModelChoice
from edge.sar.scene import ReadOptions

log = logging.getLogger(__name__)

_TITLES = {
    "ap50": "AP50",
    "unknown_chips": "chips of unknown classes",
    "calibration_error": "calibration error (ECE)",
    "error_auroc": "uncertainty ranks errors (AUROC)",
    "unknown_auroc": "uncertainty ranks unknown classes (AUROC)",
}


def evaluate_items(
    items: Sequence[Labelled], choice: ModelChoice, read: ReadOptions, min_score: float, workers: Workers
) -> DetectionScores | ChipScores:
    model = choice.load()
    detector, trained_on = Detector.of(model), set(model.card.training_data_sha256)
    if seen := sum(sha256_of(item.image) in trained_on for item in items):
        log.warning(
            "The model was trained on %d of these %d images, so its scores are too good.", seen, len(items)
        )
    if items[0].is_chip:
        predictions = classify_chips(detector, [read_chip(item, detector.details, read) for item in items])
        return score_chips(predictions, class_indices([item.names[0] for item in items], detector.details))
    jobs = [Job(str(item.image), match_file, (item, choice, read), [item.image]) for item in items]
    outcome = run_batch(jobs, Matches, workers)
    outcome.raise_failures()
    return score_detections(list(filter(None, outcome.results)), min_score)


def match_file(item: Labelled, model: ModelChoice, read: ReadOptions) -> Matches:
    """Scans one file and matches the detections to its labels. This is one job of `sar evaluate`."""
    detector = Detector.of(model.load())
    with open_scene(item.image, read) as scene:
        return match_scene(detector, scene, *truth_of(item, scene, detector.details))


def describe_scores(scores: DetectionScores | ChipScores) -> str:
    rows = {
        _TITLES.get(name, name.replace("_", " ")): f"{value:.3f}" if isinstance(value, float) else value
        for name, value in asdict(scores).items()
        if value is not None
    }
    return "\n".join(f"{title:{max(map(len, rows))}}  {value}" for title, value in rows.items())
