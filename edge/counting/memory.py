"""What is remembered of one sensor. It lives outside the graph, so it survives a change of model."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32

from edge.counting.coverage import check_countable
from edge.counting.grid import Grid, RangeGates, Snapshot
from edge.counting.history import History, ModelInput
from edge.counting.result import WARMING_UP, Count
from edge.counting.tracker import CountTracker
from edge.radar import Bounds, ChirpProfile, Mount, Profile, RdiFrame
from edge.radar.step import STEP_S, StepClock

# After a longer silence or fault, anything may have happened in the room.
MAX_GAP_S = 5.0


@dataclass(frozen=True, slots=True)
class GridStep:
    """A frame that counting reads. It stands for `steps` steps: more than one after a gap."""

    snapshot: Snapshot
    watched: Float32[np.ndarray, " range"]
    steps: int
    restarted: bool


class StepGrid:
    """Puts a sensor's steps on the grid. It ignores frames that lie between steps."""

    def __init__(self, profile: ChirpProfile, excluded_ranges_m: RangeGates = ()) -> None:
        check_countable(profile)
        self._profile = profile
        self._excluded_ranges_m = excluded_ranges_m
        self._grid: Grid | None = None
        self._range_bins = 0
        self._clock = StepClock(profile)

    def step(self, rdi: RdiFrame) -> GridStep | None:
        if rdi.fault:
            return None
        steps = self._clock.advance(rdi.number)
        if self._grid is None or rdi.values.shape[-1] != self._range_bins:
            self._range_bins = rdi.values.shape[-1]
            self._grid = Grid(self._profile, self._range_bins, self._excluded_ranges_m)
            steps = None
        if steps == 0:
            return None
        if steps is None or steps * STEP_S > MAX_GAP_S:
            return GridStep(self._grid.snapshot(rdi), self._grid.watched, 1, restarted=True)
        return GridStep(self._grid.snapshot(rdi), self._grid.watched, steps, restarted=False)


class SensorMemory:
    """Ranges in `excluded_ranges_m`, as (near, far), are hidden from the model."""

    def __init__(
        self,
        profile: Profile,
        excluded_ranges_m: RangeGates = (),
        mount: Mount | None = None,
        bounds: Bounds | None = None,
    ) -> None:
        assert isinstance(profile, ChirpProfile), "check_covers refuses point clouds"
        self.profile = profile
        self.mount, self.bounds = mount, bounds
        self.excluded_ranges_m = excluded_ranges_m
        self.tracker = CountTracker()
        self.latest = Count(None, 0.0, WARMING_UP)
        self._stepper = StepGrid(profile, excluded_ranges_m)
        self._history = History()
        self._watched = np.zeros(0, np.float32)

    def observe(self, rdi: RdiFrame) -> GridStep | None:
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
