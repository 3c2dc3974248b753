"""Bayes by Backprop: a Gaussian posterior on each weight, sampled by local reparameterisation."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

PRIOR_SIGMA = 0.1
_INITIAL_RHO = -5.0

FeatureMaps = Float[Tensor, "batch channel row column"]


class BayesConv(nn.Conv2d):
    """`weight` and `bias` are the posterior's means. A 1 × 1 kernel is a dense layer at each position."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, padding: int = 0) -> None:
        super().__init__(inputs, outputs, kernel, padding=padding)
        # Offsets from the initial rho, so that weight decay does not inflate sigma.
        self.weight_rho = nn.Parameter(torch.zeros_like(self.weight))
        self.bias_rho = nn.Parameter(torch.zeros(outputs))

    def forward(self, maps: FeatureMaps) -> FeatureMaps:
        (_, weight_sigma), (_, bias_sigma) = self.posterior()
        variance = self._conv_forward(maps.square(), weight_sigma.square(), bias_sigma.square())
        mean = super().forward(maps)
        return mean + (variance + 1e-12).sqrt() * torch.randn_like(mean)

    def posterior(self) -> list[tuple[Tensor, Tensor]]:
        """Mean and sigma, of the weight and then of the bias."""
        assert self.bias is not None
        pairs = [(self.weight, self.weight_rho), (self.bias, self.bias_rho)]
        return [(mean, functional.softplus(rho + _INITIAL_RHO)) for mean, rho in pairs]

    def kl(self) -> Tensor:
        """KL(posterior ‖ prior), the direction that the ELBO needs."""
        terms = [
            math.log(PRIOR_SIGMA) - sigma.log() + (sigma**2 + mean**2) / (2 * PRIOR_SIGMA**2) - 0.5
            for mean, sigma in self.posterior()
        ]
        return terms[0].sum() + terms[1].sum()


def total_kl(network: nn.Module) -> Tensor | float:
    return sum((layer.kl() for layer in network.modules() if isinstance(layer, BayesConv)), 0.0)


def predictive_moments(
    draws: Float[Tensor, "batch draw class *position"],
) -> tuple[Float[Tensor, "batch class *position"], Tensor, Tensor]:
    """The mean probability, then the traces of the aleatoric and the epistemic covariance (Eq. 7)."""
    mean = draws.mean(1, keepdim=True)
    aleatoric = (draws * (1 - draws)).mean(1).sum(1)
    epistemic = (draws - mean).square().mean(1).sum(1)
    return mean[:, 0], aleatoric, epistemic
