"""Runs a model on labelled scenes or chips (small images of one target), and compares with the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from edge.errors import RadarEdgeError
from edge.names import name_key
from edge.sar.boxes import Boxes
from edge.sar.details import CLUTTER, SarDetails
from edge.sar.evaluate.scoring import Matches, auroc, calibration_error, match
from edge.sar.labels import Labelled
from edge.sar.model_input import Amplitude, centre_crop, chip_level, model_input
from edge.sar.readers import open_scene
from edge.sar.scanning.detections import LOWEST_SCORE
from edge.sar.scanning.detector import Detector, prepared
from edge.sar.scene import ReadOptions, Scene

# A labelled image is read whole, and training places its crops in float32.
MAX_WHOLE_PIXELS = 10_000**2
_CHIPS_A_BATCH = 64


@dataclass(frozen=True)
class ChipPredictions:
    probability: Float[np.ndarray, "chip class"]
    aleatoric: Float[np.ndarray, " chip"]
    epistemic: Float[np.ndarray, " chip"]


@dataclass(frozen=True)
class ChipScores:
    """Accuracy is over the classes that the model knows. The AUROCs rank chips by their epistemic term."""

    chips: int
    unknown_chips: int
    accuracy: float | None
    calibration_error: float | None
    error_auroc: float | None
    unknown_auroc: float | None


def class_indices(names: Sequence[str], details: SarDetails) -> Int[np.ndarray, " name"]:
    """Each name's index among the model's classes, or -1 if it has no such class."""
    known = {name_key(name): index for index, name in enumerate(details.classes)}
    if len(details.classes) == 2:
        known["0"] = 1  # YOLO labels without a list of names
    return np.array([known.get(name_key(name), -1) for name in names], int)


def truth_of(item: Labelled, scene: Scene, details: SarDetails) -> tuple[Boxes, Int[np.ndarray, " box"]]:
    is_target = np.array([name_key(name) != CLUTTER for name in item.names], bool)
    return item.boxes_in(scene)[is_target], class_indices(item.names, details)[is_target]


def match_scene(detector: Detector, scene: Scene, boxes: Boxes, classes: Int[np.ndarray, " box"]) -> Matches:
    found = detector.scan(scene, LOWEST_SCORE).detections
    return match(found, boxes, classes, by_centre=not detector.details.regresses_boxes)


def read_whole(scene: Scene) -> Amplitude:
    if scene.height * scene.width > MAX_WHOLE_PIXELS:
        raise RadarEdgeError(
            f"{scene.name} has over {MAX_WHOLE_PIXELS:,} pixels, the limit for a chip or a training scene. "
            "Cut it into parts."
        )
    return scene.whole()


def read_chip(item: Labelled, details: SarDetails, options: ReadOptions) -> Amplitude:
    if details.regresses_boxes:
        raise RadarEdgeError(
            f"{item.source} holds chips, and a detector needs scenes with boxes. Give such labels."
        )
    with open_scene(item.image, options) as scene:
        return read_whole(prepared(scene, details)[0])


def classify_chips(detector: Detector, chips: Sequence[Amplitude]) -> ChipPredictions:
    """Classifies each chip by the window at its centre."""
    window_px = detector.details.window_px
    images = np.stack(
        [model_input(centre_crop(chip, window_px), chip_level(chip, window_px)) for chip in chips]
    )
    batches = [
        detector.run(images[n : n + _CHIPS_A_BATCH, None]) for n in range(0, len(chips), _CHIPS_A_BATCH)
    ]
    names = ("probability", "aleatoric", "epistemic")
    return ChipPredictions(*(np.concatenate([batch[name][..., 0, 0] for batch in batches]) for name in names))


def score_chips(predictions: ChipPredictions, classes: Int[np.ndarray, " chip"]) -> ChipScores:
    known = classes >= 0
    correct = (predictions.probability.argmax(1) == classes)[known]
    return ChipScores(
        chips=len(classes),
        unknown_chips=int((~known).sum()),
        accuracy=float(correct.mean()) if known.any() else None,
        calibration_error=calibration_error(predictions.probability.max(1)[known], correct),
        error_auroc=auroc(predictions.epistemic[known], ~correct),
        unknown_auroc=auroc(predictions.epistemic, ~known),
    )
