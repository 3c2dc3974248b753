"""Fit a detector to simulated scenes."""

from collections.abc import Sequence
from pathlib import Path

import torch

from trainer.counting.detector.augment import batches
from trainer.counting.detector.examples import Batch, plain_batch
from trainer.counting.detector.loss import map_loss
from trainer.counting.detector.network import Detector
from trainer.counting.detector.scenes import Scene
from trainer.loop import Objective, Schedule, fit
from trainer.precision import fast_maths

BATCH_SIZE = 64


def fit_detector(
    network: Detector,
    scenes: Sequence[Scene],
    validation: Sequence[Scene],
    schedule: Schedule,
    checkpoint: Path | None = None,
) -> None:
    """Train it on its own device, and keep the weights whose loss on `validation` is the least."""
    device = next(network.parameters()).device
    checks = [
        plain_batch(validation[first : first + BATCH_SIZE]) for first in range(0, len(validation), BATCH_SIZE)
    ]

    def loss(batch: Batch) -> torch.Tensor:
        with fast_maths(device):
            logits = network.logits(batch.inputs.to(device))
        return map_loss(logits, batch.targets.to(device))

    def score() -> float:
        return -torch.stack([loss(batch) for batch in checks]).mean().item()

    objective = Objective(lambda random: batches(scenes, BATCH_SIZE, random), loss, score if checks else None)
    fit(network, objective, schedule, checkpoint)
