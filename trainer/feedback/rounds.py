"""Incremental retraining: each round adds the errors among new examples, with their weights, to the base."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from jaxtyping import Float, Int
from torch.nn import functional

from trainer.feedback.weighting import Weighting, error_weights
from trainer.loop import Objective, Schedule, fit

Indices = Int[torch.Tensor, " example"]
# (model, inputs, labels, weights that average 1) to a batch's loss
Loss = Callable[[torch.nn.Module, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]

_BACKGROUND_SIZE = 128
_CPU_BATCH, _GPU_BATCH = 64, 1024


@dataclass(frozen=True)
class Examples:
    """`inputs` builds a batch from indices into `labels`, so the data need not fit in memory as inputs.

    `augmented` does the same for training, if that differs. All tensors are on the model's device.
    """

    labels: Int[torch.Tensor, " example"]
    inputs: Callable[[Indices], torch.Tensor]
    augmented: Callable[[Indices], torch.Tensor] | None = None

    def batches(self, indices: Indices) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for part in indices.split(_GPU_BATCH if indices.is_cuda else _CPU_BATCH):
            yield self.inputs(part), self.labels[part]

    def right(self, model: torch.nn.Module, indices: Indices) -> torch.Tensor:
        """Whether the model's top class is the label, for each index."""
        with torch.no_grad():
            return torch.cat([model(inputs).argmax(1) == labels for inputs, labels in self.batches(indices)])


def regular_loss(
    model: torch.nn.Module, inputs: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    return (functional.cross_entropy(model(inputs), labels, reduction="none") * weights).mean()


@dataclass(frozen=True)
class Plan:
    """`schedule` is one round's, so every weighting gets the same number of steps.

    Errors are found and weighted by the model that training started from, or by the latest round's with
    `follow_model`. `score` rates validation data after each epoch, and picks the round's best.
    """

    schedule: Schedule
    weighting: Weighting = Weighting()
    batch_size: int = 128
    loss: Loss = regular_loss
    follow_model: bool = False
    score: Callable[[torch.nn.Module], float] | None = None


@dataclass(frozen=True)
class Round:
    number: int
    examined: int
    weights: Float[torch.Tensor, " error"]


def retrain_in_rounds(
    model: torch.nn.Module, examples: Examples, base: Indices, increments: Sequence[Indices], plan: Plan
) -> Iterator[Round]:
    """Train any module that gives logits, in place, and yield after each round.

    An example that is already in the training set, and is found wrong, takes its new weight.
    """
    model.eval()
    judge = model if plan.follow_model else copy.deepcopy(model)
    chosen = np.random.default_rng(plan.schedule.seed).permutation(len(base))[:_BACKGROUND_SIZE]
    background = examples.inputs(base[torch.as_tensor(chosen)])
    weights = torch.zeros(len(examples.labels), device=base.device)
    weights[base] = 1
    for number, increment in enumerate(increments, 1):
        errors = increment[~examples.right(judge, increment)] if len(increment) else increment
        if len(errors):
            weights[errors] = error_weights(judge, examples.batches(errors), background, plan.weighting)
        schedule = replace(plan.schedule, seed=plan.schedule.seed * 1000 + number)
        fit(model, _objective(model, examples, weights, plan), schedule)
        yield Round(number, len(increment), weights[errors])


def _objective(
    model: torch.nn.Module, examples: Examples, weights: torch.Tensor, plan: Plan
) -> Objective[Indices]:
    members = weights.nonzero()[:, 0]
    weights = weights / weights[members].mean()
    build = examples.augmented or examples.inputs

    def batches(random: np.random.Generator) -> Sequence[Indices]:
        wanted = plan.schedule.steps_per_epoch * plan.batch_size
        order = np.concatenate([random.permutation(len(members)) for _ in range(-(-wanted // len(members)))])
        return members[torch.as_tensor(order[:wanted])].split(plan.batch_size)

    def loss(batch: Indices) -> torch.Tensor:
        return plan.loss(model, build(batch), examples.labels[batch], weights[batch])

    return Objective(batches, loss, partial(plan.score, model) if plan.score else None)
