"""Fits the score's calibration and the undecided threshold on held-out data, after training."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

import msgspec
import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logit

from edge.sar.evaluate.evaluation import classify_chips, match_scene, score_chips
from edge.sar.evaluate.scoring import Matches, score_detections
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE, LOWEST_SCORE
from edge.sar.scanning.detector import Detector
from edge.sar.scene import Scene
from trainer.sar.data.atlas import Example
from trainer.sar.model.draws import detector_of
from trainer.sar.model.networks import SarNetwork

log = logging.getLogger(__name__)

# Epistemic terms span many decades and differ by model, so the threshold is a quantile.
DECIDED_SHARE = 0.95
MIN_CORRECT = 20
_PULL_TO_IDENTITY = 1.0
_MARGIN = 0.05


def match_examples(detector: Detector, examples: Sequence[Example]) -> list[Matches]:
    return [
        match_scene(detector, Scene.of(scene.amplitude), scene.boxes, scene.classes) for scene in examples
    ]


def calibrate(network: SarNetwork, held_out: Sequence[Example]) -> None:
    """Platt scaling, so that a detection's score is the chance that it is right."""
    network.calibration.copy_(torch.tensor([1.0, 0.0]))
    matches = match_examples(detector_of(network), held_out)
    odds = logit(np.concatenate([scene.detections.scores for scene in matches]).clip(1e-6, 1 - 1e-6))
    sign = np.where(np.concatenate([scene.hit for scene in matches]), 1, -1)

    def loss(values: np.ndarray) -> float:
        scale, offset = values
        pull = _PULL_TO_IDENTITY * ((scale - 1) ** 2 + offset**2)
        return float(np.logaddexp(0, -sign * (scale * odds + offset)).sum() + pull)

    if (sign > 0).sum() >= MIN_CORRECT:
        network.calibration.copy_(torch.from_numpy(minimize(loss, [1, 0], bounds=[(0.2, 5), (-5, 5)]).x))


def share_gain(network: SarNetwork, before: Sequence[Matches], after: Sequence[Matches]) -> None:
    """Shift all scores, so that a gain over `before` shows as both more hits and fewer false alarms.

    The threshold goes midway between the one that keeps the hits and the one that keeps the false alarms.
    If there is no gain, it keeps the hits. `after` is the network's matches on the same scenes.
    """
    old = score_detections(before, DEFAULT_MIN_SCORE)
    odds = logit(np.concatenate([scene.detections.scores for scene in after]).clip(max=1 - 1e-6))
    hit = np.concatenate([scene.hit for scene in after])
    if not len(hits := np.sort(odds[hit])[::-1][: old.hits]):
        return
    keeps_hits = hits[-1] - _MARGIN
    keeps_alarms = np.sort(odds[~hit])[::-1][old.false_alarms :].max(initial=logit(LOWEST_SCORE))
    threshold = min(keeps_hits, (keeps_hits + keeps_alarms) / 2)
    network.calibration[1] += float(logit(DEFAULT_MIN_SCORE) - threshold)


def validate(network: SarNetwork, held_out: Sequence[Example]) -> dict[str, float]:
    """Set the network's undecided threshold, and give the scores for its card.

    Both leave novelty out, so that the few held-out targets that look unfamiliar do not raise the threshold.
    """
    detector = detector_of(network.with_novelty(None))
    if held_out[0].is_chip:
        predictions = classify_chips(detector, [chip.amplitude for chip in held_out])
        classes = np.concatenate([chip.classes for chip in held_out])
        scores = asdict(score_chips(predictions, classes))
        epistemic = predictions.epistemic[predictions.probability.argmax(1) == classes]
    else:
        matches = match_examples(detector, held_out)
        scores = asdict(score_detections(matches, DEFAULT_MIN_SCORE))
        right = [
            scene.detections[scene.hit & (scene.detections.scores >= DEFAULT_MIN_SCORE)] for scene in matches
        ]
        epistemic = np.concatenate([found.epistemic for found in right])
    if network.details.bayesian and len(epistemic) >= MIN_CORRECT:
        threshold = float(np.quantile(epistemic, DECIDED_SHARE))
        network.details = msgspec.structs.replace(network.details, undecided_above=threshold)
    elif network.details.bayesian:
        log.warning(
            "Only %d held-out results are right, and it takes %d to set the undecided threshold. This model "
            "will call nothing undecided: label more.",
            len(epistemic),
            MIN_CORRECT,
        )
    return {f"validation_{name}": float(value) for name, value in scores.items() if value is not None}
