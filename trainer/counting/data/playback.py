"""Plays one sensor's steps through the code that serves. No torch."""

import copy
from typing import Any

import numpy as np

from edge.counting import Count, CountingModel
from edge.counting.model import count_steps
from edge.radar import Step
from trainer.counting.data.spans import Setup


class Playback:
    """Counts one sensor's steps as serve does, and keeps the graph's latest `input` and `output`."""

    def __init__(self, model: CountingModel, setup: Setup) -> None:
        model = model.for_profile(setup.profile)
        self.model, self.memory, self._run = copy.copy(model), setup.new_memory(), model.run
        self.model.run = self._run_and_keep  # type: ignore[method-assign]
        self.input: Any = None
        self.output: Any = None

    def count(self, step: Step) -> Count:
        return count_steps(self.model, [(self.memory, step)])[0]

    def _run_and_keep(self, inputs: np.ndarray) -> np.ndarray:
        outputs = self._run(inputs)
        self.input, self.output = inputs[-1], outputs[-1]
        return outputs


def count_given(count: Count, truth: int) -> int | None:
    """A classifier's "8 or more" is right for 9."""
    return max(count.count, truth) if count.count and count.at_least else count.count
