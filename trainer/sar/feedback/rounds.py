"""Fine-tunes a network in rounds on selected windows: after Algorithm 1 of the paper in docs/sar.md."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float, Int

from edge.recordings.splits import split_by_group
from edge.sar.details import SarDetails
from edge.sar.evaluate.scoring import Matches, score_detections
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE
from edge.sar.scanning.windows import WindowFlags
from trainer.loop import Schedule, fit
from trainer.sar.data.atlas import Atlas, Example
from trainer.sar.data.crops import place_crops, spread
from trainer.sar.feedback.selection import ScannedScene, WindowChoice, scan_examples, select_windows, without
from trainer.sar.model.draws import detector_of
from trainer.sar.model.elbo import elbo_objective
from trainer.sar.model.losses import (
    CHIP_CHANGES,
    CROP_PX,
    SHIP_CHANGES,
    crop_losses,
    window_losses,
)
from trainer.sar.model.networks import SarNetwork
from trainer.sar.novelty import adapted
from trainer.sar.training import Trained
from trainer.sar.validation import match_examples, share_gain

log = logging.getLogger(__name__)

LEARNING_RATE_DIVISOR = 6
_VALIDATION_SHARE, _FEWEST_TO_VALIDATE = 0.2, 20


@dataclass(frozen=True)
class FeedbackSettings:
    """`steps` is per round."""

    confident_share: float = 0.5
    rounds: int = 3
    steps: int = 80
    batch_size: int = 8
    seed: int = 0


def feedback_settings(details: SarDetails, **changes: int | None) -> FeedbackSettings:
    """The defaults with `changes` that are not None. A detector's batch is of crops; others' of windows."""
    defaults = FeedbackSettings() if details.regresses_boxes else FeedbackSettings(batch_size=128)
    return replace(defaults, **{name: value for name, value in changes.items() if value is not None})


def feed_back(
    network: SarNetwork, scenes: Sequence[ScannedScene], method: WindowChoice, settings: FeedbackSettings
) -> SarNetwork:
    """A copy of `network` without its novelty network, trained further on crops around chosen windows.

    Each round scans again and adds to the choice, so that errors which a round has caused are fed back too.
    Validation scenes pick the round to keep and the threshold. With few scenes, the training scenes do.
    """
    original = network.with_novelty(None).eval()
    network, validation = copy.deepcopy(original), [scene.example for scene in scenes]
    if len({example.group for example in validation}) >= _FEWEST_TO_VALIDATE:
        validation = split_by_group(validation, _VALIDATION_SHARE, settings.seed)[1]
        scenes = without(scenes, validation)
    latest, chosen = scenes, [np.zeros_like(scene.target) for scene in scenes]
    results: list[tuple[SarNetwork, list[Matches]]] = []
    for number in range(settings.rounds):
        if number and method != "all":
            latest = scan_examples(network, [scene.example for scene in scenes])
        seed = settings.seed * settings.rounds + number
        more = select_windows(latest, method, settings.confident_share, seed)
        chosen = [old | new for old, new in zip(chosen, more, strict=True)]
        _learn(network, scenes, chosen, replace(settings, seed=seed))
        results.append((copy.deepcopy(network), match_examples(detector_of(network), validation)))
    # Of equal rounds, the last.
    best, matches = max(
        reversed(results), key=lambda pair: score_detections(pair[1], DEFAULT_MIN_SCORE).ap50 or 0
    )
    share_gain(best, match_examples(detector_of(original), validation), matches)
    return best


def _learn(
    network: SarNetwork,
    scenes: Sequence[ScannedScene],
    chosen: Sequence[WindowFlags],
    settings: FeedbackSettings,
) -> None:
    details, device = network.details, network.calibration.device
    if not any(flags.any() for flags in chosen):
        return
    places, odds = _places(scenes, chosen)
    atlas = Atlas([scene.example for scene in scenes], device)
    bounds = torch.tensor(odds.cumsum(), dtype=torch.float32, device=device)
    scene_of = torch.tensor(places[:, 0], device=device)
    centre_of = torch.tensor((places[:, :0:-1] + 0.5) * details.step_px, dtype=torch.float32, device=device)

    size_px, change = (
        (CROP_PX, SHIP_CHANGES) if details.regresses_boxes else (details.window_px, CHIP_CHANGES)
    )
    if details.regresses_boxes:
        jitter_px = torch.full((settings.batch_size, 1), CROP_PX / 4, device=device)
    else:
        # A crop is one window here, so every second one is moved to a neighbour.
        jitter_px = torch.arange(settings.batch_size, device=device)[:, None] % 2 * 3.0 * size_px

    def loss() -> torch.Tensor:
        picks = torch.searchsorted(bounds, torch.rand(settings.batch_size, device=device)).clamp(
            max=len(places) - 1
        )
        crops = place_crops(scene_of[picks], centre_of[picks] + spread(picks, 2) * jitter_px, size_px, change)
        cells = (crop_losses if details.regresses_boxes else window_losses)(network, atlas, crops)
        # Every window of a crop is learned: on its errors alone, a detector calls anything bright a ship.
        return cells.per_target()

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
    scenes: Sequence[ScannedScene], chosen: Sequence[WindowFlags]
) -> tuple[Int[np.ndarray, "place 3"], Float[np.ndarray, " place"]]:
    """The scene, row and column of the windows to crop around, and the chance of each.

    Chosen targets, chosen clutter and targets that were found come up equally often.
    Otherwise misses would outnumber the rest.
    """
    pairs = list(zip(scenes, chosen, strict=True))
    kinds = [
        [flags & scene.target for scene, flags in pairs],
        [flags & ~scene.target for scene, flags in pairs],
        [scene.target & scene.alarm for scene in scenes],
    ]
    groups = [
        np.concatenate([np.insert(np.argwhere(flags), 0, index, 1) for index, flags in enumerate(kind)])
        for kind in kinds
    ]
    odds = np.concatenate([np.full(len(group), 1 / max(1, len(group))) for group in groups])
    return np.concatenate(groups), odds / odds.sum()


def fed_back_model(
    first: Trained,
    scenes: Sequence[ScannedScene],
    held_out: Sequence[Example],
    method: WindowChoice,
    settings: FeedbackSettings,
) -> Trained:
    """Fine-tune on all but `held_out`. The undecided threshold stays; the scores go."""
    scenes = without(scenes, held_out)
    log.info("Feeding back %d scenes in %d rounds", len(scenes), settings.rounds)
    network = feed_back(first.network, scenes, method, settings).with_novelty(first.network.novelty)
    network = adapted(network, [scene.example for scene in scenes], settings.rounds * settings.steps)
    sha256 = [*first.sha256, *(scene.example.sha256 for scene in scenes)]
    return replace(first, network=network, sha256=sha256, scores={})
