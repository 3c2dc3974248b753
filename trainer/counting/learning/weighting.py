"""How much more the steps that a detector miscounts weigh in training, and which of their cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from edge.counting.evidence.history import CONTEXT
from trainer.counting.data.takes import Take
from trainer.counting.detector.examples import step_input
from trainer.counting.detector.network import Detector
from trainer.counting.learning.fitting import Curriculum, StepIndex
from trainer.counting.learning.tracking import Detected
from trainer.feedback import Weighting, error_weights, shap_maps

WEIGHTINGS = ("equal", "probability", "localised", "masked", "cells")

_MOST_ERRORS, _BATCH_SIZE = 192, 32
_SAMPLES = 4
_SUM_SPREAD = 0.5
_CELL_EXTRA = 2.0


class CountScores(torch.nn.Module):
    """A detector as a classifier, which is what the paper weighs: counts near the map's sum score best."""

    def __init__(self, network: Detector, classes: int) -> None:
        super().__init__()
        self.network, self.classes = network, classes

    def forward(self, evidence: Tensor) -> Float[Tensor, "batch count"]:
        people = self.network(evidence).sum((1, 2))[:, None]
        return -(((people - torch.arange(self.classes, device=people.device)) / _SUM_SPREAD) ** 2) / 2


def miscounted(runs: Sequence[Detected]) -> list[StepIndex]:
    """The steps whose detections do not add up to their label."""
    return [
        StepIndex(index, step)
        for index, (take, found, _) in enumerate(runs)
        for step in take.labelled
        if round(sum(each.score for each in found[step])) != take.counts[step]
    ]


def weighted(
    curriculum: Curriculum, network: Detector, errors: Sequence[StepIndex], method: str, seed: int
) -> Curriculum:
    """The curriculum with its errors weighted. Only some weights are computed; the rest get their mean."""
    if method == "equal" or not errors:
        return curriculum
    takes, device = curriculum.recorded, next(network.parameters()).device
    sample = errors[:: -(-len(errors) // _MOST_ERRORS)]
    inputs = _inputs(takes, sample).to(device)
    counts = torch.tensor([takes[index].counts[step] for index, step in sample], device=device)
    if method == "cells":
        excess = network(inputs).detach().sum((1, 2)) - counts
        # Cells that argue for a false person, or that should argue for a missed one.
        blame = people_shap(network, inputs, _SAMPLES, seed)
        blame = torch.where(excess[:, None, None] > 0, blame, blame.abs()).clamp(min=0)
        blame = functional.avg_pool2d(blame, 3, stride=1, padding=1)
        blame *= _CELL_EXTRA / blame.amax((1, 2), keepdim=True).clamp(min=1e-9)
        cell_weights = dict(zip(sample, blame.cpu().numpy(), strict=True))
        return replace(curriculum, cell_weights=cell_weights, weights=dict.fromkeys(sample, 2.0))
    logits = CountScores(network, int(counts.max()) + 3)
    usual = [StepIndex(index, step) for index, take in enumerate(takes) for step in take.labelled]
    background = _inputs(takes, usual[:: -(-len(usual) // _BATCH_SIZE)]).to(device)
    batches = zip(inputs.split(_BATCH_SIZE), counts.split(_BATCH_SIZE), strict=True)
    found = error_weights(logits, batches, background, Weighting(method, samples=_SAMPLES, seed=seed))  # type: ignore[arg-type]
    weights = dict.fromkeys(errors, found.mean().item()) | dict(zip(sample, found.tolist(), strict=True))
    return replace(curriculum, weights=weights)


def people_shap(
    network: Detector, inputs: Float[Tensor, "batch channel azimuth range"], samples: int, seed: int
) -> Float[Tensor, "batch azimuth range"]:
    """How many people each cell's echoes add to the map's sum, against a room without echoes."""
    silence = inputs[:1].clone()
    silence[:, : -len(CONTEXT)] = 0
    only = torch.zeros((len(inputs), 1), dtype=torch.long, device=inputs.device)
    maps = shap_maps(lambda each: network(each).sum((1, 2))[:, None], inputs, only, silence, samples, seed)
    return maps[:, 0, : -len(CONTEXT)].sum(1)


def _inputs(takes: Sequence[Take], steps: Sequence[StepIndex]) -> Tensor:
    return torch.from_numpy(np.stack([step_input(takes[index], step) for index, step in steps]))
