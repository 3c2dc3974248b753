"""Trains a SAR network on labelled examples, and exports it as a model folder."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import torch

from edge.errors import RadarEdgeError
from edge.recordings.splits import split_by_group
from edge.runtime import ModelCard
from edge.sar.details import RECIPE, TASK, SarDetails
from edge.sar.scanning.detector import Detector, load_sar_model
from trainer.export import export_model, load_weights
from trainer.loop import Schedule, fit, training_device
from trainer.sar.data.atlas import Atlas, Example
from trainer.sar.model.draws import graph_of
from trainer.sar.model.elbo import elbo_objective
from trainer.sar.model.losses import batch_loss
from trainer.sar.model.networks import SarNetwork
from trainer.sar.novelty import familiarised
from trainer.sar.settings import SarSettings
from trainer.sar.validation import calibrate, validate

log = logging.getLogger(__name__)

CROPS_AN_EXAMPLE = 4
_MIN_EXAMPLES = 4


@dataclass(frozen=True)
class Trained:
    network: SarNetwork
    sha256: Sequence[str]
    scores: dict[str, float]
    name: str = ""
    description: str = ""

    def export(self, folder: Path) -> ModelCard:
        details = self.network.details
        card = ModelCard(
            name=self.name or f"sar-{details.network}",
            task=TASK,
            recipe=RECIPE,
            description=self.description,
            details=msgspec.to_builtins(details),
            training_data_sha256=sorted(set(self.sha256)),
            scores=self.scores,
        )
        return export_model(graph_of(self.network), self.network, card, folder)


def new_network(details: SarDetails) -> SarNetwork:
    torch.manual_seed(details.seed)
    return _on_device(SarNetwork(details))


def load_trained(path: Path | None) -> Trained:
    model = load_sar_model(path, "cpu")
    network = SarNetwork(Detector.of(model).details)
    load_weights(network, model.folder)
    card = model.card
    return Trained(
        _on_device(network).eval(), card.training_data_sha256, card.scores, card.name, card.description
    )


def split_examples(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[list[Example], list[Example]]:
    with_targets = {example.group for example in examples if example.classes.any()}
    if len(with_targets) >= _MIN_EXAMPLES:
        rest, held_out = split_by_group(examples, share, seed)
        if all(any(example.classes.any() for example in part) for part in (rest, held_out)):
            return list(rest), list(held_out)
    raise RadarEdgeError(
        f"Only {len(with_targets)} different images show a target, too few to hold some out. Label more."
    )


def train(
    examples: Sequence[Example],
    classes: tuple[str, ...],
    settings: SarSettings,
    checkpoint: Path | None = None,
) -> Trained:
    """Stops early, calibrates and scores on examples that it holds out."""
    rest, held_out = split_examples(examples, settings.validation_share, settings.seed)
    network = new_network(settings.details(classes))
    device = network.calibration.device
    atlas, held_out_atlas = Atlas(rest, device), Atlas(held_out, device)
    log.info("Training on %d images and validating on %d, on %s", len(rest), len(held_out), device)

    def loss(source: Atlas) -> torch.Tensor:
        return batch_loss(network, source, settings.batch_size, settings.decoy_share)

    def score() -> float:
        # The same crops each epoch.
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(settings.seed)
            losses = [loss(held_out_atlas) for _ in range(_steps(held_out, settings))]
        return -torch.stack(losses).mean().item()

    steps = _steps(rest, settings)
    kl_weight = settings.kl_weight / (steps * settings.batch_size)
    schedule = Schedule(
        epochs=settings.epochs,
        steps_per_epoch=steps,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        patience=settings.patience or max(5, settings.epochs // 3),
        max_seconds=settings.max_seconds,
        seed=settings.seed,
        orthogonal=True,
    )
    state = fit(network, elbo_objective(network, lambda: loss(atlas), kl_weight, score), schedule, checkpoint)
    log.info("Scoring the %d held-out images with fixed draws", len(held_out))
    if not held_out[0].is_chip:
        calibrate(network, held_out)
    if network.details.regresses_boxes and settings.novelty_steps:
        # A short training is not followed by a long one.
        network = familiarised(
            network, rest, held_out, min(settings.novelty_steps, steps * state.epochs_done)
        )
    assert state.best_score is not None
    scores = validate(network, held_out) | {"validation_loss": -state.best_score, "epochs": state.epochs_done}
    return Trained(network, [example.sha256 for example in examples], scores)


def familiarise(first: Trained, examples: Sequence[Example], steps: int) -> Trained:
    """The last stage of `train` alone, on the same split, for a detector that was trained on `examples`."""
    network = first.network
    rest, held_out = split_examples(examples, SarSettings.validation_share, network.details.seed)
    network = familiarised(network, rest, held_out, steps)
    sha256 = [*first.sha256, *(example.sha256 for example in examples)]
    return replace(first, network=network, sha256=sha256, scores=first.scores | validate(network, held_out))


def _steps(examples: Sequence[Example], settings: SarSettings) -> int:
    """A scene with many targets counts as several examples."""
    count = max(len(examples), sum(len(example.boxes) for example in examples) // 2)
    return math.ceil(CROPS_AN_EXAMPLE * count / settings.batch_size)


def _on_device(network: SarNetwork) -> SarNetwork:
    network.to(training_device()).trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network
