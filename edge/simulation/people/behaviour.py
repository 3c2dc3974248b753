"""Where one person or pet goes: walks, stands, sits, steps round others, enters and leaves."""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.errors import RadarEdgeError
from edge.simulation.curves import STEP_S
from edge.simulation.floor_plan import FloorPlan, Lane, Obstacle, Place
from edge.simulation.people.exercise import Exercise, Movement

OUTSIDE_S = 2.0
_TURN_RAD_S = 3.0
_ACCELERATION_M_S2 = 1.4
_RISING_S = 1.25
_BOUT_S = {"walk": 8.0, "stand": 10.0, "sit": 30.0, "exercise": 25.0}
_LOOK_AHEAD_M = 0.9
_SHORTEST_WALK_M = 1.5
_PATIENCE_S = 25.0


@dataclass(frozen=True)
class Habits:
    """`walk`, `stand`, `sit` and `exercise` (on the spot) are rough shares of the time.

    `fidget` runs from 0 (only breathing) to 1. With `in_lanes`, people walk to and fro side by side.
    """

    walk: float = 0.0
    stand: float = 0.0
    sit: float = 0.0
    fidget: float = 0.5
    in_lanes: bool = False
    exercise: float = 0.0

    def __post_init__(self) -> None:
        shares = (self.walk, self.stand, self.sit, self.exercise)
        if min(shares) < 0 or not sum(shares) > 0 or not 0 <= self.fidget <= 1:
            raise RadarEdgeError(f"{self} needs a share above 0, none below, and fidget from 0 to 1.")


ONLY_BREATHING = Habits(sit=1, fidget=0)
WALKING = Habits(walk=1)
MIXED = Habits(walk=0.4, stand=0.15, sit=0.45)


def random_habits(rng: np.random.Generator) -> Habits:
    walk, stand, sit = rng.dirichlet([1.0, 0.5, 1.0])
    return Habits(walk, stand, sit, fidget=max(0.0, rng.uniform(-0.1, 1)))


