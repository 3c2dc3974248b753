"""How much more a misclassified example counts than a base example."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from jaxtyping import Float, Int

from trainer.feedback.attribution import Forward, shap_maps
from trainer.precision import fast_maths

Method = Literal["equal", "probability", "masked", "localised", "uniform", "shuffled"]

MAX_WEIGHT = 10.0


@dataclass(frozen=True)
class Weighting:
    """An error's weight is 1 plus an extra, which is bounded to 0 and `MAX_WEIGHT` - 1.

    equal: no extra. probability: P(predicted) - P(true). masked and localised: differences between the SHAP
    maps of those two probabilities.
    The controls take localised's extras: uniform gives every error their mean, and shuffled deals them anew.

    The methods' scales differ widely, so the extras are scaled to average `mean_extra`; None leaves
    them as the equations give them. `samples` is the number of gradients behind each map of masked.
    """

    method: Method = "masked"
    mean_extra: float | None = 1.0
    samples: int = 16
    seed: int = 0


def error_weights(
    logits: Forward,
    batches: Iterable[tuple[Float[torch.Tensor, "batch *feature"], Int[torch.Tensor, " batch"]]],
    background: Float[torch.Tensor, "reference *feature"],
    weighting: Weighting,
) -> Float[torch.Tensor, " example"]:
    """Weights for batches of (inputs, true labels). The model behind `logits` must be in eval mode."""

    def outputs(inputs: torch.Tensor) -> torch.Tensor:
        # Not logits: their SHAP values favour examples that cannot be learnt, which lowers accuracy.
        return logits(inputs).softmax(1)

    with torch.no_grad():
        expected = outputs(background).mean(0)
        extras = torch.cat([_extras(outputs, *batch, background, expected, weighting) for batch in batches])
    extras = extras.float().nan_to_num(0, 0, 0).clamp(min=0)
    if weighting.mean_extra is not None and extras.sum() > 0:
        extras *= weighting.mean_extra / extras.mean()
    weights = (1 + extras).clamp(max=MAX_WEIGHT)
    if weighting.method == "shuffled":
        return weights[torch.randperm(len(weights), generator=torch.Generator().manual_seed(weighting.seed))]
    return weights.mean().expand_as(weights) if weighting.method == "uniform" else weights


def masked_difference(
    predicted_map: Float[torch.Tensor, "batch *feature"], true_map: Float[torch.Tensor, "batch *feature"]
) -> Float[torch.Tensor, " batch"]:
    """Each channel's mean difference where the wrong class's SHAP is positive, summed over channels.

    The first feature axis is the channel. A flat vector of features is one channel.
    """
    shape = (len(true_map), true_map.shape[1] if true_map.ndim > 2 else 1, -1)
    argues = predicted_map.reshape(shape) > 0
    difference = (predicted_map - true_map).reshape(shape)
    return ((difference * argues).sum(2) / argues.sum(2).clamp(min=1)).sum(1)


def _extras(
    outputs: Forward,
    inputs: torch.Tensor,
    labels: torch.Tensor,
    background: torch.Tensor,
    expected: Float[torch.Tensor, " label"],
    weighting: Weighting,
) -> Float[torch.Tensor, " batch"]:
    if weighting.method == "equal":
        return torch.zeros_like(labels)
    probabilities = outputs(inputs)
    classes = torch.stack([probabilities.argmax(1), labels], dim=1)
    if weighting.method == "masked":
        with fast_maths(inputs.device):  # its rounding is far below the noise of so few samples
            maps = shap_maps(outputs, inputs, classes, background, weighting.samples, weighting.seed)
        return masked_difference(maps[:, 0], maps[:, 1])
    # SHAP values sum to the output minus its background mean, so the localised difference needs no maps.
    scores = probabilities if weighting.method == "probability" else probabilities - expected
    predicted, true = scores.gather(1, classes).T
    return predicted - true
