"""Incremental retraining: each round adds the errors among new examples, with their weights, to the base."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from jaxtyping import Float, Int
from torch.nn import functional

from trainer.feedback.weighting import Weighting, error_weights
from trainer.loop import Objective, Schedule, fit

Indices = Int[torch.Tensor, " example"]
LossFunction = Callable[[torch.nn.Module, Indices], Float[torch.Tensor, " example"]]

_BACKGROUND_SIZE = 128
_CPU_BATCH, _GPU_BATCH = 64, 1024


@dataclass(frozen=True)
class Examples:
    """`inputs` builds a batch from indices into `labels`, so the data need not fit in memory as inputs.

    All tensors are on the model's device.
    """

    labels: Int[torch.Tensor, " example"]
    inputs: Callable[[Indices], torch.Tensor]

    def batches(self, indices: Indices) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for part in indices.split(_GPU_BATCH if indices.is_cuda else _CPU_BATCH):
            yield self.inputs(part), self.labels[part]

    def right(self, model: torch.nn.Module, indices: Indices) -> torch.Tensor:
        """Whether the model's top class is the label, for each index."""
        with torch.no_grad():
            return torch.cat([model(inputs).argmax(1) == labels for inputs, labels in self.batches(indices)])

    def cross_entropy(self, model: torch.nn.Module, indices: Indices) -> Float[torch.Tensor, " example"]:
        return functional.cross_entropy(model(self.inputs(indices)), self.labels[indices], reduction="none")


@dataclass(frozen=True)
class Plan:
    """`schedule` is one round's, so every weighting gets the same number of steps.

    Errors are found and weighted by the model that training started from, or by the latest round's with
    `follow_model`. With `keep_right`, the examples that it gets right join too, with a weight of 1.
    `base_share` fixes the base's share of a batch; by default every example is equally likely.
    `losses` replaces plain cross-entropy, to augment or to add stability terms.
    """

    schedule: Schedule
    weighting: Weighting = field(default_factory=Weighting)
    batch_size: int = 128
    follow_model: bool = False
    keep_right: bool = False
    base_share: float | None = None
    losses: LossFunction | None = None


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
    error_finder = model if plan.follow_model else copy.deepcopy(model)
    chosen = np.random.default_rng(plan.schedule.seed).permutation(len(base))[:_BACKGROUND_SIZE]
    background = examples.inputs(base[torch.as_tensor(chosen)])
    weights = torch.zeros(len(examples.labels), device=base.device)
    weights[base] = 1
    for number, increment in enumerate(increments, 1):
        errors = increment[~examples.right(error_finder, increment)] if len(increment) else increment
        if plan.keep_right:
            weights[increment] = weights[increment].clamp(min=1)
        if len(errors):
            weights[errors] = error_weights(
                error_finder, examples.batches(errors), background, plan.weighting
            )
        schedule = replace(plan.schedule, seed=plan.schedule.seed * 1000 + number)
        fit(model, _objective(model, examples, base, weights, plan), schedule)
        yield Round(number, len(increment), weights[errors])


def _objective(
    model: torch.nn.Module, examples: Examples, base: Indices, weights: torch.Tensor, plan: Plan
) -> Objective[Indices]:
    members = weights.nonzero()[:, 0]
    added = members[~torch.isin(members, base)]
    sources = [(members, plan.batch_size)]
    if plan.base_share is not None and len(added):
        from_base = round(plan.base_share * plan.batch_size)
        sources = [(base, from_base), (added, plan.batch_size - from_base)]
    # Normalised, so that weights shift the loss between examples without changing its scale.
    weights = weights / sum(weights[source].mean() * rows / plan.batch_size for source, rows in sources)
    losses, steps = plan.losses or examples.cross_entropy, plan.schedule.steps_per_epoch

    def batches(random: np.random.Generator) -> Sequence[Indices]:
        parts = [_shuffled(source, steps * rows, random).view(steps, rows) for source, rows in sources]
        return torch.cat(parts, dim=1).unbind()

    return Objective(batches, lambda batch: (losses(model, batch) * weights[batch]).mean())


def _shuffled(source: Indices, wanted: int, random: np.random.Generator) -> Indices:
    """Whole passes over `source`, so that no example is drawn twice before each is drawn once."""
    passes = [random.permutation(len(source)) for _ in range(wanted // len(source) + 1)]
    return source[torch.as_tensor(np.concatenate(passes)[:wanted])]
