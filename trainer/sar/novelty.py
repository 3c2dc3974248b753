"""Trains a detector's novelty network to tell its training scenes from unfamiliar ones made out of them."""

import copy
import itertools
import logging
from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from scipy.special import logit
from torch import Tensor
from torch.nn import functional

from edge.sar.evaluate.scoring import match
from edge.sar.scanning.detector import NOVEL_ABOVE
from edge.sar.scene import Scene
from trainer.loop import Objective, Schedule, fit
from trainer.precision import fast_maths
from trainer.sar.data.atlas import Atlas, Example
from trainer.sar.data.crops import augmented_input, crop_amplitude, factor, lattice, place_crops, spread
from trainer.sar.data.terrain import Maps, land_gain
from trainer.sar.model.draws import detector_of
from trainer.sar.model.losses import SHIP_CHANGES, pick_places
from trainer.sar.model.networks import DETECTOR_STEP_PX, NoveltyNetwork, SarNetwork
from trainer.sar.validation import MIN_CORRECT

log = logging.getLogger(__name__)

FAMILIAR_SHARE = 0.97
_NOVEL_SHARE_TO_ADAPT = 0.1
_CROP_PX, _BATCH_SIZE = 176, 24
_LEARNING_RATE, _ADAPTING_RATE = 8e-3, 5e-4
_AIMED_CROPS = 0.7
_RESCALED_SHARE = 0.1
# The windows on an object decide whether a detection is firm, and there are few of them.
_OBJECT_WEIGHT = 15.0
_CHANGE_REACH_STEPS = 3


def familiarised(
    network: SarNetwork, examples: Sequence[Example], held_out: Sequence[Example], steps: int
) -> SarNetwork:
    """A copy with a new novelty network, set to find `FAMILIAR_SHARE` of the held-out targets familiar."""
    if sum(len(example.boxes) for example in held_out) >= MIN_CORRECT:
        log.info("Learning which scenes are familiar")
        torch.manual_seed(network.details.seed)
        novelty = NoveltyNetwork().to(network.calibration.device)
        _fit(
            novelty, examples, Schedule(1, steps, _LEARNING_RATE, seed=network.details.seed, orthogonal=True)
        )
        judging = network.with_novelty(novelty)
        if len(values := _novelty_of_hits(judging, held_out)) >= MIN_CORRECT:
            assert novelty.logit.bias is not None
            novelty.logit.bias.data -= float(logit(np.quantile(values, FAMILIAR_SHARE).clip(1e-6, 1 - 1e-6)))
            return judging
    log.warning("It takes %d found held-out targets to judge novelty, so this model will not.", MIN_CORRECT)
    return network.with_novelty(None)


def adapted(network: SarNetwork, examples: Sequence[Example], steps: int) -> SarNetwork:
    """If the network finds many of these scenes' targets unfamiliar, a copy that has learned them too."""
    if network.novelty is None:
        return network
    values = _novelty_of_hits(network, examples)
    if (values > NOVEL_ABOVE).sum() <= _NOVEL_SHARE_TO_ADAPT * len(values):
        return network
    novelty = copy.deepcopy(network.novelty)
    _fit(novelty, examples, Schedule(1, steps, _ADAPTING_RATE, seed=network.details.seed), keep_norms=True)
    return network.with_novelty(novelty)


def _novelty_of_hits(network: SarNetwork, examples: Sequence[Example]) -> Float[np.ndarray, " hit"]:
    detector, values = detector_of(network), []
    for example in examples:
        scan = detector.scan(Scene.of(example.amplitude))
        values.append(scan.novelty[match(scan.detections, example.boxes, example.classes, False).hit])
    return np.concatenate(values)


def _fit(
    network: NoveltyNetwork, examples: Sequence[Example], schedule: Schedule, keep_norms: bool = False
) -> None:
    atlas = Atlas(examples, network.logit.weight.device)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss(_: None) -> Tensor:
        image, is_unfamiliar, weight = _batch(atlas)
        with fast_maths(atlas.device):
            logits = network.train(not keep_norms)(image.contiguous(memory_format=torch.channels_last))
        losses = functional.binary_cross_entropy_with_logits(logits.float(), is_unfamiliar, reduction="none")
        return (losses * weight).sum() / weight.sum().clamp(min=1)

    fit(network, Objective(lambda _: itertools.repeat(None), loss), schedule)


def _batch(atlas: Atlas) -> tuple[Maps, Maps, Maps]:
    """Crops as they are, then the same made unfamiliar; and each window's label and weight."""
    crops = place_crops(
        *pick_places(atlas, _BATCH_SIZE // 2, _AIMED_CROPS, _CROP_PX / 4), _CROP_PX, SHIP_CHANGES
    )
    familiar = crop_amplitude(atlas, crops, _CROP_PX)
    unfamiliar, changed = _made_unfamiliar(familiar)

    side = _CROP_PX // DETECTOR_STEP_PX
    windows = torch.stack(lattice(side, DETECTOR_STEP_PX, atlas.device), -1)[:, :, None]
    centre, size = crops.boxes(atlas)
    inside = ((windows - centre[:, None]).abs() < (size[:, None] / 3).clamp(min=DETECTOR_STEP_PX)).all(-1)
    on_target = (inside & (atlas.classes[crops.scene][:, None] > 0)).any(-1).view(-1, 1, side, side)
    means = functional.avg_pool2d(unfamiliar, DETECTOR_STEP_PX)
    on_object = on_target | (means > 2 * means.mean((2, 3), True))

    has_data = functional.avg_pool2d(familiar, DETECTOR_STEP_PX) > 0
    weight = torch.cat([1 + _OBJECT_WEIGHT * on_target, (1 + _OBJECT_WEIGHT * on_object) * changed])
    weight = weight * has_data.repeat(2, 1, 1, 1)
    label = torch.cat([torch.zeros_like(means), torch.ones_like(means)])
    image = augmented_input(torch.cat([familiar, unfamiliar]), SHIP_CHANGES)
    # The radar may look from any side.
    turns = int(torch.randint(4, ()))
    return image.rot90(turns, (2, 3)), label.rot90(turns, (2, 3)), weight.rot90(turns, (2, 3))


def _made_unfamiliar(amplitude: Maps) -> tuple[Maps, Tensor]:
    """Land, or now and then a wrong scale; and the windows near enough to a change to show it."""
    gain, peak = land_gain(amplitude), amplitude.amax((2, 3), True)
    # Saturated like the crop, as otherwise the height of the peaks alone would give the land away.
    land = (amplitude * gain).minimum(peak.clamp(min=6) * factor(1.3, peak, 1, 1, 1))
    rescaled = torch.where(spread(peak, 1, 1, 1) > 0, 1.05 * peak - amplitude, 4 + (amplitude + 0.02).log())
    is_rescaled = spread(peak, 1, 1, 1).abs() < _RESCALED_SHARE
    result = torch.where(is_rescaled, rescaled * (amplitude > 0), land)
    result = result * amplitude.mean((2, 3), True) / result.mean((2, 3), True).clamp(min=1e-6)
    changed = functional.avg_pool2d(gain.log().abs() * (amplitude > 0), DETECTOR_STEP_PX)
    near = functional.max_pool2d(changed, 2 * _CHANGE_REACH_STEPS + 1, 1, _CHANGE_REACH_STEPS) > 0.3
    return result, near | is_rescaled
