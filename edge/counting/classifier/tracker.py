"""Smooths a classifier's predictions over time, into a steady count with a calibrated confidence."""

import math
from functools import lru_cache
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Float

from edge.counting.classifier.history import STEP_S
from edge.counting.result import WARMING_UP, Count

MAX_COUNT = 8  # which means "8 or more"
CLASSES = MAX_COUNT + 1
MAX_SETTLE_S = 4.5

_JUMP_SHARE = 1e-3
_CERTAIN = 1e-6

Positive = Annotated[float, msgspec.Meta(gt=0)]


class CountTrackerSettings(msgspec.Struct, frozen=True, kw_only=True):
    """Fitted with a network, and kept in its card.

    Successive predictions share most of their input, so `evidence_s` of them weigh as one independent one.
    The count moves to a rival that is `switch_odds` times likelier, or `presence_odds` times to or from zero.
    The network's odds on zero are divided by `empty_discount`, since missing someone is the worse mistake.
    Zero is withheld for `settle_s` after start-up, since breathing takes that long to show.
    `confidence_weights` are a logistic fit on `CountTracker.confidence_features`.
    """

    evidence_s: Positive = 1.0
    mean_stay_s: Annotated[float, msgspec.Meta(ge=1)] = 100.0
    switch_odds: Positive = 1.5
    presence_odds: Positive = 20.0
    empty_discount: Annotated[float, msgspec.Meta(ge=1)] = 1.0
    settle_s: Annotated[float, msgspec.Meta(ge=0, le=MAX_SETTLE_S)] = MAX_SETTLE_S
    confidence_weights: tuple[float, float, float] = (0.0, 1.0, 0.0)


class CountTracker:
    """A hidden Markov filter over counts that change rarely and by one. Its state suits any model."""

    def __init__(self) -> None:
        self._belief = np.full(CLASSES, 1 / CLASSES)
        self._count = 0
        self._steps = 0
        self.prediction = self._belief
        self.confidence_features = (0.0, 0.0, 1.0)

    def update(
        self,
        logits: Float[np.ndarray, " count"],
        settings: CountTrackerSettings,
        steps: int = 1,
        step_s: float = STEP_S,
    ) -> Count:
        """Take in one prediction, `steps` after the last."""
        prediction = np.exp(logits - logits.max(), dtype=np.float64)
        self.prediction = prediction = prediction / prediction.sum()
        belief = _transitions(settings.mean_stay_s / step_s, steps) @ self._belief
        likelihood = prediction + _CERTAIN
        likelihood[0] /= settings.empty_discount
        belief *= likelihood ** min(1.0, steps * step_s / settings.evidence_s)
        self._belief = belief = belief / belief.sum()
        settling = self._steps * step_s < settings.settle_s
        rival = int(belief.argmax())
        # Until the room has once read empty, there is no zero to hold on to.
        at_zero = rival == 0 or (self._count == 0 and not settling)
        odds = settings.presence_odds if at_zero else settings.switch_odds
        if not self._steps or belief[rival] > odds * belief[self._count]:
            self._count = rival
        self._steps += steps
        if settling and (self._count == 0 or belief[0] * settings.presence_odds > 1):
            return Count(None, 0.0, WARMING_UP)
        self.confidence_features = (_log_odds(belief[self._count]), _log_odds(prediction[self._count]), 1.0)
        score = float(np.dot(settings.confidence_weights, self.confidence_features))
        return Count(self._count, round(0.5 + math.tanh(score / 2) / 2, 3), at_least=self._count == MAX_COUNT)


def _log_odds(probability: float) -> float:
    return math.log((probability + _CERTAIN) / (1 - probability + _CERTAIN))


@lru_cache(maxsize=64)
def _transitions(mean_stay_steps: float, steps: int) -> Float[np.ndarray, "after before"]:
    distance = np.abs(np.arange(CLASSES) - np.arange(CLASSES)[:, None])
    moves = np.select([distance == 1, distance > 1], [0.5, _JUMP_SHARE]) / mean_stay_steps
    return np.linalg.matrix_power(moves + np.diag(1 - moves.sum(axis=0)), steps)
