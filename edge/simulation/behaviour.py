"""What one person or pet does: walks, stands, sits, fidgets, breathes, enters and leaves."""

import cmath
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float64

from edge.errors import RadarEdgeError
from edge.simulation.floor_plan import FloorPlan, Place
from edge.simulation.track import STEP_S

OUTSIDE_S = 2.0
_TURN_RAD_S = 3.0
_ACCELERATION_M_S2 = 1.4
_RISING_S = 1.25
_BOUT_S = {"walk": 8.0, "stand": 10.0, "sit": 30.0}
_GESTURES = 10  # three axes for each hand, two for the head and two for the trunk

# The columns of a pose.
X, Y, HEADING, SEATED, GAIT, STRIDE, BREATH, DEPTH = range(8)
HANDS, HEAD, TRUNK = slice(8, 14), slice(14, 16), slice(16, 18)
_GESTURE_REACH_M = np.repeat([0.1, 0.025, 0.025], [6, 2, 2])


@dataclass(frozen=True)
class Habits:
    """`walk`, `stand` and `sit` are rough shares of the time. `fidget` runs from 0 (only breathing) to 1."""

    walk: float = 0.0
    stand: float = 0.0
    sit: float = 0.0
    fidget: float = 0.5

    def __post_init__(self) -> None:
        shares = (self.walk, self.stand, self.sit)
        if min(shares) < 0 or not sum(shares) > 0 or not 0 <= self.fidget <= 1:
            raise RadarEdgeError(f"{self} needs a share above 0, none below, and fidget from 0 to 1.")


ONLY_BREATHING = Habits(sit=1, fidget=0)
WALKING = Habits(walk=1)
MIXED = Habits(walk=0.4, stand=0.15, sit=0.45)


def random_habits(rng: np.random.Generator) -> Habits:
    walk, stand, sit = rng.dirichlet([1.0, 0.5, 1.0])
    return Habits(walk, stand, sit, fidget=max(0.0, rng.uniform(-0.1, 1)))


