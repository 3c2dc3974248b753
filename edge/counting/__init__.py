"""From steps to people: the evidence grid, the detector and the tracker."""

from edge.counting.classifier.tracker import MAX_COUNT
from edge.counting.coverage import SHIPPED_MODEL
from edge.counting.evidence.from_points import POINT_RECIPE
from edge.counting.memory import SensorMemory
from edge.counting.model import (
    UNKNOWN_REASONS,
    CountingModel,
    count_frames,
    load_counting_model,
)
from edge.counting.result import Count, Person
from edge.radar.step import STEP_S, step_of

# The longest that a model's input looks back.
HISTORY_S = POINT_RECIPE.history_steps * STEP_S

__all__ = [
    "HISTORY_S",
    "MAX_COUNT",
    "SHIPPED_MODEL",
    "STEP_S",
    "UNKNOWN_REASONS",
    "Count",
    "CountingModel",
    "Person",
    "SensorMemory",
    "count_frames",
    "load_counting_model",
    "step_of",
]
