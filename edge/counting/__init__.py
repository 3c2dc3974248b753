"""The model input, and the count over time."""

from edge.counting.history import HISTORY_S
from edge.counting.memory import SensorMemory
from edge.counting.model import (
    SHIPPED_MODEL,
    UNKNOWN_REASONS,
    CountingModel,
    count_frames,
    load_counting_model,
)
from edge.counting.result import Count, Person
from edge.counting.tracker import MAX_COUNT
from edge.radar.step import STEP_S, step_of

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
