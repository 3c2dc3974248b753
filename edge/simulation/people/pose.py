"""How a body moves about its stance: gait, breathing, sway and gestures."""

import math
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float64

from edge.simulation.curves import STEP_S
from edge.simulation.people.behaviour import Stance

# The columns of a pose.
X, Y, HEADING, SEATED, GAIT, STRIDE, BREATH, DEPTH = range(8)
HANDS, HEAD, TRUNK = slice(8, 14), slice(14, 16), slice(16, 18)

_GESTURES = 10  # three axes for each hand, two for the head and two for the trunk
_GESTURE_REACH_M = np.repeat([0.1, 0.025, 0.025], [6, 2, 2])


def poses(
    stances: Iterator[Stance], restlessness: float, rng: np.random.Generator
) -> Iterator[Float64[np.ndarray, " column"]]:
    breaths_hz, cadence_hz = rng.uniform(0.15, 0.4), rng.uniform(0.75, 1.0)
    gait, breath = rng.uniform(0, 2 * math.pi, 2)
    gestures, targets = np.zeros(_GESTURES), np.zeros(_GESTURES)
    arousal, gesturing = 0.0, rng.random() < 0.4 * restlessness
    # The way that each hand goes in an exercise.
    reaching = np.zeros(_GESTURES)
    reaching[:6] = rng.spawn(1)[0].normal(0, 0.6, 6)
    for stance in stances:
        noise = rng.standard_normal(2 * _GESTURES + 1)
        if rng.random() < STEP_S * (0.5 if gesturing else 0.3 * restlessness):
            gesturing = not gesturing
        if gesturing:
            targets = 0.7 * targets + 0.5 * noise[:_GESTURES] * _GESTURE_REACH_M * rng.random()
        sway = (0.06 - 0.028 * stance.seated) * min(1.0, 3 * restlessness) * math.exp(0.6 * arousal) + 0.002
        gestures = gestures + 0.5 * (targets - gestures) + sway * noise[_GESTURES:-1] * 0.05
        arousal = 0.97 * arousal + 0.24 * noise[-1]
        breath += 2 * math.pi * breaths_hz * STEP_S * math.exp(0.15 * arousal)
        pace = math.sqrt(stance.speed_m_s + stance.march)
        gait += 2 * math.pi * STEP_S * cadence_hz * pace
        columns = [*stance[:4], gait, min(1.3, pace), breath, -0.2 * arousal]
        yield np.concatenate([columns, gestures + stance.reach_m * reaching])
