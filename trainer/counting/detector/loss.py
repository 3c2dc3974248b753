"""How far a detector's map is from the true one."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

Maps = Float[Tensor, "batch azimuth range"]

# Patches of (azimuth, range) cells whose sums are compared, and the weight of each size.
_PATCHES = {(8, 8): 0.25, (32, 8): 0.25, (32, 64): 0.25}


def map_loss(logits: Maps, targets: Maps) -> Float[Tensor, ""]:
    """A Poisson loss for where people are, and a loss on sums of patches for how many there are."""
    expected = logits.sigmoid()
    loss = (expected - targets * functional.logsigmoid(logits)).sum()
    errors = (expected - targets)[:, None]
    for patch, weight in _PATCHES.items():
        sums = functional.avg_pool2d(errors, patch, (patch[0] // 2, patch[1] // 2), divisor_override=1)
        loss += weight * functional.smooth_l1_loss(sums, torch.zeros_like(sums), reduction="sum", beta=0.5)
    return loss / len(logits)
