"""Fine-tune a counting network on a site's errors, replaying simulated scenes so that it does not forget."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from edge.counting import MAX_COUNT
from edge.errors import RadarEdgeError
from trainer.counting.data.batches import augmented
from trainer.counting.data.pool import Pool, Steps
from trainer.counting.data.runs import Run
from trainer.counting.model.losses import Losses, density_loss, sample_losses
from trainer.counting.model.networks import CountingNetwork
from trainer.feedback import Examples, Plan, Round, Weighting, retrain_in_rounds
from trainer.loop import Schedule
from trainer.precision import fast_maths

_BATCH_SIZE = 64
_MAX_EXAMINED_STEPS = 10_000
_BASE_SHARE = 0.5
_REPLAY_WEIGHT = 6.0
_SUPERPOSED_SHARE = 0.8


@dataclass(frozen=True)
class Tuning:
    """`steps` are each round's."""

    weighting: Weighting = field(default_factory=Weighting)
    stability: bool = False
    rounds: int = 3
    steps: int = 300
    learning_rate: float = 1e-3
    seed: int = 0


def fine_tune(
    network: CountingNetwork, base: Iterable[Run], site: Iterable[Run], tuning: Tuning
) -> Iterator[Round]:
    """Every round looks at all of the site's frames again, for those that the latest model gets wrong."""
    pool = Pool(base, network.device)
    first_site_step = len(pool)
    pool.add(site)
    replayed, own = np.split(pool.labelled, [np.searchsorted(pool.labelled, first_site_step)])
    if not len(own):
        raise RadarEdgeError("The training groups have no labelled frame that can be counted. Label more.")
    own = own[:: -(-len(own) // _MAX_EXAMINED_STEPS)]
    base_steps, site_steps = (torch.from_numpy(steps).to(pool.device) for steps in (replayed, own))
    plan = Plan(
        Schedule(1, tuning.steps, tuning.learning_rate, weight_decay=0, seed=tuning.seed),
        tuning.weighting,
        _BATCH_SIZE,
        follow_model=True,
        keep_right=True,
        base_share=_BASE_SHARE,
        losses=_ReplayLosses(network, pool, own, tuning),
    )
    return retrain_in_rounds(network, examples_of(pool), base_steps, [site_steps] * tuning.rounds, plan)


def examples_of(pool: Pool) -> Examples:
    return Examples(
        torch.from_numpy(pool.counts).to(pool.device), lambda steps: pool.inputs(steps.cpu().numpy())
    )


class _ReplayLosses:
    """Site frames learn their labels. Base frames learn the serving model's answers.

    That model has seen far more scenes than can be replayed, so its answers keep what it knows.
    """

    def __init__(self, network: CountingNetwork, pool: Pool, site_steps: Steps, tuning: Tuning) -> None:
        self._serving = copy.deepcopy(network).eval()
        self._pool, self._site_steps = pool, site_steps
        self._losses = Losses("plain", stability=True) if tuning.stability else Losses()
        self._random = np.random.default_rng(tuning.seed)

    def __call__(self, network: torch.nn.Module, batch: Tensor) -> Float[Tensor, " batch"]:
        assert isinstance(network, CountingNetwork)
        network.eval()  # the normalisation keeps the statistics of all those scenes
        steps = batch.cpu().numpy()
        is_site = steps >= self._site_steps[0]
        losses = torch.zeros(len(steps), device=batch.device)
        if (~is_site).any():
            losses[np.flatnonzero(~is_site)] = self._replayed(network, steps[~is_site])
        if is_site.any():
            rows, inputs, counts = self._crowded(steps[is_site])
            losses[np.flatnonzero(is_site)[rows]] = sample_losses(network, inputs, counts, self._losses)
        return losses

    def _replayed(self, network: CountingNetwork, steps: Steps) -> Float[Tensor, " batch"]:
        inputs = augmented(self._pool, steps, steps[:0], self._random).inputs
        with fast_maths(inputs.device):
            with torch.no_grad():
                wanted = self._serving.outputs(inputs)
            found = network.outputs(inputs)
        losses = functional.cross_entropy(found.logits, wanted.logits.softmax(1), reduction="none")
        if found.density is not None and wanted.density is not None:
            losses = losses + density_loss(found.density, wanted.density)
        return _REPLAY_WEIGHT * losses

    def _crowded(self, steps: Steps) -> tuple[Steps, Tensor, Tensor]:
        """Echoes add, so two moments of one site make a scene that a few minutes of labels never showed."""
        pool, random = self._pool, self._random
        partners = random.choice(self._site_steps, len(steps))
        joined = (
            (random.random(len(steps)) < _SUPERPOSED_SHARE)
            & (pool.profile_ids[steps] == pool.profile_ids[partners])
            & (pool.counts[steps] + pool.counts[partners] <= MAX_COUNT)
        )
        rows = np.argsort(~joined, kind="stable")
        inputs, counts, _ = augmented(pool, steps[rows], partners[joined], random, vary_gain=False)
        return rows, inputs, counts
