"""Fits the two-branch network as the paper does: batches with pairs of each count, flipped and shifted."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float16, Int64
from torch.nn import functional

from edge.counting import MAX_COUNT
from edge.counting.classifier.raw_input import raw_input
from edge.errors import RadarEdgeError
from trainer.counting.data.spans import Span, stretches
from trainer.counting.detector.scenes import SceneSeries, labelled_steps
from trainer.counting.learning.losses import Losses
from trainer.counting.two_branch.network import RawMaps, TwoBranchNetwork
from trainer.loop import Objective

_LARGEST_HALF = 6e4
_MOST_SHIFT_BINS = 3
_SIMULATED_STRIDE = 3
_SCORED_AT_ONCE = 64

RawExample = tuple[np.ndarray, int]


class RawExamples(NamedTuple):
    maps: Float16[np.ndarray, "step channel doppler range"]
    counts: Int64[np.ndarray, " step"]

    @classmethod
    def of(cls, examples: Iterable[RawExample], shape: tuple[int, ...]) -> "RawExamples":
        """Gather examples in a scratch file, since an hour of raw maps takes gigabytes."""
        counts = []
        with tempfile.TemporaryFile() as file:
            for maps, count in examples:
                file.write(maps.clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16).tobytes())
                counts.append(min(count, MAX_COUNT))
            file.flush()
            size = (len(counts), *shape)
            stored = np.memmap(file, np.float16, "r", shape=size) if counts else np.empty(size, np.float16)
        return cls(stored, np.array(counts, np.int64))


def recorded_examples(spans: Iterable[Span]) -> Iterator[RawExample]:
    for source, steps in stretches(spans):
        for step, span in steps:
            if span and not step.fault:
                yield raw_input(source.setup.profile, step), span.count  # type: ignore[arg-type]


def simulated_examples(series: SceneSeries, index: int) -> list[RawExample]:
    room = series.room(index)
    steps = list(labelled_steps(room))[::-_SIMULATED_STRIDE]
    return [(raw_input(room.profile, step), len(places)) for step, places in steps if not step.fault]  # type: ignore[arg-type]


def objective(
    network: TwoBranchNetwork,
    training: RawExamples,
    validation: RawExamples,
    losses: Losses,
    pairs: int,
    augment: bool,
) -> Objective[np.ndarray]:
    if not len(training.counts):
        raise RadarEdgeError("No labelled frame is free of faults. Check them with `radaredge replay`.")
    device = next(network.parameters()).device
    by_count = [np.flatnonzero(training.counts == count) for count in np.unique(training.counts)]

    def batches(random: np.random.Generator) -> Iterator[np.ndarray]:
        while True:
            yield np.concatenate([random.choice(steps, 2 * pairs) for steps in by_count])

    def loss(steps: np.ndarray) -> torch.Tensor:
        maps, counts = (torch.from_numpy(each[steps]).to(device) for each in training)
        logits, extra = losses.run(
            network.outputs,
            augmented(maps.float()) if augment else maps.float(),
            counts,
            lambda noisy, clean: functional.cross_entropy(noisy, clean.softmax(1)),
        )
        return functional.cross_entropy(logits, counts) + extra

    return Objective(
        batches, loss, (lambda: accuracy(network, validation)) if len(validation.counts) else None
    )


@torch.no_grad()
def accuracy(network: TwoBranchNetwork, examples: RawExamples) -> float:
    device = next(network.parameters()).device
    parts = np.array_split(examples.maps, -(-len(examples.counts) // _SCORED_AT_ONCE))
    counts = torch.cat([network(torch.tensor(part, device=device).float()).argmax(1) for part in parts])
    return float(np.mean(counts.cpu().numpy() == examples.counts))


def augmented(maps: RawMaps) -> RawMaps:
    """Mirror half of the maps about zero speed, and shift each a little in range."""
    mirrored = maps.flip(2).roll(1 - maps.shape[2] % 2, dims=2)
    maps = torch.where(torch.rand(len(maps), 1, 1, 1, device=maps.device) < 0.5, mirrored, maps)
    here = torch.arange(maps.shape[-1], device=maps.device)
    source = here - torch.randint(_MOST_SHIFT_BINS + 1, (len(maps), 1, 1, 1), device=maps.device)
    return maps.gather(-1, torch.where(source < 0, here, source).expand_as(maps))
