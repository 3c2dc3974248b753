"""Fits a detector to takes whose labels are counts, beside simulated scenes."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge.counting.evidence.grid import AZIMUTH_STEP, GRID_SHAPE, RANGE_STEP_M, GridMap
from edge.counting.evidence.history import DetectorInput
from edge.errors import RadarEdgeError
from trainer.counting.data.takes import Take
from trainer.counting.detector import examples
from trainer.counting.detector.augment import augmented
from trainer.counting.detector.loss import map_loss
from trainer.counting.detector.network import Detector
from trainer.counting.learning.losses import Losses
from trainer.loop import Objective
from trainer.precision import fast_maths

_MOST_SHIFT_CELLS, _MOST_TURN_CELLS = 2, 1
_MOST_SHIFT_CELLS_WITHOUT_ANGLE = 4
_COUNT_WEIGHT = 3.0


class StepIndex(NamedTuple):
    """A take's index, and a step of that take."""

    take: int
    step: int


@dataclass
class Curriculum:
    """What a batch is drawn from: an equal share from `recorded` with `crowds`, and from `simulated`.

    With a `teacher`, simulated scenes teach its maps instead of the true ones. It has seen far more scenes
    than can be replayed, so that keeps what it knows. `weights` says how much more often a recorded step is
    drawn than others, and `cell_weights` how much more its cells count.
    """

    recorded: Sequence[Take] = ()
    crowds: Sequence[Take] = ()
    simulated: Sequence[Take] = ()
    teacher: Detector | None = None
    losses: Losses = field(default_factory=Losses)
    batch_size: int = 32
    augment: bool = True
    weights: Mapping[StepIndex, float] = field(default_factory=dict)
    cell_weights: Mapping[StepIndex, GridMap] = field(default_factory=dict)


class _Example(NamedTuple):
    """Without a `target`, only the count is known."""

    evidence: DetectorInput
    target: GridMap | None
    people: int
    cell_weights: GridMap | None = None


def objective(network: Detector, curriculum: Curriculum) -> Objective[list[_Example]]:
    """It reads `curriculum` anew in each epoch."""
    return Objective(
        lambda random: _batches(curriculum, random), lambda batch: _loss(network, curriculum, batch)
    )


def _batches(curriculum: Curriculum, random: np.random.Generator) -> Iterator[list[_Example]]:
    takes = [*curriculum.recorded, *curriculum.crowds]
    steps = [StepIndex(index, step) for index, take in enumerate(takes) for step in take.labelled]
    if not steps and not curriculum.simulated:
        raise RadarEdgeError("No labelled frame is free of faults. Check them with `radaredge replay`.")
    # Each count is drawn equally often, and a synthesised one half as often as a recorded one.
    kinds = [(takes[index].counts[step], index >= len(curriculum.recorded)) for index, step in steps]
    sizes = Counter(kinds)
    shares = [
        curriculum.weights.get(step, 1.0) / sizes[kind] / (1 + kind[1])
        for step, kind in zip(steps, kinds, strict=True)
    ]
    chances = np.divide(shares, sum(shares))
    simulated = _simulated_rows(curriculum)
    while True:
        drawn = random.choice(len(steps), curriculum.batch_size - simulated, p=chances) if steps else ()
        yield [
            *(_simulated(curriculum, random) for _ in range(simulated)),
            *(_recorded(takes, steps[index], curriculum, random) for index in drawn),
        ]


def _simulated_rows(curriculum: Curriculum) -> int:
    return curriculum.batch_size // (2 if curriculum.recorded else 1) if curriculum.simulated else 0


def _simulated(curriculum: Curriculum, random: np.random.Generator) -> _Example:
    scene = curriculum.simulated[int(random.integers(len(curriculum.simulated)))]
    if curriculum.augment:
        evidence, target = augmented(scene, curriculum.simulated, random)
    else:
        step = int(random.integers(len(scene.counts)))
        evidence = examples.step_input(scene, step)
        target = examples.target_map(examples.people_at(scene, step), scene.has_angle)
    return _Example(evidence, target, round(float(target.sum())))


def _recorded(
    takes: Sequence[Take], at: StepIndex, curriculum: Curriculum, random: np.random.Generator
) -> _Example:
    """Moved only a little: where a room's ghosts lie, and how strong its echoes are, is evidence."""
    take, step = takes[at.take], at.step
    turn, shift = 0, 0
    if curriculum.augment:
        turn = int(random.integers(-_MOST_TURN_CELLS, _MOST_TURN_CELLS + 1)) * take.has_angle
        most = _MOST_SHIFT_CELLS if take.has_angle else _MOST_SHIFT_CELLS_WITHOUT_ANGLE
        shift = int(random.integers(-most, most + 1))
    windows = np.roll(examples.step_windows(take, step), (turn, shift), axis=(2, 3)) * take.watched
    evidence = take.recipe.detector_input(windows, step + 1, take.watched, take.resolution)
    target = None
    if take.places[step] is not None:
        people = examples.people_at(take, step) + np.array([shift * RANGE_STEP_M, turn * AZIMUTH_STEP])
        target = examples.target_map(people, take.has_angle) * take.watched
    if (cell_weights := curriculum.cell_weights.get(at)) is not None:
        cell_weights = np.roll(cell_weights, (turn, shift), axis=(0, 1))
    return _Example(evidence, target, take.counts[step] or 0, cell_weights)


def _loss(network: Detector, curriculum: Curriculum, batch: Sequence[_Example]) -> Tensor:
    device, recipe = (
        next(network.parameters()).device,
        (curriculum.recorded or curriculum.simulated)[0].recipe,
    )
    unknown, unweighted = np.full(GRID_SHAPE, math.nan, np.float32), np.zeros(GRID_SHAPE, np.float32)
    pairs = ((each.evidence, unknown if each.target is None else each.target) for each in batch)
    inputs, targets = (each.to(device) for each in examples.batch_of(pairs, len(batch), recipe))
    counts = torch.tensor([each.people for each in batch], device=device)
    if curriculum.teacher and (rows := _simulated_rows(curriculum)):
        with torch.no_grad(), fast_maths(device):
            targets[:rows] = curriculum.teacher(inputs[:rows])
    logits, loss = curriculum.losses.run(
        lambda inputs: _logits_and_embeddings(network, inputs),
        inputs,
        counts,
        lambda noisy, clean: map_loss(noisy, clean.sigmoid().detach()),
    )
    # Where only the count is known, the target is the network's own map, scaled to sum to it.
    shape = functional.logsigmoid(logits.detach()).flatten(1).softmax(1).view_as(logits)
    targets = torch.where(targets.isnan(), shape * counts[:, None, None], targets)
    if curriculum.cell_weights:
        extra = np.stack([unweighted if each.cell_weights is None else each.cell_weights for each in batch])
        by_cell = logits.sigmoid() - targets * functional.logsigmoid(logits)
        loss = loss + (by_cell * torch.from_numpy(extra).to(device)).sum() / len(batch)
    # A label is surer than the places that were found for it.
    own = slice(_simulated_rows(curriculum), None)
    sums = logits[own].sigmoid().sum((1, 2)), counts[own].float()
    miscount = functional.smooth_l1_loss(*sums, reduction="sum", beta=0.5) / len(batch)
    return loss + map_loss(logits, targets) + _COUNT_WEIGHT * miscount


def _logits_and_embeddings(network: Detector, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The embedding is the mean of the features that the network's coarse half gives."""
    features: list[Tensor] = []
    with network.coarse.register_forward_hook(lambda _, __, output: features.append(output.mean((2, 3)))):
        return network.logits(inputs), features[0].float()
