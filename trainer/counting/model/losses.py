"""Cross-entropy, the Label-Aware Ranked (LAR) loss, stability training and the density target."""

from dataclasses import dataclass
from typing import Literal

import torch
from jaxtyping import Float, Int64
from torch import Tensor
from torch.nn import functional

from edge.counting.classifier.tracker import CLASSES
from trainer.counting.model.networks import CountingNetwork, Outputs
from trainer.precision import fast_maths

_NORM_PENALTY = 0.002
_MASKED = -1e4

LabelDistance = Literal["plain", "circular"]


@dataclass(frozen=True)
class Losses:
    """Which terms join cross-entropy. With both, they are the four losses of stability training."""

    lar: LabelDistance | None = None
    stability: bool = False


def sample_losses(
    network: CountingNetwork,
    inputs: Float[Tensor, "batch plane row range"],
    counts: Int64[Tensor, " batch"],
    losses: Losses,
    density: Float[Tensor, "batch range"] | None = None,
) -> Float[Tensor, " batch"]:
    """One loss a sample, for the caller to weight. Rows of `density` are NaN where places are unknown."""
    if losses.stability:
        inputs = torch.cat([inputs, inputs + network.noise_std * torch.randn_like(inputs)])
    with fast_maths(inputs.device):
        both = network.outputs(inputs)
    clean = Outputs(*(part if part is None else part[: len(counts)] for part in both))  # type: ignore[arg-type]
    total = functional.cross_entropy(clean.logits, counts, reduction="none")
    if losses.lar:
        total = total + lar_loss(clean.embedding, counts, losses.lar)
    if losses.stability:
        total = total + (clean.embedding - both.embedding[len(counts) :]).norm(dim=1)
        noisy_logits = both.logits[len(counts) :]
        total = total + functional.cross_entropy(noisy_logits, clean.logits.softmax(1), reduction="none")
    if density is not None and clean.density is not None:
        total = total + density_loss(clean.density, density)
    return total


def lar_loss(
    embeddings: Float[Tensor, "batch embedding"], counts: Int64[Tensor, " batch"], distance: LabelDistance
) -> Float[Tensor, " batch"]:
    """ln(1 + Σₙ exp(ln Δ(a,n) · fₐ·fₙ − fₐ·fₚ)) for each anchor a, averaged over its positives p.

    Each other count weighs as two negatives, so a large batch acts as many batches of one pair a count.
    """
    apart = (counts[:, None] - counts).abs()
    if distance == "circular":
        apart = torch.minimum(apart, CLASSES - apart)
    same = apart == 0
    similarity = embeddings @ embeddings.T
    pushes = apart.clamp(min=1).log() * similarity + (2 / same.sum(0)).log()
    negatives = pushes.masked_fill(same, _MASKED).logsumexp(1, keepdim=True)
    positives = same & ~torch.eye(len(counts), dtype=torch.bool, device=counts.device)
    ranked = (functional.softplus(negatives - similarity) * positives).sum(1) / positives.sum(1).clamp(min=1)
    return ranked + _NORM_PENALTY * similarity.diagonal()


def density_loss(
    predicted: Float[Tensor, "batch coarse_range"], target: Float[Tensor, "batch range"]
) -> Float[Tensor, " batch"]:
    """The Poisson deviance of people per range cell."""
    known = ~target[:, 0].isnan()
    target = target.nan_to_num().unflatten(1, (predicted.shape[1], -1)).sum(2)
    return (predicted - target + torch.xlogy(target, target / (predicted + 1e-6) + 1e-12)).sum(1) * known
