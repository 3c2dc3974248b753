"""Who is in the room when."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from edge.errors import RadarEdgeError
from edge.simulation.behaviour import OUTSIDE_S, Behaviour, Habits
from edge.simulation.body import Body
from edge.simulation.floor_plan import FloorPlan, Place
from edge.simulation.paths import Legs

MAX_PEOPLE = 32
_NOTICE_S = 30.0  # long enough to stand up and cross any room
_PET_HABITS = Habits(walk=0.15, stand=0.1, sit=0.75, fidget=0.3)


@dataclass(frozen=True)
class Traffic:
    """Random comings and goings, one person at a time. The count stays the same for `mean_stay_s` or so."""

    start: int | None = None
    most: int = 8
    mean_stay_s: float = 20.0

    def changes(self, rng: np.random.Generator) -> Iterator[tuple[float, int]]:
        time_s, count = 0.0, int(rng.integers(self.most + 1)) if self.start is None else self.start
        yield time_s, count
        while self.most:
            time_s += self.mean_stay_s * (0.1 + rng.exponential(0.9))
            count += 1 if count == 0 or (count < self.most and rng.random() < 0.5) else -1
            yield time_s, count


Schedule = Sequence[tuple[float, int]]
People = int | Schedule | Traffic | None


def checked_plan(people: People) -> Schedule | Traffic:
    if people is None:
        return Traffic()
    if isinstance(people, Traffic):
        counts = [people.start or 0, people.most]
        if not people.mean_stay_s > 0:
            raise RadarEdgeError(f"mean_stay_s is {people.mean_stay_s}. It must be above 0.")
    else:
        people = list(people) if isinstance(people, Sequence) else [(0.0, people)]
        counts = [count for _, count in people]
        if (
            not people
            or people[0][0] != 0
            or not all(a < b < math.inf for (a, _), (b, _) in pairwise(people))
        ):
            raise RadarEdgeError(f"The schedule {people} must start at 0 s, and its times must rise.")
    if wrong := [count for count in counts if not 0 <= count <= MAX_PEOPLE]:
        raise RadarEdgeError(f"The simulator takes 0 to {MAX_PEOPLE} people, not {wrong[0]}.")
    return people


class Crowd:
    """Lets people in and out as `changes` (time, count) say, and forgets those who have gone."""

    def __init__(
        self,
        plan: FloorPlan,
        legs: Legs,
        habits: Habits,
        changes: Iterator[tuple[float, int]],
        rng: np.random.Generator,
    ) -> None:
        self._plan, self._legs, self._habits, self._changes, self._rng = plan, legs, habits, changes, rng
        self._people: list[Body] = []
        self._next: tuple[float, int] | None = next(changes)
        self.pets = [self._body(_PET_HABITS, -math.inf, pet=True) for _ in range(plan.site.pets)]

    def present(self, start_s: float, end_s: float) -> list[Body]:
        """Everyone who is inside, or just outside the door, at some time between the two."""
        while self._next and self._next[0] < end_s + _NOTICE_S:
            self._change(*self._next)
            self._next = next(self._changes, None)
        self._people = [body for body in self._people if body.behaviour.leave_s + OUTSIDE_S > start_s]
        return [body for body in self._people if body.behaviour.enter_s - OUTSIDE_S < end_s]

    def _change(self, time_s: float, count: int) -> None:
        staying = [body.behaviour for body in self._people if body.behaviour.leave_s == math.inf]
        for _ in range(count - len(staying)):
            self._people.append(self._body(self._habits, time_s or -math.inf, pet=False))
        for index in self._rng.permutation(len(staying))[count:]:
            staying[index].leave_s = time_s

    def _body(self, habits: Habits, enter_s: float, *, pet: bool) -> Body:
        looks, acts = self._rng.spawn(2)
        behaviour = Behaviour(self._plan, habits, acts, enter_s, self._goals)
        return Body(behaviour, self._plan, self._legs, looks, pet=pet)

    def _goals(self) -> list[Place]:
        return [body.behaviour.goal for body in self._people]
