"""The one training loop: seeded, with early stopping, a time budget and resume."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch

from edge.errors import RadarEdgeError
from edge.progress import progress_bar
from trainer import distributed
from trainer.checkpoint import TrainingState, load_checkpoint, save_checkpoint
from trainer.distributed import training_device
from trainer.optimiser import Optimiser

__all__ = ["Objective", "Schedule", "fit", "training_device"]

log = logging.getLogger(__name__)

Batch = TypeVar("Batch")

_WARM_UP_SHARE = 0.05
_MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True)
class Schedule:
    """The learning rate warms up, then decays to zero by the last step or `max_seconds`, whichever is first.

    Training stops early after `patience` epochs without a better score. `orthogonal` updates convolutions
    with Muon instead of AdamW.
    """

    epochs: int
    steps_per_epoch: int
    learning_rate: float = 1e-3
    weight_decay: float = 1e-2
    patience: int | None = None
    max_seconds: float = math.inf
    seed: int = 0
    orthogonal: bool = False


@dataclass(frozen=True)
class Objective(Generic[Batch]):
    """`batches` gives an epoch's batches, drawn with the generator that it is handed.

    `loss` moves a batch to the model's device itself. `score` rates held-out data: higher is better.
    `prepare` runs before each epoch, and is told how many are done.
    """

    batches: Callable[[np.random.Generator], Iterable[Batch]]
    loss: Callable[[Batch], torch.Tensor]
    score: Callable[[], float] | None = None
    prepare: Callable[[int], None] | None = None


def fit(
    model: torch.nn.Module, objective: Objective[Batch], schedule: Schedule, checkpoint: Path | None = None
) -> TrainingState:
    """Train `model` on its current device, and leave it in eval mode with its best weights.

    `checkpoint` is written after each epoch, and resumed if it exists. Under torchrun, each process draws
    its own batches, as many as the others. All end with the same weights; save the first process's model.
    """
    optimiser = Optimiser(model, schedule.weight_decay, schedule.orthogonal)
    state = TrainingState()
    if checkpoint and checkpoint.exists():
        state = load_checkpoint(checkpoint, model, optimiser)
        log.info("Resuming after epoch %d", state.epochs_done)
    if distributed.mean(state.epochs_done) != state.epochs_done:
        raise RadarEdgeError(f"Only some processes see {checkpoint}. Put it on storage that they all share.")
    objective = replace(objective, loss=distributed.synchronised(model, objective.loss))
    while not _finished(state, schedule):
        started_s = time.monotonic()
        if objective.prepare:
            objective.prepare(state.epochs_done)
        loss = _train_epoch(model, objective, schedule, optimiser, state, started_s - state.seconds)
        model.eval()
        with torch.no_grad():
            score = distributed.mean(objective.score()) if objective.score else None
        state.record_epoch(model, score, distributed.mean(time.monotonic() - started_s))
        rating = "" if score is None else f", score {score:.4f}"
        log.info("Epoch %d of %d: loss %.4f%s", state.epochs_done, schedule.epochs, loss, rating)
        if checkpoint and distributed.rank() == 0:
            save_checkpoint(checkpoint, model, optimiser, state)
    if state.seconds >= schedule.max_seconds and state.epochs_done < schedule.epochs:
        log.info("The time limit fitted the schedule into %d of its epochs", state.epochs_done)
    if state.best_weights:
        model.load_state_dict(state.best_weights)
    model.eval()
    return state


def _finished(state: TrainingState, schedule: Schedule) -> bool:
    stalled = schedule.patience is not None and state.epochs_done - state.best_epoch >= schedule.patience
    return stalled or state.epochs_done >= schedule.epochs or state.seconds >= schedule.max_seconds


def _train_epoch(
    model: torch.nn.Module,
    objective: Objective[Batch],
    schedule: Schedule,
    optimiser: Optimiser,
    state: TrainingState,
    origin_s: float,
) -> float:
    # Seeded by epoch, so that a resumed run repeats an uninterrupted one.
    random = np.random.default_rng([schedule.seed, state.epochs_done, distributed.rank()])
    torch.manual_seed(int(random.integers(2**62)))
    model.train()
    losses = []
    with progress_bar(distributed.rank() == 0) as bar:
        batches = itertools.islice(objective.batches(random), schedule.steps_per_epoch)
        title = f"Epoch {state.epochs_done + 1}"
        for step, batch in enumerate(bar.track(batches, schedule.steps_per_epoch, description=title)):
            done_by_steps = (state.epochs_done + (step + 0.5) / schedule.steps_per_epoch) / schedule.epochs
            done_by_time = distributed.mean((time.monotonic() - origin_s) / schedule.max_seconds)
            done = min(1.0, max(done_by_steps, done_by_time))
            shape = min(1.0, done / _WARM_UP_SHARE) * (1 + math.cos(math.pi * done)) / 2
            loss = objective.loss(batch)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), _MAX_GRADIENT_NORM)
            optimiser.step_at(schedule.learning_rate * shape)
            losses.append(loss.detach())
            if done >= 1:
                break
    mean_loss = distributed.mean(torch.stack(losses).mean().item())
    if not math.isfinite(mean_loss):
        raise RadarEdgeError(f"Training diverged in epoch {state.epochs_done + 1}. Lower the learning rate.")
    return mean_loss
