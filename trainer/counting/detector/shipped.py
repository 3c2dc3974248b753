"""Builds a shipped model from the simulator alone: its detector, then its tracker."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from edge.counting.tracking.settings import Change, TrackerSettings
from edge.runtime import ModelCard
from trainer.counting.detector.fitting import fit_detector
from trainer.counting.detector.folders import TrainableDetector, save_detector
from trainer.counting.detector.network import Detector
from trainer.counting.detector.profiles import CHIRP_COVERAGE, POINT_COVERAGE
from trainer.counting.detector.scene_store import stored_scenes
from trainer.counting.detector.scenes import Kind, Scene, SceneSeries
from trainer.counting.detector.tracker_fitting import (
    detected_scene,
    with_confidence,
    with_existence,
    with_silence,
)
from trainer.loop import Schedule, training_device

log = logging.getLogger(__name__)

# Chosen by a search on simulated validation rooms and, for points, on the real tuning recordings.
# Real points have ghosts that pass for a further person, so there the count rises less readily.
_TRACKERS = {
    "points": TrackerSettings(),
    "chirps": TrackerSettings(
        hold_s=200.0,
        trusts_breathers=True,
        arrival=Change(-0.5, 0.9),
        departure=Change(0.8, 1.2),
        rise=Change(0.4, 1.2),
        fall=Change(0.35, 5.0),
        start_up_s=40.0,
        settle_s=4.5,
    ),
}
_DESCRIPTION = {"chirps": "range-Doppler images", "points": "point clouds"}
_STEPS_PER_EPOCH = 500
# As shares of the detector's scenes.
_VALIDATION_SHARE, _TRACKER_SHARE, _CONFIDENCE_SHARE = 0.025, 0.07, 0.015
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

    long = [detected_scene(network, each) for each in scenes("tracker", _TRACKER_SHARE, long=True)]
    if kind == "points":
        random = np.random.default_rng(effort.seed)
        long = [with_silence(each, random) for each in long]
    tracker = with_existence(long, _TRACKERS[kind], effort.seed)
    unseen = scenes("confidence", _CONFIDENCE_SHARE, held_out=True, long=True)
    tracker, exact = with_confidence([detected_scene(network, each) for each in unseen], tracker)
    covers = [POINT_COVERAGE if kind == "points" else CHIRP_COVERAGE]
    model = TrainableDetector(network.cpu(), recipe, covers, tracker, scores={"simulated_exact": exact})
    description = f"Locates people in {_DESCRIPTION[kind]}. Trained on simulated rooms only."
    return save_detector(model, out, f"shipped-{kind}", description)
