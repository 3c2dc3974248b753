"""One sensor's way from steps to counts, with a model that classifies."""

import numpy as np
from jaxtyping import Float32

from edge.counting.classifier.grid import Grid
from edge.counting.classifier.history import History, ModelInput
from edge.counting.classifier.tracker import CountTracker
from edge.counting.details import ClassifierDetails
from edge.counting.evidence.grid import RangeGates
from edge.counting.result import Count
from edge.radar import ChirpProfile, RdiFrame, Step, first_profiles


class ClassifyingCounter:
    def __init__(self, profile: ChirpProfile, range_bins: int, excluded_ranges_m: RangeGates) -> None:
        # Only 0.1.0 made `grid-2` models. On true ranges, bins straddle the cells and they count too many.
        as_trained = first_profiles.uncorrected(profile)
        scale = as_trained.range_resolution_m / profile.range_resolution_m
        gates_m = [(near_m * scale, far_m * scale) for near_m, far_m in excluded_ranges_m]
        self._grid, self._history = Grid(as_trained, range_bins, gates_m), History()
        self.tracker = CountTracker()

    def observe(self, step: Step, steps: int) -> ModelInput:
        """The input of recipe `grid-2`, once it has taken in a step that stands for `steps` steps."""
        assert isinstance(step, RdiFrame)
        snapshot = self._grid.snapshot(step)
        for _ in range(steps):
            self._history.append(snapshot)
        return self._history.model_input(self._grid.watched)

    def conclude(
        self, logits: Float32[np.ndarray, " count"], steps: int, details: ClassifierDetails
    ) -> Count:
        return self.tracker.update(logits, details.tracker, steps, details.step_s)
