"""The counting part of a model's card."""

from typing import Annotated

import msgspec

from edge.counting.classifier.tracker import CountTrackerSettings
from edge.counting.coverage import Envelope
from edge.counting.tracking.learned_room import LearnedRoom
from edge.counting.tracking.settings import TrackerSettings
from edge.radar.step import STEP_S

TASK = "counting"
GRID_RECIPE, RAW_RECIPE = "grid-2", "raw-1"


class _Details(msgspec.Struct, frozen=True, kw_only=True):
    """`network` and `width` tell the trainer what the weights belong to."""

    covers: list[Envelope]
    step_s: Annotated[float, msgspec.Meta(ge=0.01, le=1)] = STEP_S
    network: str
    width: int


class ClassifierDetails(_Details, frozen=True, kw_only=True):
    tracker: CountTrackerSettings = CountTrackerSettings()


class DetectorDetails(_Details, frozen=True, kw_only=True):
    tracker: TrackerSettings = TrackerSettings()
    room: LearnedRoom | None = None