class Behaviour:
    """Set `leave_s` some seconds ahead, and the walk to the door ends exactly then.

    `enter_s` is minus infinity for someone who is inside from the start. `taken` gives the others' goals.
    """

    def __init__(
        self,
        plan: FloorPlan,
        habits: Habits,
        rng: np.random.Generator,
        enter_s: float,
        taken: Callable[[], Sequence[Place]],
    ) -> None:
        self.enter_s, self.leave_s = enter_s, math.inf
        self.goal = plan.door
        self._plan, self._habits, self._rng, self._taken = plan, habits, rng, taken
        self._pace_m_s = rng.uniform(0.6, 1.35)
        self.restlessness = habits.fidget * rng.uniform(0.3, 1.7)
        self._breaths_hz = rng.uniform(0.17, 0.38)
        self._place = plan.door
        self._heading = rng.uniform(-math.pi, math.pi)
        self._speed_m_s = self._seated = self._until_s = 0.0
        self._activity = "walk"
        self._arrived = False
        self._haste = 1.0

    def poses(self, start_s: float) -> Iterator[Float64[np.ndarray, " column"]]:
        """One pose every STEP_S from `start_s`, for ever."""
        rng, time_s = self._rng, start_s
        self._begin(start_s)
        gait, breath = rng.uniform(0, 2 * math.pi, 2)
        gestures, targets = np.zeros(_GESTURES), np.zeros(_GESTURES)
        mood, gesturing = 0.0, rng.random() < 0.4 * self.restlessness
        while True:
            self._step(time_s)
            noise = rng.standard_normal(2 * _GESTURES + 1)
            if rng.random() < STEP_S * (0.5 if gesturing else 0.3 * self.restlessness):
                gesturing = not gesturing
            if gesturing:
                targets = 0.7 * targets + 0.5 * noise[:_GESTURES] * _GESTURE_REACH_M * rng.random()
            sway = (0.06 - 0.028 * self._seated) * min(1.0, 3 * self.restlessness) * math.exp(
                0.6 * mood
            ) + 0.002
            gestures = gestures + 0.5 * (targets - gestures) + sway * noise[_GESTURES:-1] * 0.05
            mood = 0.97 * mood + 0.24 * noise[-1]
            breath += 2 * math.pi * self._breaths_hz * STEP_S * math.exp(0.15 * mood)
            gait += 2 * math.pi * STEP_S * 0.85 * math.sqrt(self._speed_m_s)
            stride = min(1.3, math.sqrt(self._speed_m_s))
            place = self._place
            state = [place.real, place.imag, self._heading, self._seated, gait, stride, breath, -0.2 * mood]
            yield np.concatenate([state, gestures])
            time_s += STEP_S

    def _begin(self, time_s: float) -> None:
        if self.enter_s > -math.inf:
            self._heading = cmath.phase(-self._plan.outward)
            self._choose(self.enter_s)
            return
        self._choose(time_s)
        self._place, self._arrived = self.goal, True
        self._seated = float(self._activity == "sit")
        if self._activity == "walk":
            self._choose_goal()
            self._heading, self._speed_m_s = cmath.phase(self.goal - self._place), self._pace_m_s
        to_door = self._plan.door - self._place
        if (excess_m := abs(to_door) - self._pace_m_s * (self.leave_s - time_s)) > 0:
            self._place += to_door / abs(to_door) * excess_m
            self._seated = 0.0

    def _step(self, time_s: float) -> None:
        plan, pace_m_s = self._plan, self._pace_m_s
        left_s = self.leave_s - time_s
        if time_s < self.enter_s + 0.6 and left_s > 0:
            self._place = plan.door + plan.outward * pace_m_s * (self.enter_s - time_s)
            self._speed_m_s = pace_m_s
        elif left_s <= 0:
            self._place = plan.door - plan.outward * pace_m_s * left_s
            self._turn(plan.outward)
        elif left_s < abs(plan.door - self._place) / pace_m_s + 0.5 + _RISING_S * self._seated:
            self._seated = max(0.0, self._seated - STEP_S / _RISING_S)
            self._turn(plan.door - self._place)
            step = (plan.door - self._place) * STEP_S / (left_s + STEP_S) * (1 - self._seated)
            self._place += step
            self._speed_m_s = abs(step) / STEP_S
        else:
            self._live(time_s)

    def _live(self, time_s: float) -> None:
        if self._arrived and time_s >= self._until_s:
            self._choose(time_s)
        elif self._arrived and self._activity == "walk":
            self._choose_goal()
        sits = self._arrived and self._activity == "sit"
        self._seated = min(1.0, max(0.0, self._seated + (1 if sits else -1) * STEP_S / _RISING_S))
        wanted_m_s = 0.0
        if not self._arrived and not self._seated:
            way = self.goal - self._place
            wanted_m_s = self._pace_m_s * self._haste * max(0.15, math.cos(self._turn(way)))
            if self._activity != "walk":
                wanted_m_s = min(wanted_m_s, abs(way) + 0.1)
            self._arrived = abs(way) < (0.5 if self._activity == "walk" else 0.12)
        limit_m_s = _ACCELERATION_M_S2 * STEP_S
        self._speed_m_s += min(limit_m_s, max(-limit_m_s, wanted_m_s - self._speed_m_s))
        self._place += cmath.rect(self._speed_m_s * STEP_S, self._heading)

    def _turn(self, way: complex) -> float:
        """Turn towards `way`, and return the angle that is left."""
        error_rad = math.remainder(cmath.phase(way) - self._heading, 2 * math.pi)
        turn_rad = min(_TURN_RAD_S * STEP_S, max(-_TURN_RAD_S * STEP_S, error_rad))
        self._heading += turn_rad
        return error_rad - turn_rad

    def _choose(self, time_s: float) -> None:
        odds = np.array([getattr(self._habits, name) / bout_s for name, bout_s in _BOUT_S.items()])
        activity = list(_BOUT_S)[self._rng.choice(len(odds), p=odds / odds.sum())]
        stays = self._arrived and activity == self._activity != "walk"
        self._activity = activity
        self._until_s = time_s + _BOUT_S[activity] * (0.3 + self._rng.exponential(0.7))
        if not stays:
            self._choose_goal()

    def _choose_goal(self) -> None:
        find = self._plan.free_seat if self._activity == "sit" else self._plan.free_place
        self.goal, self._arrived = find(self._rng, self._taken()), False
        self._haste = min(1.0, self._rng.uniform(0.15, 1.5))  # indoors, people often only shuffle
