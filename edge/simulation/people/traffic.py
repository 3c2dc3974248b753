"""Who is in the room when."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float64

from edge.errors import RadarEdgeError
from edge.simulation.curves import STEP_S
from edge.simulation.floor_plan import FloorPlan, Place
from edge.simulation.people.behaviour import OUTSIDE_S, Behaviour, Habits, Stance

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


def is_inside(
    people: Sequence[Behaviour], times_s: Float64[np.ndarray, " time"]
) -> Bool[np.ndarray, "person time"]:
    stays_s = np.array([(person.enter_s, person.leave_s) for person in people]).reshape(-1, 2)
    return (stays_s[:, :1] <= times_s + 1e-9) & (times_s + 1e-9 < stays_s[:, 1:])


class Crowd:
    """Lets people in and out as `changes` (time, count) say, and moves them all in step."""

    def __init__(
        self, plan: FloorPlan, habits: Habits, people: Schedule | Traffic, rng: np.random.Generator
    ) -> None:
        self._plan, self._habits, self._rng = plan, habits, rng
        self._changes = people.changes(*rng.spawn(1)) if isinstance(people, Traffic) else iter(people)
        self._next: tuple[float, int] | None = next(self._changes)
        self._lanes = plan.lanes(rng) if habits.in_lanes else iter(())
        self._people: list[Behaviour] = []
        self.pets = [
            Behaviour(plan, _PET_HABITS, own, -math.inf, self._goals) for own in rng.spawn(plan.site.pets)
        ]
        self._unread: dict[Behaviour, deque[Stance]] = {pet: deque() for pet in self.pets}
        self._time_s = -2 * STEP_S

    def present(self, start_s: float, end_s: float) -> list[Behaviour]:
        """Everyone who is inside, or just outside the door, at some time between the two."""
        while self._next and self._next[0] < end_s + _NOTICE_S:
            self._change(*self._next)
            self._next = next(self._changes, None)
        self._people = [person for person in self._people if person.leave_s + OUTSIDE_S > start_s]
        self._unread = {mover: self._unread[mover] for mover in (*self.pets, *self._people)}
        return [person for person in self._people if person.enter_s - OUTSIDE_S < end_s]

    def stances(self, mover: Behaviour) -> Iterator[Stance]:
        """One every STEP_S from the mover's `start_s`."""
        unread = self._unread[mover]
        while True:
            while not unread:
                self._advance()
            yield unread.popleft()

    def _advance(self) -> None:
        time_s, space_m = self._time_s, self._plan.site.personal_space_m
        inside = [person for person in self._people if person.enter_s <= time_s < person.leave_s]
        for mover, unread in self._unread.items():
            if time_s >= mover.start_s:
                others = [(person.place, space_m) for person in inside if person is not mover]
                unread.append(mover.step(time_s, [*self._plan.table, *others]))
        self._time_s += STEP_S

    def _change(self, time_s: float, count: int) -> None:
        staying = [person for person in self._people if person.leave_s == math.inf]
        for own in self._rng.spawn(max(0, count - len(staying))):
            lane = next(self._lanes, None)
            self._people.append(
                Behaviour(self._plan, self._habits, own, time_s or -math.inf, self._goals, lane)
            )
            self._unread[self._people[-1]] = deque()
        for index in self._rng.permutation(len(staying))[count:]:
            staying[index].leave_s = time_s

    def _goals(self) -> list[Place]:
        return [place for person in self._people for place in (person.goal, person.place)]