class Stance(NamedTuple):
    """`seated` runs from 0 (upright) to 1. `reach_m` and `march` are an exercise's."""

    x_m: float
    y_m: float
    heading_rad: float
    seated: float
    speed_m_s: float
    reach_m: float
    march: float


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
        lane: Lane | None = None,
    ) -> None:
        self.enter_s, self.leave_s = enter_s, math.inf
        self.start_s = (math.floor(max(enter_s - OUTSIDE_S, 0) / STEP_S) - 2) * STEP_S
        self.place = self.goal = plan.door
        self.restlessness = habits.fidget * rng.uniform(0.3, 1.7)
        self._plan, self._habits, self._rng, self._taken, self._lane = plan, habits, rng, taken, lane
        self._pace_m_s = lane.pace_m_s * rng.uniform(0.95, 1.05) if lane else rng.uniform(0.6, 1.4)
        self._heading = rng.uniform(-math.pi, math.pi)
        self._speed_m_s = self._seated = self._until_s = self._give_up_s = 0.0
        self._activity = "walk"
        self._arrived = self._begun = False
        self._haste = 1.0
        self._exercise: Exercise | None = None

    def step(self, time_s: float, obstacles: Sequence[Obstacle]) -> Stance:
        """Move on by STEP_S, to `time_s`."""
        if not self._begun:
            self._begin(time_s)
        plan, pace_m_s = self._plan, self._pace_m_s
        left_s, movement = self.leave_s - time_s, Movement()
        if time_s < self.enter_s + 0.6 and left_s > 0:
            self.place = plan.door + plan.outward * pace_m_s * (self.enter_s - time_s)
            self._speed_m_s = pace_m_s
        elif left_s <= 0:
            self.place = plan.door - plan.outward * pace_m_s * left_s
            self._turn(plan.outward)
        elif left_s < abs(plan.door - self.place) / pace_m_s + 0.5 + _RISING_S * self._seated:
            self._seated = max(0.0, self._seated - STEP_S / _RISING_S)
            way = _steered(self.place, plan.door, obstacles)
            self._turn(way)
            self._speed_m_s = abs(way) / (left_s + STEP_S) * (1 - self._seated)
            self.place += cmath.rect(self._speed_m_s * STEP_S, cmath.phase(way))
        else:
            self._follow_habits(time_s, obstacles)
            if self._exercise and self._arrived:
                movement = self._exercise.step()
        place, seated = self.place + movement.sway_m, max(self._seated, movement.squat)
        return Stance(
            place.real, place.imag, self._heading, seated, self._speed_m_s, movement.reach_m, movement.march
        )

    def _begin(self, time_s: float) -> None:
        self._begun = True
        if self.enter_s > -math.inf:
            self._heading = cmath.phase(-self._plan.outward)
            self._choose(self.enter_s)
            return
        self._choose(time_s)
        self.place, self._arrived = self.goal, True
        self._seated = float(self._activity == "sit")
        if self._activity == "walk":
            if self._lane:
                self.place = self._lane.start
            self._choose_goal(time_s)
            self._heading, self._speed_m_s = cmath.phase(self.goal - self.place), self._pace_m_s
        to_door = self._plan.door - self.place
        if (excess_m := abs(to_door) - self._pace_m_s * (self.leave_s - time_s)) > 0:
            self.place += to_door / abs(to_door) * excess_m
            self._seated = 0.0

    def _follow_habits(self, time_s: float, obstacles: Sequence[Obstacle]) -> None:
        if self._arrived and time_s >= self._until_s and (not self._exercise or self._exercise.is_at_rest):
            self._choose(time_s)
        elif self._activity == "walk" if self._arrived else time_s > self._give_up_s:
            self._choose_goal(time_s)
        sits = self._arrived and self._activity == "sit"
        self._seated = min(1.0, max(0.0, self._seated + (1 if sits else -1) * STEP_S / _RISING_S))
        wanted_m_s = 0.0
        if not self._arrived and not self._seated:
            way = _steered(self.place, self.goal, obstacles)
            wanted_m_s = self._pace_m_s * self._haste * max(0.15, math.cos(self._turn(way)))
            if self._activity != "walk":
                wanted_m_s = min(wanted_m_s, abs(way) + 0.1)
            self._arrived = abs(way) < (0.5 if self._activity == "walk" else 0.12)
        limit_m_s = _ACCELERATION_M_S2 * STEP_S
        self._speed_m_s += min(limit_m_s, max(-limit_m_s, wanted_m_s - self._speed_m_s))
        if self._speed_m_s:
            self._walk(self._speed_m_s * STEP_S, obstacles)

    def _walk(self, length_m: float, obstacles: Sequence[Obstacle]) -> None:
        place = self.place + cmath.rect(length_m, self._heading)
        for centre, radius_m in obstacles:
            if 0 < (distance_m := abs(place - centre)) < radius_m:
                place += (place - centre) / distance_m * min(radius_m - distance_m, length_m)
        self.place = self._plan.inside_walls(place)

    def _turn(self, way: complex) -> float:
        """Turn towards `way`, and return the angle that is left."""
        error_rad = math.remainder(cmath.phase(way) - self._heading, 2 * math.pi)
        turn_rad = min(_TURN_RAD_S * STEP_S, max(-_TURN_RAD_S * STEP_S, error_rad))
        self._heading += turn_rad
        return error_rad - turn_rad

    def _choose(self, time_s: float) -> None:
        odds = np.cumsum([getattr(self._habits, name) / bout_s for name, bout_s in _BOUT_S.items()])
        activity = list(_BOUT_S)[int(np.searchsorted(odds, self._rng.random() * odds[-1], "right"))]
        stays = self._arrived and activity == self._activity != "walk"
        self._activity = activity
        self._exercise = Exercise(self._rng) if activity == "exercise" else None
        self._until_s = time_s + _BOUT_S[activity] * (0.3 + self._rng.exponential(0.7))
        if not stays:
            self._choose_goal(time_s)

    def _choose_goal(self, time_s: float) -> None:
        self._arrived, self._give_up_s = False, time_s + _PATIENCE_S
        if self._lane and self._activity == "walk":
            self.goal = max(self._lane.ends, key=lambda end: abs(end - self.place))
            return
        find = self._plan.free_seat if self._activity == "sit" else self._plan.free_place
        self.goal = find(self._rng, self._taken())
        if self._activity == "walk" and abs(self.goal - self.place) < _SHORTEST_WALK_M:
            self.goal = max(
                self.goal, find(self._rng, self._taken()), key=lambda goal: abs(goal - self.place)
            )
        self._haste = min(1.0, self._rng.uniform(0.15, 2.0))  # indoors, people often only shuffle


def _steered(place: Place, goal: Place, obstacles: Sequence[Obstacle]) -> complex:
    """The way to `goal`, turned so as to pass the nearest obstacle that lies on it."""
    way = goal - place
    nearest_m, turn_rad = math.inf, 0.0
    for centre, radius_m in obstacles:
        distance_m = abs(centre - place)
        if way and 0 < distance_m < min(radius_m + _LOOK_AHEAD_M, abs(way), nearest_m):
            bearing_rad = cmath.phase((centre - place) / way)
            clearance_rad = math.asin(min(1.0, 1.1 * radius_m / distance_m))
            if abs(bearing_rad) < clearance_rad:
                nearest_m, turn_rad = distance_m, bearing_rad - math.copysign(clearance_rad, bearing_rad)
    return way * cmath.rect(1, turn_rad)
