"""Builds a shipped model from the simulator alone."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from edge.counting.tracking.settings import TrackerSettings
from edge.runtime import ModelCard
from trainer.counting.detector.confidence import with_confidence
from trainer.counting.detector.fitting import fit_detector
from trainer.counting.detector.folders import TrainableDetector, save_detector
from trainer.counting.detector.network import Detector
from trainer.counting.detector.profiles import CHIRP_COVERAGE, POINT_COVERAGE
from trainer.counting.detector.scene_store import stored_scenes
from trainer.counting.detector.scenes import Kind, Scene, SceneSeries
from trainer.loop import Schedule, training_device

log = logging.getLogger(__name__)

# Chosen by a search on simulated validation rooms and, for points, on the real tuning recordings.
# Points show nothing of someone who sits still, so they are held for longer than with RDIs.
TRACKERS = {
    "points": TrackerSettings(),
    "chirps": TrackerSettings(
        first_score=0.36,
        further_score=0.42,
        keep_score=0.49,
        ghost_score=0.08,
        surplus_weight=0.2,
        further_evidence_s=0.95,
        clear_s=1.75,
        most_evidence_s=0.5,
        merged_m=1.2,
        crowd_patience=2.5,
        recovery_m=1.8,
        settled_m_s=0.25,
        still_s=3.0,
        hold_alone_s=90.0,
        hold_s=90.0,
        trust_s=25.0,
        settle_s=4.5,
    ),
}
_DESCRIPTION = {"chirps": "range-Doppler images", "points": "point clouds"}
_STEPS_PER_EPOCH = 500
# As shares of the detector's scenes.
_VALIDATION_SHARE, _CONFIDENCE_SHARE = 0.025, 0.015
_FEWEST_SCENES = 4


@dataclass(frozen=True)
class Effort:
    """`epochs` have 32,000 examples each."""

    scenes: int = 10_000
    epochs: int = 46
    max_seconds: float = float("inf")
    seed: int = 0
    processes: int | None = None


def build_shipped(kind: Kind, out: Path, effort: Effort, work: Path) -> ModelCard:
    """`work` is a folder for the scenes and the checkpoint, from which a stopped build goes on."""
    series = SceneSeries(kind, effort.seed)

    def scenes(name: str, share: float, held_out: bool = False, long: bool = False) -> list[Scene]:
        count = max(_FEWEST_SCENES, round(effort.scenes * share))
        log.info("Simulating %d scenes for %s", count, name)
        own = replace(series, held_out=held_out, long=long)
        return list(stored_scenes(own, count, work / name, effort.processes))

    training, validation = scenes("training", 1), scenes("validation", _VALIDATION_SHARE, held_out=True)
    recipe = training[0].recipe
    torch.manual_seed(effort.seed)
    network = Detector(recipe.input_shape[0]).to(training_device())
    schedule = Schedule(
        effort.epochs,
        _STEPS_PER_EPOCH,
        learning_rate=5e-3,
        weight_decay=0.06,
        max_seconds=effort.max_seconds,
        seed=effort.seed,
        orthogonal=True,
    )
    fit_detector(network, training, validation, schedule, work / "detector.checkpoint")

    unseen = scenes("confidence", _CONFIDENCE_SHARE, held_out=True, long=True)
    tracker, exact = with_confidence(network, unseen, TRACKERS[kind])
    covers = [POINT_COVERAGE if kind == "points" else CHIRP_COVERAGE]
    model = TrainableDetector(network.cpu(), recipe, covers, tracker, scores={"simulated_exact": exact})
    description = f"Locates people in {_DESCRIPTION[kind]}. Trained on simulated rooms only."
    return save_detector(model, out, f"shipped-{kind}", description)
