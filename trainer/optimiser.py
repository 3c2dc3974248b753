"""AdamW, with Muon's orthogonalised steps for convolutions when a network trains from scratch."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from trainer.precision import fast_dtype

_MOMENTUM = 0.95
# Five rounds of this odd polynomial take every singular value to about 1 (Jordan and others, 2024).
_ROUNDS, _POLYNOMIAL = 5, (3.4445, -4.775, 2.0315)
# The root mean square of AdamW's steps. Matching it lets both share a learning rate.
_STEP_SIZE = 0.2
_FEWEST_FILTERS = 16


class Optimiser(torch.optim.AdamW):
    """With `orthogonal`, a convolution's update is orthogonalised, so every direction gets an equal step.

    torch's own Muon takes no convolutions, and needs a second optimiser for the other weights.
    """

    def __init__(self, model: torch.nn.Module, weight_decay: float, orthogonal: bool) -> None:
        weights = list(model.parameters())
        super().__init__(weights, weight_decay=weight_decay, fused=weights[0].is_cuda or None)
        self._kernels = [
            layer.weight
            for layer in model.modules()
            if orthogonal and type(layer) is torch.nn.Conv2d and layer.out_channels >= _FEWEST_FILTERS
        ]

    @torch.no_grad()
    def step_at(self, learning_rate: float) -> None:
        settings = self.param_groups[0]
        settings["lr"] = learning_rate
        for kernel in self._kernels:
            gradient, kernel.grad = kernel.grad, None  # so that AdamW skips it
            assert gradient is not None
            # AdamW refuses to load a state that has no "step".
            state = self.state[kernel] = self.state[kernel] or {
                "momentum": torch.zeros_like(kernel),
                "step": torch.zeros(()),
            }
            state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
            direction = orthogonalised(gradient.lerp(state["momentum"], _MOMENTUM).flatten(1))
            size = learning_rate * _STEP_SIZE * math.sqrt(max(direction.shape))
            kernel.mul_(1 - learning_rate * settings["weight_decay"])
            kernel.sub_(direction.reshape(kernel.shape), alpha=size)
        self.step()


def orthogonalised(matrix: Float[Tensor, "row column"]) -> Float[Tensor, "row column"]:
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = (matrix / (matrix.norm() + 1e-12)).to(fast_dtype(matrix.device))
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
