"""One sensor's way from steps to counts, with a model that classifies."""

import numpy as np
from jaxtyping import Float32

from edge.counting.classifier.grid import Grid
from edge.counting.classifier.history import History, ModelInput
from edge.counting.classifier.raw_input import raw_input
from edge.counting.classifier.tracker import CountTracker
from edge.counting.details import RAW_RECIPE, ClassifierDetails
from edge.counting.evidence.grid import RangeGates
from edge.counting.result import Count
from edge.radar import ChirpProfile, RdiFrame


class ClassifyingCounter:
    def __init__(self, profile: ChirpProfile, range_bins: int, excluded_ranges_m: RangeGates) -> None:
        self._profile, self._excluded_ranges_m = profile, excluded_ranges_m
        self._grid, self._history = Grid(profile, range_bins, excluded_ranges_m), History()
        self.tracker = CountTracker()

    def observe(self, rdi: RdiFrame, steps: int, recipe: str) -> Float32[np.ndarray, "..."]:
        """The graph's input, once it has taken in a step that stands for `steps` steps."""
        snapshot = self._grid.snapshot(rdi)
        for _ in range(steps):
            self._history.append(snapshot)
        if recipe == RAW_RECIPE:
            return raw_input(self._profile, rdi, self._excluded_ranges_m)
        return self.grid_input()

    def grid_input(self) -> ModelInput:
        return self._history.model_input(self._grid.watched)

    def conclude(
        self, logits: Float32[np.ndarray, " count"], steps: int, details: ClassifierDetails
    ) -> Count:
        return self.tracker.update(logits, details.tracker, steps, details.step_s)
