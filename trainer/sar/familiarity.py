"""Fits the Gaussian mixture by which a scan tells scenes that are unlike the training scenes."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from sklearn.mixture import GaussianMixture

from edge.errors import RadarEdgeError
from edge.files import atomic_folder
from edge.runtime import ModelCard
from edge.runtime.card import GRAPH_FILE, WEIGHTS_FILE, write_card
from edge.sar import Detector, ReadOptions, load_sar_model, open_scene
from edge.sar.boxes import Boxes, centres
from edge.sar.details import Familiarity, Gaussian
from edge.sar.labels import Labelled
from edge.sar.scanning.detector import prepared
from edge.sar.scanning.familiarity import Statistics, distances, patch_centres, statistics_at
from edge.sar.scene import Scene

log = logging.getLogger(__name__)

FAMILIAR_SHARE = 0.97
_MIN_SCENES = 20
_SCENES_A_GAUSSIAN = 100
_MOST_GAUSSIANS = 8
_MOST_TARGETS_A_SCENE = 2
_FOLDS = 3
# No statistic counts as known to better than a tenth.
_ADDED_VARIANCE = 0.01


def scene_statistics(scene: Scene, boxes: Boxes) -> Statistics:
    """Texture statistics of the patches that a scan judges: over the scene, and around its targets."""
    statistics = statistics_at(scene, np.r_[patch_centres(scene), centres(boxes)[:_MOST_TARGETS_A_SCENE]])
    return statistics[np.isfinite(statistics).all(1)]


def fit_familiarity(scenes: Sequence[Statistics], seed: int) -> Familiarity | None:
    """The limit is cross-validated by scene, so that it holds for new scenes of the same kind."""
    scenes = [statistics for statistics in scenes if len(statistics)]
    if len(scenes) < _MIN_SCENES:
        log.warning("It takes %d scenes to learn which are familiar, so none will be flagged.", _MIN_SCENES)
        return None
    count = min(_MOST_GAUSSIANS, max(1, len(scenes) // _SCENES_A_GAUSSIAN))
    statistics = np.concatenate(scenes)
    folds = np.repeat(np.arange(len(scenes)) % _FOLDS, [len(one) for one in scenes])
    held_out = [
        distances(statistics[folds == fold], _gaussians(statistics[folds != fold], count, seed))
        for fold in range(_FOLDS)
    ]
    max_distance = float(np.quantile(np.concatenate(held_out), FAMILIAR_SHARE))
    return Familiarity(_gaussians(statistics, count, seed), round(max_distance, 4))


def extended(familiarity: Familiarity, scenes: Sequence[Statistics], seed: int) -> Familiarity:
    """Add one Gaussian, for scenes that the model has been trained on since."""
    statistics = np.concatenate(scenes)
    if len(statistics) < 2:
        return familiarity
    return Familiarity((*familiarity.gaussians, *_gaussians(statistics, 1, seed)), familiarity.max_distance)


def write_familiarised(
    source: Path, out: Path, items: Sequence[Labelled], read: ReadOptions, seed: int
) -> ModelCard:
    """The same network, with the card that training on `items` would give it."""
    model = load_sar_model(source, "cpu")
    details = Detector.of(model).details
    if not details.regresses_boxes or any(item.is_chip for item in items):
        raise RadarEdgeError("This takes a detector and scenes with boxes. Train other models again.")
    details = msgspec.structs.replace(
        details, restores_amplitude=True, pixel_m=read.pixel_m or details.pixel_m
    )
    statistics = []
    for item in items:
        with open_scene(item.image, read) as scene:
            seen, zoom = prepared(scene, details)
            statistics.append(scene_statistics(seen, item.boxes_in(scene) * np.tile(zoom, 2)))
    details = msgspec.structs.replace(details, familiarity=fit_familiarity(statistics, seed))
    card = msgspec.structs.replace(model.card, details=msgspec.to_builtins(details))
    with atomic_folder(out) as scratch:
        for name in (GRAPH_FILE, WEIGHTS_FILE):
            shutil.copyfile(source / name, scratch / name)
        write_card(scratch, card)
    return card


def _gaussians(statistics: Statistics, count: int, seed: int) -> tuple[Gaussian, ...]:
    mixture = GaussianMixture(count, reg_covar=_ADDED_VARIANCE, tol=0.01, random_state=seed).fit(statistics)
    pairs = zip(mixture.means_.round(4), mixture.precisions_cholesky_.round(4), strict=True)
    return tuple(Gaussian(tuple(mean.tolist()), tuple(matrix.ravel().tolist())) for mean, matrix in pairs)
