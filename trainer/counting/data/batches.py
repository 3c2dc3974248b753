"""Class-paired batches, drawn from a pool and augmented where the pool lies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int64
from torch import Tensor

from edge.counting.classifier.history import HISTORY_STEPS
from edge.counting.classifier.tracker import CLASSES, MAX_COUNT
from trainer.counting.augment.transforms import augment_grid, augment_raw, gate_ranges
from trainer.counting.data.pool import Pool, Steps
from trainer.precision import fast_dtype

_FORGETFUL_SHARE = 0.03
# Short runs are half start-up, which a deployed sensor seldom is.
_SETTLED_WEIGHT = 3


class Batch(NamedTuple):
    inputs: Float[Tensor, "batch plane row range"]
    counts: Int64[Tensor, " batch"]
    density: Float[Tensor, "batch range"]


Source = Callable[[np.random.Generator], Iterator[Batch]]


@dataclass(frozen=True)
class Mixing:
    """A batch holds `pairs` pairs of each count in the pool, and `small_count_pairs` more of 0, 1 and 2.

    `superposed_share` of it is made of two scenes of one profile, whose counts add up to the label.
    """

    pairs: int = 4
    augment: bool = True
    superposed_share: float = 0.0
    small_count_pairs: int = 0
    vary_gain: bool = True

    def of(self, pool: Pool) -> Source:
        return partial(paired_batches, pool, self)


def paired_batches(pool: Pool, mixing: Mixing, random: np.random.Generator) -> Iterator[Batch]:
    """Endless batches from the steps that `pool` holds now."""
    labelled = pool.labelled
    labelled = labelled.repeat(np.where(pool.ages[labelled] < HISTORY_STEPS, 1, _SETTLED_WEIGHT))
    by_count = Buckets(labelled, pool.counts[labelled], CLASSES)
    keys = pool.profile_ids * CLASSES + pool.counts
    by_profile = Buckets(labelled, keys[labelled], len(pool.profiles) * CLASSES)
    classes = pool.classes
    paired = classes.repeat(2 * (mixing.pairs + mixing.small_count_pairs * (classes <= 2)))
    while True:
        counts = random.permutation(paired)
        steps = by_count.draw(counts, random)
        if not mixing.augment:
            yield Batch(pool.inputs(steps), pool.beside(counts), pool.density(steps))
        elif not pool.holds_snapshots:
            yield Batch(augment_raw(pool.inputs(steps), random), pool.beside(counts), pool.density(steps))
        else:
            split = int(len(steps) * mixing.superposed_share)
            part = random.integers(0, counts[:split] // 2 + 1)
            halves = keys[steps[:split]] - np.stack([part, counts[:split] - part])
            possible = by_profile.sizes[halves].all(axis=0)
            first, second = by_profile.draw(halves[:, possible], random)
            whole = np.concatenate([steps[:split][~possible], steps[split:]])
            yield augmented(pool, np.concatenate([first, whole]), second, random, mixing.vary_gain)


def augmented(
    pool: Pool, steps: Steps, added: Steps, random: np.random.Generator, vary_gain: bool = True
) -> Batch:
    counts, ages, density = pool.counts[steps], pool.ages[steps], pool.density(steps)
    counts[: len(added)] += pool.counts[added]
    density[: len(added)] += pool.density(added)
    ages[: len(added)] = np.minimum(ages[: len(added)], pool.ages[added])
    forgetful = random.random(len(steps)) < _FORGETFUL_SHARE
    ages = np.where(forgetful, np.minimum(ages, HISTORY_STEPS ** random.random(len(steps))), ages)
    inputs = pool.inputs(steps, ages, added, fast_dtype(pool.device))
    inputs, density = augment_grid(inputs, density, random, vary_gain)
    people = density.sum(1)
    inputs, density, hidden = gate_ranges(inputs, density, random)
    left = (people - hidden).nan_to_num().round().long().clamp(0, MAX_COUNT)
    return Batch(inputs, torch.where(hidden > 0.5, left, pool.beside(counts)), density)


class Buckets:
    """Steps sorted by a small integer key, to draw one of a given key at random."""

    def __init__(self, steps: Steps, keys: Int64[np.ndarray, " step"], buckets: int) -> None:
        self.sizes = np.bincount(keys, minlength=buckets)
        self._starts = self.sizes.cumsum() - self.sizes
        self._steps = steps[np.argsort(keys, kind="stable")]

    def draw(self, keys: Int64[np.ndarray, "..."], random: np.random.Generator) -> Int64[np.ndarray, "..."]:
        return self._steps[self._starts[keys] + random.integers(0, self.sizes[keys])]
