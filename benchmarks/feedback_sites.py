"""Simulated sites with mechanisms that the shipped model never saw, and their scenes as labelled spans."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.counting import CountingModel
from edge.radar import PointProfile, Profile, Step
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import MIXED, Habits, random_site, simulate_points, simulate_room
from trainer.counting.data.playback import Playback
from trainer.counting.data.spans import Setup, Span, stretches
from trainer.counting.detector.scenes import labelled_steps, with_unseen_mechanisms

MOST_PEOPLE = 4
FRESH_SCENES, FRESH_S = 20, 30.0
TROUBLES = {
    "metal walls": {"wall_reflection": 0.9, "reverberation": 0.5, "furniture_reflection": 0.9},
    "workshop": {"fans": 6, "curtains": 6},
    "shaking mount": {"drift": 0.8, "clutter_db": 18},
}
METHOD = (
    "Simulated. Each site has bodies and bounces that the shipped model never saw, and one trouble beyond "
    f"its training. The test is {FRESH_SCENES} new scenes of {FRESH_S:g} s in that room, with 0 to "
    f"{MOST_PEOPLE} people who walk, stand and sit. Counts are as reported, from 5 s on; unknown is wrong."
)
_SCORED_FROM_S = 5.0


@dataclass(frozen=True, eq=False)
class SimulatedSource:
    setup: Setup
    stored: Sequence[Step]
    sensor = None

    def steps(self, start_s: float, end_s: float) -> Iterator[tuple[float, Step]]:
        return ((step.time_s, step) for step in self.stored if start_s <= step.time_s < end_s)

    def sha256(self, start_s: float, end_s: float) -> list[str]:
        return []


@dataclass(frozen=True)
class HardSite:
    kind: str
    trouble: str
    seed: int

    def __str__(self) -> str:
        return f"{self.kind}, {self.trouble}"

    @property
    def profile(self) -> Profile:
        return PointProfile(frame_period_s=0.1) if self.kind == "points" else REFERENCE_PROFILE

    def span(self, index: int, people: int, seconds: float, habits: Habits = MIXED) -> Span:
        """Scenes of one room differ in who is there, where, and what they do."""
        site = with_unseen_mechanisms(random_site(self.profile, self.seed, MOST_PEOPLE))
        site = replace(site, **TROUBLES[self.trouble])
        simulate = simulate_points if self.kind == "points" else simulate_room
        room = simulate(self.profile, seconds, 1000 * self.seed + index, people, site=site, habits=habits)
        source = SimulatedSource(Setup(self.profile), [step for step, _ in labelled_steps(room)])
        return Span(source, 0.0, seconds, people, f"scene {index}")

    def labelled(self) -> list[Span]:
        """Ten minutes, in which the counts take turns."""
        return [self.span(index, index % (MOST_PEOPLE + 1), 30.0) for index in range(20)]

    def fresh(self) -> list[Span]:
        spans = (self.span(100 + index, index % (MOST_PEOPLE + 1), FRESH_S) for index in range(FRESH_SCENES))
        return [replace(span, start_s=_SCORED_FROM_S) for span in spans]


# No setting is chosen on these. Use other seeds for that.
TEST_SITES = [
    HardSite(kind, trouble, seed)
    for kind, first in (("points", 21), ("chirps", 24))
    for seed, trouble in enumerate(TROUBLES, first)
]


def error_of(model: CountingModel, spans: Iterable[Span]) -> float:
    """The share of reported counts that is wrong."""
    wrong = []
    for source, steps in stretches(spans):
        playback = Playback(model, source.setup)
        counts = ((playback.count(step).count, span) for step, span in steps)
        wrong += [count != span.count for count, span in counts if span]
    return float(np.mean(wrong))
