"""Builds the shipped detectors from the simulator alone."""

import logging
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch

from edge.counting.tracking.detections import detect
from edge.counting.tracking.settings import TrackerSettings
from edge.counting.tracking.tracker import Tracker
from edge.processes import map_ahead
from edge.radar.step import STEP_S
from edge.runtime import ModelCard
from trainer.counting.detector.examples import step_input
from trainer.counting.detector.fitting import fit_detector
from trainer.counting.detector.folders import TrainableDetector, save_detector
from trainer.counting.detector.network import Detector
from trainer.counting.detector.profiles import CHIRP_COVERAGE, POINT_COVERAGE
from trainer.counting.detector.scenes import Kind, Scene, SceneSeries
from trainer.loop import Schedule, training_device

log = logging.getLogger(__name__)

# Chosen by a search on simulated validation rooms and, for points, on the real tuning recordings.
# Points show nothing of someone who sits still, so they are held for longer than with RDIs.
TRACKERS = {
    "points": TrackerSettings(),
    "chirps": TrackerSettings(
        first_score=0.5,
        further_score=0.42,
        keep_score=0.42,
        surplus_weight=0.2,
        further_evidence_s=0.95,
        most_evidence_s=0.85,
        merged_m=1.2,
        crowd_patience=2.5,
        recovery_m=1.4,
        settled_m_s=0.25,
        still_s=3.0,
        hold_alone_s=90.0,
        hold_s=90.0,
        trust_s=25.0,
        settle_s=4.5,
    ),
}
_DESCRIPTION = {"chirps": "range-Doppler images", "points": "point clouds"}
_STEPS_PER_EPOCH = 1000
_VALIDATION_SHARE = 0.04
_FEWEST_STEPS = 8
_SCENES_AHEAD = 256


@dataclass(frozen=True)
class Effort:
    """`epochs` have 32,000 examples each."""

    scenes: int = 8000
    epochs: int = 36
    max_seconds: float = float("inf")
    seed: int = 0
    processes: int | None = None


def build_shipped(
    kind: Kind, out: Path, effort: Effort | None = None, checkpoint: Path | None = None
) -> ModelCard:
    effort = effort or Effort()
    held_out = max(8, round(effort.scenes * _VALIDATION_SHARE))
    scenes = _simulated(SceneSeries(kind, effort.seed), effort.scenes, effort.processes)
    validation = _simulated(SceneSeries(kind, effort.seed, held_out=True), held_out, effort.processes)
    torch.manual_seed(effort.seed)
    network = Detector(scenes[0].recipe.input_shape[0]).to(training_device())
    schedule = Schedule(
        effort.epochs,
        _STEPS_PER_EPOCH,
        learning_rate=4e-3,
        weight_decay=0.06,
        max_seconds=effort.max_seconds,
        seed=effort.seed,
        orthogonal=True,
    )
    fit_detector(network, scenes, validation, schedule, checkpoint)
    return save_shipped(kind, network.cpu(), validation, out)


def save_shipped(kind: Kind, network: Detector, validation: list[Scene], out: Path) -> ModelCard:
    """With the tracker's confidence fitted on `validation`."""
    tracker, exact = _calibrated(network, TRACKERS[kind], validation)
    covers = [POINT_COVERAGE if kind == "points" else CHIRP_COVERAGE]
    model = TrainableDetector(
        network, validation[0].recipe, covers, tracker, scores={"simulated_exact": exact}
    )
    description = f"Locates people in {_DESCRIPTION[kind]}. Trained on simulated rooms only."
    return save_detector(model, out, f"shipped-{kind}", description)


def _simulated(series: SceneSeries, count: int, processes: int | None) -> list[Scene]:
    log.info("Simulating %d scenes", count)
    scenes = map_ahead(series.scene, range(count), processes, _SCENES_AHEAD)
    return [scene for scene in scenes if len(scene.snapshots) > _FEWEST_STEPS]


@torch.no_grad()
def _calibrated(
    network: Detector, settings: TrackerSettings, scenes: list[Scene]
) -> tuple[TrackerSettings, float]:
    """The settings with a confidence that fits these scenes, and the share of their counts that is right."""
    from sklearn.linear_model import LogisticRegression

    features, right = [], []
    for scene in scenes:
        inputs = np.stack([step_input(scene, step) for step in range(len(scene.snapshots))])
        tracker = Tracker()
        for people_map, places in zip(network(torch.from_numpy(inputs)).numpy(), scene.places, strict=True):
            tracker.update(detect(people_map), settings, STEP_S)
            if tracker.age_s > settings.settle_s:
                features.append(tracker.confidence_features)
                right.append(len(tracker.counted) == len(places))
    if len(set(right)) == 2:
        weights = LogisticRegression(fit_intercept=False).fit(features, right).coef_[0]
        settings = msgspec.structs.replace(settings, confidence_weights=tuple(weights.round(3).tolist()))
    return settings, round(float(np.mean(right)), 3)
