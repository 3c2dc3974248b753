"""The paper's Label-Aware Ranked (LAR) loss and its stability training, for either network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from jaxtyping import Float, Int64
from torch import Tensor
from torch.nn import functional

from edge.counting.classifier.tracker import CLASSES
from trainer.precision import fast_maths

_NORM_PENALTY = 0.002
_MASKED = -1e4
_NOISE_STD = 0.01

LabelDistance = Literal["plain", "circular"]


@dataclass(frozen=True)
class Losses:
    """Which terms join the main loss. Both together give the paper's stability training."""

    lar: LabelDistance | None = None
    stability: bool = False

    def run(
        self,
        outputs: Callable[[Tensor], tuple[Tensor, Tensor]],
        inputs: Tensor,
        counts: Int64[Tensor, " batch"],
        disagreement: Callable[[Tensor, Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        """The logits, and the sum of these terms.

        `outputs` gives logits and embeddings. `disagreement` is the loss of noisy logits against clean ones.
        """
        size = len(inputs)
        if self.stability:
            inputs = torch.cat([inputs, inputs + _NOISE_STD * torch.randn_like(inputs)])
        with fast_maths(inputs.device):
            logits, embeddings = outputs(inputs)
        total = logits.new_zeros(())
        if self.lar:
            total = total + lar_loss(embeddings[:size], counts, self.lar).mean()
        if self.stability:
            total = total + (embeddings[:size] - embeddings[size:]).norm(dim=1).mean()
            total = total + disagreement(logits[size:], logits[:size])
        return logits[:size], total


def lar_loss(
    embeddings: Float[Tensor, "batch embedding"], counts: Int64[Tensor, " batch"], distance: LabelDistance
) -> Float[Tensor, " batch"]:
    """ln(1 + Σₙ exp(ln Δ(a,n) · fₐ·fₙ − fₐ·fₚ)) for each anchor a, averaged over its positives p.

    Each other count weighs as two negatives, so a large batch acts as many batches of one pair a count.
    """
    apart = (counts[:, None] - counts).abs()
    if distance == "circular":
        apart = torch.minimum(apart, (CLASSES - apart).abs())
    same = apart == 0
    similarity = embeddings @ embeddings.T
    pushes = apart.clamp(min=1).log() * similarity + (2 / same.sum(0)).log()
    negatives = pushes.masked_fill(same, _MASKED).logsumexp(1, keepdim=True)
    positives = same & ~torch.eye(len(counts), dtype=torch.bool, device=counts.device)
    ranked = (functional.softplus(negatives - similarity) * positives).sum(1) / positives.sum(1).clamp(min=1)
    return ranked + _NORM_PENALTY * similarity.diagonal()
