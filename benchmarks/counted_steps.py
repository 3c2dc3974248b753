"""What the counting benchmarks share: a room's steps through the shipped model, beside the truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import linear_sum_assignment

from edge.counting import Count, CountingModel, SensorMemory, count_frames, load_counting_model
from edge.radar import Mount, Profile, Step
from edge.simulation import SimulatedPoints, SimulatedRoom
from trainer.counting.detector.scenes import labelled_steps

UNKNOWN = -1
_BATCH = 16


@cache
def shipped() -> CountingModel:
    return load_counting_model(None, "cpu")


def count_steps(profile: Profile, steps: Iterable[Step], mount: Mount | None = None) -> list[Count]:
    memory, steps = SensorMemory(profile, mount=mount), list(steps)
    batches = (steps[first : first + _BATCH] for first in range(0, len(steps), _BATCH))
    return [
        count for batch in batches for count in count_frames(shipped(), [(memory, step) for step in batch])
    ]


def numbers(counts: Iterable[Count]) -> np.ndarray:
    return np.array([UNKNOWN if count.count is None else count.count for count in counts])


@dataclass(frozen=True)
class Played:
    """One entry a step. `places` are each person's range and azimuth."""

    times_s: np.ndarray
    counts: list[Count]
    places: list[np.ndarray]

    @classmethod
    def of(cls, room: SimulatedRoom | SimulatedPoints) -> "Played":
        steps, places = zip(*labelled_steps(room), strict=True)
        # With no height given, people are placed in the plane through the sensor, as the truth is.
        counts = count_steps(room.profile, steps, Mount())
        return cls(np.array([step.time_s for step in steps]), counts, list(places))

    def after(self, start_s: float) -> "Played":
        first = int(np.searchsorted(self.times_s, start_s))
        return Played(self.times_s[first:], self.counts[first:], self.places[first:])

    @property
    def reported(self) -> np.ndarray:
        return numbers(self.counts)

    @property
    def truth(self) -> np.ndarray:
        return np.array([len(places) for places in self.places])

    def errors_m(self) -> np.ndarray:
        """The distance between each true person and the reported one who is paired with them."""
        errors_m = []
        for count, places in zip(self.counts, self.places, strict=True):
            found = np.array([complex(person.y_m, person.x_m) for person in count.people or ()])
            distance_m = abs((places[:, 0] * np.exp(1j * places[:, 1]))[:, None] - found)
            errors_m += distance_m[linear_sum_assignment(np.minimum(distance_m, 1))].tolist()
        return np.array(errors_m)


def share(right: np.ndarray) -> str:
    return f"{np.mean(right):.1%}"
