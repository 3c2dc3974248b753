"""What is remembered of one sensor. It lives outside the graph, so it survives a change of model."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32

from edge.counting.coverage import check_countable
from edge.counting.grid import Grid, RangeGates, Snapshot
from edge.counting.history import STEP_S, History, ModelInput, step_of
from edge.counting.result import WARMING_UP, Count
from edge.counting.tracker import CountTracker
from edge.radar import ChirpProfile, RdiFrame

# After a longer silence or fault, anything may have happened in the room.
MAX_GAP_S = 5.0


@dataclass(frozen=True, slots=True)
class Step:
    """A frame that counting reads. It stands for `steps` steps: more than one after a gap."""

    snapshot: Snapshot
    watched: Float32[np.ndarray, " range"]
    steps: int
    restarted: bool


class Stepper:
    """Picks one sound frame a step from a sensor's RDIs, and puts it on the grid."""

    def __init__(self, profile: ChirpProfile, excluded_ranges_m: RangeGates = ()) -> None:
        check_countable(profile)
        self._profile = profile
        self._excluded_ranges_m = excluded_ranges_m
        self._grid: Grid | None = None
        self._range_bins = 0
        self._last_number: int | None = None

    def step(self, rdi: RdiFrame) -> Step | None:
        if rdi.fault:
            return None
        last, self._last_number = self._last_number, rdi.number
        if self._grid is None or rdi.values.shape[-1] != self._range_bins:
            self._range_bins = rdi.values.shape[-1]
            self._grid = Grid(self._profile, self._range_bins, self._excluded_ranges_m)
            last = None
        steps = 0 if last is None else step_of(self._profile, rdi.number) - step_of(self._profile, last)
        restarted = last is None or rdi.number < last or steps * STEP_S > MAX_GAP_S
        if not (steps or restarted):
            return None
        return Step(self._grid.snapshot(rdi), self._grid.watched, 1 if restarted else steps, restarted)


class SensorMemory:
    """Ranges in `excluded_ranges_m`, as (near, far), are hidden from the model."""

    def __init__(self, profile: ChirpProfile, excluded_ranges_m: RangeGates = ()) -> None:
        self.profile = profile
        self.excluded_ranges_m = excluded_ranges_m
        self.tracker = CountTracker()
        self.latest = Count(None, 0.0, WARMING_UP)
        self._stepper = Stepper(profile, excluded_ranges_m)
        self._history = History()
        self._watched = np.zeros(0, np.float32)

    def observe(self, rdi: RdiFrame) -> Step | None:
        """Take in the next frame. The model input changes only if a step comes back."""
        if (step := self._stepper.step(rdi)) is None:
            return None
        if step.restarted:
            self._history.clear()
        for _ in range(step.steps):
            self._history.append(step.snapshot)
        self._watched = step.watched
        return step

    def model_input(self) -> ModelInput:
        return self._history.model_input(self._watched)
