"""SHAP values by expected gradients, from captum: batched and seeded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from jaxtyping import Float, Int

Forward = Callable[[torch.Tensor], torch.Tensor]

_CPU_PASS_VALUES, _GPU_PASS_VALUES = 2**21, 2**24


def shap_maps(
    outputs: Forward,
    inputs: Float[torch.Tensor, "batch *feature"],
    classes: Int[torch.Tensor, "batch wanted"],
    background: Float[torch.Tensor, "reference *feature"],
    samples: int,
    seed: int = 0,
) -> Float[torch.Tensor, "batch wanted *feature"]:
    """A map for each wanted class of each input. It sums to the output minus the background's mean output.

    That holds in expectation: the error falls as 1 / sqrt(`samples`). An input's classes share their
    draws, so the difference between two maps is far less noisy than either.
    """
    from captum.attr import GradientShap  # slow to load, and only one weighting needs it

    def total(points: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        """Rows are independent, so one sum gives all their gradients; captum would seed each row apart."""
        return outputs(points).gather(1, wanted[:, None]).sum().view(1)

    explainer = GradientShap(total)
    rows = max(1, (_GPU_PASS_VALUES if inputs.is_cuda else _CPU_PASS_VALUES) // inputs[0].numel())
    draws = [min(rows, samples - done) for done in range(0, samples, rows)]
    batch = max(1, rows // samples)
    maps = inputs.new_zeros(*classes.shape, *inputs.shape[1:])
    for start in range(0, len(inputs), batch):
        chunk = slice(start, start + batch)
        for part, count in enumerate(draws):
            for column, target in enumerate(classes[chunk].T):
                with _seeded([seed, start, part]), torch.enable_grad():
                    found = explainer.attribute(
                        inputs[chunk], background, count, additional_forward_args=target
                    )
                maps[chunk, column] += found.detach() * (count / samples)
    return maps


@contextmanager
def _seeded(seed: list[int]) -> Iterator[None]:
    """captum draws from NumPy's global generator, and advances torch's."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        np.random.set_state(state)
