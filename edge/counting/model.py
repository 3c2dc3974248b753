"""A counting model, and the one way from RDIs to counts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Float32

from edge.counting.coverage import SHIPPED_MODEL, Envelope, check_countable, shortfalls
from edge.counting.grid import RangeGates
from edge.counting.history import INPUT_SHAPE
from edge.counting.memory import SensorMemory
from edge.counting.raw_input import raw_input
from edge.counting.result import WARMING_UP, Count
from edge.counting.tracker import CLASSES, CountTracker, TrackerSettings
from edge.counting.watched import check_watched
from edge.errors import RadarEdgeError
from edge.radar import FAULTS, ChirpProfile, Profile, RdiFrame, Step
from edge.radar.step import STEP_S
from edge.runtime import Model, load_model
from edge.runtime.providers import Provider

TASK = "counting"
GRID_RECIPE, RAW_RECIPE = "grid-2", "raw-1"
GRAPH_INPUT, GRAPH_OUTPUT = "maps", "logits"
UNKNOWN_REASONS = (WARMING_UP, *FAULTS)


class CountingDetails(msgspec.Struct, frozen=True, kw_only=True):
    """The counting part of a card. `network` and `width` tell the trainer what the weights belong to."""

    covers: list[Envelope]
    step_s: Annotated[float, msgspec.Meta(ge=0.01, le=1)] = STEP_S
    tracker: TrackerSettings = TrackerSettings()
    network: str
    width: int


class CountingModel:
    def __init__(self, model: Model) -> None:
        self.card, self.provider, self.folder = model.card, model.provider, model.folder
        self._model = model
        if self.card.recipe not in (GRID_RECIPE, RAW_RECIPE):
            raise RadarEdgeError(
                f"{model.folder} reads its input by recipe {self.card.recipe}, which this release does not "
                "have. Upgrade radaredge, or train the model again."
            )
        self.details = self.card.details_as(CountingDetails)
        self.step_s = self.details.step_s
        self.input_shape = self.card.warm_up_shapes.get(GRAPH_INPUT, ())[1:]
        if not self._graph_fits():
            raise RadarEdgeError(
                f"The graph in {model.folder} does not turn recipe {self.card.recipe}'s input into {CLASSES} "
                "finite scores. Train the model again."
            )

    def check_covers(
        self, profile: Profile, range_bins: int | None = None, excluded_ranges_m: RangeGates = ()
    ) -> None:
        """Also that a crop to `range_bins`, and the range gates, leave something to count."""
        if not isinstance(profile, ChirpProfile):
            raise RadarEdgeError(f"The model {self.card.identity} counts from chirps, not from point clouds.")
        check_countable(profile)
        misses = shortfalls(self.details.covers, profile)
        raw_shape = (4 * profile.antennas, profile.chirps, profile.range_bins)
        if self.card.recipe == RAW_RECIPE and raw_shape != self.input_shape:
            misses.append(f"its maps are {raw_shape}, not {self.input_shape}")
        if misses:
            raise RadarEdgeError(
                f"The model {self.card.identity} does not cover this profile ({profile.describe()}): "
                f"{'; '.join(misses)}. Build one from the simulator alone with `radaredge train --simulate "
                "PATH --out DIR`, where PATH is the recording or board config, and use DIR as the model."
            )
        check_watched(profile, profile.range_bins if range_bins is None else range_bins, excluded_ranges_m)

    def logits(self, inputs: Float32[np.ndarray, "batch ..."]) -> Float32[np.ndarray, "batch count"]:
        return self._model.run({GRAPH_INPUT: inputs})[GRAPH_OUTPUT]

    def input_from(self, memory: SensorMemory, rdi: RdiFrame) -> Float32[np.ndarray, "..."]:
        """What the graph reads once `memory` has observed `rdi`."""
        if self.card.recipe == RAW_RECIPE:
            return raw_input(memory.profile, rdi, memory.excluded_ranges_m)
        return memory.model_input()

    def _graph_fits(self) -> bool:
        if not self.input_shape or (self.card.recipe == GRID_RECIPE and self.input_shape != INPUT_SHAPE):
            return False
        logits = self._model.run({GRAPH_INPUT: np.zeros((1, *self.input_shape), np.float32)}).get(
            GRAPH_OUTPUT
        )
        return logits is not None and logits.shape == (1, CLASSES) and bool(np.isfinite(logits).all())


def load_counting_model(
    path: Path | None = None, provider: Provider = "auto", threads: int = 1
) -> CountingModel:
    return CountingModel(load_model(path or SHIPPED_MODEL, TASK, provider, threads))


def count_frames(model: CountingModel, frames: Sequence[tuple[SensorMemory, Step]]) -> list[Count]:
    """A count for each frame, from at most one run of the graph. Each sensor's frames come in order."""
    steps, inputs = [], []
    for memory, rdi in frames:
        assert isinstance(rdi, RdiFrame), "check_covers refuses point clouds"
        steps.append(step := memory.observe(rdi))
        if step:
            inputs.append(model.input_from(memory, rdi))
    opinions = iter(model.logits(np.stack(inputs)) if inputs else ())
    counts = []
    for (memory, rdi), step in zip(frames, steps, strict=True):
        if step:
            if step.restarted:
                memory.tracker = CountTracker()
            memory.latest = memory.tracker.update(next(opinions), model.details.tracker, step.steps)
        counts.append(Count(None, 0.0, rdi.fault) if rdi.fault else memory.latest)
    return counts
