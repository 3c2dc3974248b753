"""Stand-ins for a sensor's tracks, made from the truth, to tell a room's errors from its sensors'."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.room_scenes import CountedScene
from edge.counting import STEP_S, Count, Person


@dataclass(frozen=True)
class Flaws:
    """`noise_m` is on each axis. A track drops out for up to `longest_gap_s`, and returns with a new id."""

    noise_m: float = 0.0
    gaps_per_minute: float = 0.0
    longest_gap_s: float = 0.0


def with_true_tracks(scene: CountedScene, flaws: Flaws, seed: int) -> CountedScene:
    """Each sensor sees the whole room, with flaws of its own."""
    rng = np.random.default_rng(seed)
    counts = {
        name: list(_counts(scene.places, complex(view.mount.x_m, view.mount.y_m), flaws, rng))
        for name, view in scene.views.items()
    }
    return replace(scene, counts=counts)


def _counts(
    places: list[np.ndarray], sensor: complex, flaws: Flaws, rng: np.random.Generator
) -> Iterator[Count]:
    new_ids = itertools.count(1)
    before = np.zeros(0, complex)
    tracks: list[tuple[int, float]] = []  # an id, and the time from which it is seen
    for step, now in enumerate(places):
        time_s = step * STEP_S
        earlier = dict(zip(*linear_sum_assignment(abs(now[:, None] - before)), strict=True))
        tracks = [tracks[earlier[row]] if row in earlier else (next(new_ids), 0) for row in range(len(now))]
        people = []
        for row, place in enumerate(now):
            if rng.random() < flaws.gaps_per_minute * STEP_S / 60:
                tracks[row] = next(new_ids), time_s + rng.uniform(0, flaws.longest_gap_s)
            number, seen_from_s = tracks[row]
            speed_m_s = abs(place - before[earlier[row]]) / STEP_S if row in earlier else 1.0
            seen = complex(place) + complex(*rng.normal(0, flaws.noise_m, 2))
            if time_s >= seen_from_s:
                people.append(Person(number, seen.real, seen.imag, abs(seen - sensor), float(speed_m_s)))
        before = now
        yield Count(len(people), 0.9, people=tuple(people))
