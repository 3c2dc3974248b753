"""Fit a counting network to pools of steps."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from trainer.counting.data.batches import Batch, Source
from trainer.counting.data.pool import Pool
from trainer.counting.model.losses import Losses, sample_losses
from trainer.counting.model.networks import CountingNetwork
from trainer.counting.model.tracking import logits_at
from trainer.loop import Objective, Schedule, fit

_MAX_SCORED_STEPS = 8192

Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Lesson:
    """Each batch joins one draw from every source. `prepare` may add to the pools before each epoch."""

    sources: Sequence[Source]
    validation: Pool | None = None
    losses: Losses = Losses()  # noqa: RUF009 (frozen)
    prepare: Callable[[int], None] | None = None


def fit_network(
    network: CountingNetwork, lesson: Lesson, schedule: Schedule, checkpoint: Path | None = None
) -> None:
    """Train `network` where it lies, and leave it with the weights that did best on validation."""

    def batches(random: np.random.Generator) -> Iterator[tuple[Batch, ...]]:
        return zip(*(source(random) for source in lesson.sources), strict=True)

    def loss(draws: tuple[Batch, ...]) -> torch.Tensor:
        inputs, counts, density = (_joined(parts, network.device) for parts in zip(*draws, strict=True))
        return sample_losses(network, inputs, counts, lesson.losses, density).mean()

    def score() -> float:
        assert lesson.validation is not None
        return expected_accuracy(network, lesson.validation)

    fit(
        network,
        Objective(batches, loss, score if lesson.validation else None, lesson.prepare),
        schedule,
        checkpoint,
    )


def weights_of(network: CountingNetwork) -> Weights:
    return copy.deepcopy(network.state_dict())


def blend(network: CountingNetwork, start: Weights, tuned: Weights, share: float) -> None:
    """Set the weights `share` of the way from `start` to `tuned`."""
    floats = {
        name: start[name].to(new).lerp(new, share) for name, new in tuned.items() if new.is_floating_point()
    }
    network.load_state_dict(tuned | floats)


def expected_accuracy(network: CountingNetwork, pool: Pool) -> float:
    """The mean probability given to the true count: smoother than accuracy, and bounded, unlike the loss."""
    steps = pool.labelled
    steps = steps[:: -(-len(steps) // _MAX_SCORED_STEPS)]
    probabilities = torch.from_numpy(logits_at(network, pool, steps)).softmax(1)
    return probabilities[np.arange(len(steps)), pool.counts[steps]].mean().item()


def _joined(parts: Sequence[torch.Tensor], device: torch.device) -> torch.Tensor:
    return (parts[0] if len(parts) == 1 else torch.cat(list(parts))).to(device)
