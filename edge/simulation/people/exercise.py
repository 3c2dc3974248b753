"""Moving on the spot: waving, reaching, squatting, lunging or marching, in repetitions with pauses."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from edge.simulation.curves import STEP_S


class Movement(NamedTuple):
    """How far the trunk and the hands are from rest. `squat` and `march` run from 0 to 1."""

    sway_m: complex = 0j
    squat: float = 0.0
    reach_m: float = 0.0
    march: float = 0.0


class Exercise:
    """One movement, repeated at a pace of its own. It starts and ends at rest."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, uniform = rng, rng.uniform
        sways, squats, marches = rng.random(3) < [0.4, 0.25, 0.2]
        self._fullest = Movement(
            cmath.rect(uniform(0.1, 0.45) if sways else uniform(0, 0.05), uniform(-math.pi, math.pi)),
            squats * uniform(0.4, 1),
            math.exp(uniform(math.log(0.12), math.log(0.7))),
            marches * uniform(0.3, 1),
        )
        self._period_s = math.exp(uniform(math.log(1.1), math.log(4.5)))
        self._pause_s = uniform(0, 1.5) * (rng.random() < 0.4)
        self._alternates = rng.random() < 0.3
        self._side, self._time_s = 1, -uniform(0, 0.5)

    @property
    def is_at_rest(self) -> bool:
        return self._time_s <= STEP_S

    def step(self) -> Movement:
        self._time_s += STEP_S * self._rng.uniform(0.85, 1.15)
        if self._time_s > self._period_s:
            self._time_s -= self._period_s + self._pause_s * self._rng.uniform(0.5, 1.5)
            self._side *= -1 if self._alternates else 1
        share = math.sin(math.pi * max(0.0, self._time_s) / self._period_s) ** 2
        sway_m, squat, reach_m, march = self._fullest
        return Movement(self._side * share * sway_m, share * squat, self._side * share * reach_m, march)
