"""Fits the tracker's thresholds to a site, whose detections may be fainter or its ghosts stronger."""

from collections.abc import Sequence

from msgspec.structs import replace

from edge.counting.tracking.settings import TrackerSettings
from trainer.counting.learning.tracking import Detected, accuracy
from trainer.gate import MAX_BASE_LOSS

# Each is added to the settings, again and again while that helps.
_CHANGES = (
    {"surplus_weight": 0.5},
    {"further_score": 0.08, "keep_score": 0.08},
    {"further_score": -0.08, "keep_score": -0.08},
    {"ghost_score": 0.12},
    {"ghost_score": -0.08},
    {"first_score": 0.12},
    {"first_score": -0.1},
)
_MOST_REPEATS = 3
_LEAST_GAIN = 0.005


def with_thresholds(
    runs: Sequence[Detected], settings: TrackerSettings, base: Sequence[Detected] = ()
) -> TrackerSettings:
    """The settings that count `runs` best, of those that lose next to nothing on `base`."""
    best, least_base = accuracy(runs, settings), accuracy(base, settings) - MAX_BASE_LOSS / 2
    for change in _CHANGES:
        for _ in range(_MOST_REPEATS):
            values = {name: round(getattr(settings, name) + step, 3) for name, step in change.items()}
            found = accuracy(runs, changed := replace(settings, **values))
            if found < best + _LEAST_GAIN or accuracy(base, changed) < least_base:
                break
            best, settings = found, changed
    return settings
