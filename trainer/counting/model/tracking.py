"""A network's counts on a pool as they would be reported, and the tracker settings that suit it."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from jaxtyping import Float, Int64

from edge.counting.classifier.history import STEP_S
from edge.counting.classifier.tracker import MAX_SETTLE_S, CountTracker, CountTrackerSettings
from trainer.counting.data.pool import Pool, Steps
from trainer.counting.data.runs import UNLABELLED
from trainer.counting.model.networks import CountingNetwork

UNKNOWN = -2

_EVIDENCE_S = (0.5, 1.0, 2.0)  # any less, and one stray opinion would move the count
_MIN_MISTAKES_TO_CALIBRATE = 20
_TOLERATED_MISSES = 0.05
_MIN_START_UPS = 20


class Opinions(NamedTuple):
    """A network's logits at each step of one run, beside the labels."""

    logits: Float[np.ndarray, "step count"]
    truth: Int64[np.ndarray, " step"]


class Tracked(NamedTuple):
    """For the labelled steps of some runs. `counts` are UNKNOWN where none was reported."""

    truth: Int64[np.ndarray, " step"]
    counts: Int64[np.ndarray, " step"]
    features: Float[np.ndarray, "step feature"]

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.counts == self.truth))


@torch.no_grad()
def logits_at(network: CountingNetwork, pool: Pool, steps: Steps) -> Float[np.ndarray, "step count"]:
    network.eval()
    return (
        torch.cat([network(inputs.to(network.device)) for inputs in pool.input_chunks(steps)]).cpu().numpy()
    )


def opinions_on(network: CountingNetwork, pool: Pool) -> list[Opinions]:
    logits = logits_at(network, pool, np.arange(len(pool)))
    return [Opinions(logits[span], pool.counts[span]) for _, span in pool.spans]


def track(runs: Sequence[Opinions], settings: CountTrackerSettings) -> Tracked:
    rows = []
    for run in runs:
        tracker = CountTracker()
        for logits, truth in zip(*run, strict=True):
            count = tracker.update(logits, settings).count
            if truth != UNLABELLED:
                rows.append((truth, UNKNOWN if count is None else count, tracker.confidence_features))
    return Tracked(*map(np.array, zip(*rows, strict=True)))


def fit_tracker(runs: Sequence[Opinions], start: CountTrackerSettings) -> CountTrackerSettings:
    """Choose the smoothing and calibrate the confidence on held-out runs. Ties keep `start`'s smoothing."""
    others = [msgspec.structs.replace(start, evidence_s=s) for s in _EVIDENCE_S if s != start.evidence_s]
    return fit_confidence(runs, max([start, *others], key=lambda each: track(runs, each).accuracy))


def fit_confidence(runs: Sequence[Opinions], settings: CountTrackerSettings) -> CountTrackerSettings:
    """Calibrate the confidence on held-out runs, which changes no count."""
    from sklearn.linear_model import LogisticRegression

    tracked = track(runs, settings)
    known = tracked.counts != UNKNOWN
    right = (tracked.counts == tracked.truth)[known]
    if min(right.sum(), (~right).sum()) < _MIN_MISTAKES_TO_CALIBRATE:
        return settings
    fit = LogisticRegression(fit_intercept=False).fit(tracked.features[known], right)
    return msgspec.structs.replace(settings, confidence_weights=tuple(fit.coef_[0].round(4).tolist()))


def settle_time_s(runs: Sequence[Opinions]) -> float:
    """How long after start-up the network still takes more than a few occupied rooms for empty.

    A moment that too few occupied start-ups cover counts as blind.
    """
    early = round(MAX_SETTLE_S / STEP_S)
    occupied, missed = np.zeros((2, early))
    for logits, truth in runs:
        steps = np.flatnonzero(truth[:early] > 0)
        occupied[steps] += 1
        missed[steps] += logits[steps].argmax(axis=1) == 0
    unproven = (occupied < _MIN_START_UPS) | (missed > _TOLERATED_MISSES * occupied)
    return STEP_S * float(np.flatnonzero(unproven).max(initial=-1) + 1)
