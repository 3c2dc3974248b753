"""Fine-tunes a network in rounds on selected windows: Algorithm 1 of the paper in docs/sar.md."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import torch
from jaxtyping import Float, Int

from edge.sar.details import SarDetails
from edge.sar.scanning.windows import WindowFlags
from trainer.loop import Schedule, fit
from trainer.sar.data.atlas import Atlas, Example, Rasters
from trainer.sar.data.crops import lattice, place_crops, spread
from trainer.sar.familiarity import extended
from trainer.sar.feedback.selection import ScannedScene, WindowChoice, scan_examples, select_windows, without
from trainer.sar.model.elbo import elbo_objective
from trainer.sar.model.losses import (
    CHIP_CHANGES,
    CROP_PX,
    SHIP_CHANGES,
    CellLosses,
    crop_losses,
    window_losses,
)
from trainer.sar.model.networks import SarNetwork
from trainer.sar.training import Trained, statistics_of
from trainer.sar.validation import keep_recall

log = logging.getLogger(__name__)

LEARNING_RATE_DIVISOR = 25


@dataclass(frozen=True)
class FeedbackSettings:
    """`steps` is per round. `anchor` weights a loss that keeps correct windows at their old outputs.

    It also restores the recall. At 0, as in the paper, training on misses makes a detector call anything
    bright a ship.
    """

    confident_share: float = 0.5
    rounds: int = 3
    steps: int = 80
    batch_size: int = 8
    seed: int = 0
    anchor: float = 1.0


def feedback_settings(details: SarDetails, **changes: int | None) -> FeedbackSettings:
    """The defaults with `changes` that are not None. A detector's batch is of crops; others' of windows."""
    defaults = FeedbackSettings() if details.regresses_boxes else FeedbackSettings(batch_size=128)
    return replace(defaults, **{name: value for name, value in changes.items() if value is not None})


def feed_back(
    network: SarNetwork, scenes: Sequence[ScannedScene], method: WindowChoice, settings: FeedbackSettings
) -> SarNetwork:
    """A copy of `network`, trained further on the labels of the chosen windows alone.

    Each round scans again and adds to the choice, so that errors which a round has caused are fed back too.
    """
    original, network = network.eval(), copy.deepcopy(network)
    latest, chosen = scenes, [np.zeros_like(scene.target) for scene in scenes]
    for number in range(settings.rounds):
        if number and method != "all":
            latest = scan_examples(network, [scene.example for scene in scenes])
        seed = settings.seed * settings.rounds + number
        more = select_windows(latest, method, settings.confident_share, seed)
        chosen = [old | new for old, new in zip(chosen, more, strict=True)]
        _learn(network, original, scenes, chosen, replace(settings, seed=seed))
    if settings.anchor:
        keep_recall(network, original, [scene.example for scene in scenes])
    return network


def _learn(
    network: SarNetwork,
    original: SarNetwork,
    scenes: Sequence[ScannedScene],
    chosen: Sequence[WindowFlags],
    settings: FeedbackSettings,
) -> None:
    details, device = network.details, network.calibration.device
    if not any(flags.any() for flags in chosen):
        return
    places, odds = _places(scenes, chosen, bool(settings.anchor))
    examples, held = (
        [scene.example for scene in scenes],
        [~(scene.misses | scene.false_alarms) for scene in scenes],
    )
    atlas, flags, anchored = Atlas(examples, device), Rasters(chosen, device), Rasters(held, device)
    bounds = torch.tensor(odds.cumsum(), dtype=torch.float32, device=device)
    scene_of = torch.tensor(places[:, 0], device=device)
    centre_of = torch.tensor((places[:, :0:-1] + 0.5) * details.step_px, dtype=torch.float32, device=device)

    size_px, change = (
        (CROP_PX, SHIP_CHANGES) if details.regresses_boxes else (details.window_px, CHIP_CHANGES)
    )
    if details.regresses_boxes:
        windows = lattice(CROP_PX // details.step_px, details.step_px, device)
        jitter_px = torch.full((settings.batch_size, 1), CROP_PX / 4, device=device)
    else:
        # A crop is one window here, so every second one is moved to a neighbour for the anchor loss.
        windows = lattice(1, details.step_px, device)
        jitter_px = torch.arange(settings.batch_size, device=device)[:, None] % 2 * 3.0 * size_px

    def loss() -> torch.Tensor:
        picks = torch.searchsorted(bounds, torch.rand(settings.batch_size, device=device)).clamp(
            max=len(places) - 1
        )
        crops = place_crops(scene_of[picks], centre_of[picks] + spread(picks, 2) * jitter_px, size_px, change)
        cells = (crop_losses if details.regresses_boxes else window_losses)(network, atlas, crops)
        picked = crops.sample(flags, *windows, details.step_px).float()
        losses = picked * cells.loss
        if settings.anchor:
            kept = (1 - picked) * crops.sample(anchored, *windows, details.step_px)
            losses = losses + settings.anchor * kept * _drift(original, cells)
        return (losses * cells.weight).sum() / (picked * cells.weight).sum().clamp(min=1)

    # Batch-norm statistics from a few selected crops would not represent the scenes.
    network.norms_frozen = True
    rate = details.learning_rate / LEARNING_RATE_DIVISOR
    # No KL term: the weights start at the first training's posterior, and this rate keeps them near it.
    fit(
        network,
        elbo_objective(network, loss, 0.0),
        Schedule(1, settings.steps, rate, 0.0, seed=settings.seed, orthogonal=True),
    )


def _places(
    scenes: Sequence[ScannedScene], chosen: Sequence[WindowFlags], with_found: bool
) -> tuple[Int[np.ndarray, "place 3"], Float[np.ndarray, " place"]]:
    """The scene, row and column of the windows to crop around, and the chance of each.

    Chosen targets, chosen clutter and targets that were found come up equally often.
    Otherwise misses would outnumber the rest.
    """
    pairs = list(zip(scenes, chosen, strict=True))
    kinds = [
        [flags & scene.target for scene, flags in pairs],
        [flags & ~scene.target for scene, flags in pairs],
        [scene.target & scene.alarm & with_found for scene in scenes],
    ]
    groups = [
        np.concatenate([np.insert(np.argwhere(flags), 0, index, 1) for index, flags in enumerate(kind)])
        for kind in kinds
    ]
    odds = np.concatenate([np.full(len(group), 1 / max(1, len(group))) for group in groups])
    return np.concatenate(groups), odds / odds.sum()


def _drift(original: SarNetwork, cells: CellLosses) -> torch.Tensor:
    """How far each window's classes, and its box if it shows a target, are from the first training's."""
    classes = len(original.details.classes)
    with torch.no_grad():
        before = original(cells.image).flatten(2).transpose(1, 2)
    probability = before[..., :classes].softmax(-1)
    class_drift = -(probability * cells.output[..., :classes].log_softmax(-1)).sum(-1)
    return class_drift + (1 - probability[..., 0]) * (before - cells.output)[..., classes:].square().sum(-1)


def fed_back_model(
    first: Trained,
    scenes: Sequence[ScannedScene],
    held_out: Sequence[Example],
    method: WindowChoice,
    settings: FeedbackSettings,
) -> Trained:
    """Fine-tune on all but `held_out`. The calibration and undecided threshold stay; the scores go."""
    scenes = without(scenes, held_out)
    log.info("Feeding back %d scenes in %d rounds", len(scenes), settings.rounds)
    network = feed_back(first.network, scenes, method, settings)
    if familiarity := network.details.familiarity:
        familiarity = extended(familiarity, statistics_of([scene.example for scene in scenes]), settings.seed)
        network.details = msgspec.structs.replace(network.details, familiarity=familiarity)
    sha256 = [*first.sha256, *(scene.example.sha256 for scene in scenes)]
    return replace(first, network=network, sha256=sha256, scores={})
