"""The evidence lower bound (ELBO) as an objective for the training loop."""

import itertools
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

from trainer.loop import Objective
from trainer.sar.model.bayes import total_kl
from trainer.sar.model.networks import SarNetwork


class _Step(nn.Module):
    def __init__(self, network: SarNetwork, likelihood_loss: Callable[[], Tensor]) -> None:
        super().__init__()
        self.network = network
        self.likelihood_loss = likelihood_loss

    def forward(self, kl_weight: Tensor) -> Tensor:
        return self.likelihood_loss() + kl_weight * total_kl(self.network)


def elbo_objective(
    network: SarNetwork,
    likelihood_loss: Callable[[], Tensor],
    kl_weight: float,
    score: Callable[[], float] | None = None,
) -> Objective[Tensor]:
    """`likelihood_loss` draws its own batch on the device, so a GPU replays the whole step as one graph."""
    weight = torch.tensor(kl_weight, device=network.calibration.device)
    step: Callable[[Tensor], Tensor] = _Step(network.train(), likelihood_loss)
    if weight.is_cuda:
        # Capture runs on a stream of its own, which torch then warns about.
        warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
        step = torch.cuda.make_graphed_callables(step, (weight,))  # type: ignore[assignment]
    # A graph reuses its output's memory.
    return Objective(lambda _: itertools.repeat(weight), lambda batch: step(batch).clone(), score)
