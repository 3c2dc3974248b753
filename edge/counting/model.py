"""A counting model, and the one way from steps to counts."""

from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from edge.counting.classifier.history import INPUT_SHAPE
from edge.counting.classifier.raw_input import raw_input
from edge.counting.classifier.tracker import CLASSES
from edge.counting.coverage import (
    SHIPPED_MODEL,
    SHIPPED_POINT_MODEL,
    check_countable,
    check_watched,
    shortfalls,
)
from edge.counting.details import GRID_RECIPE, RAW_RECIPE, TASK, ClassifierDetails, DetectorDetails
from edge.counting.evidence.from_points import POINT_RECIPE
from edge.counting.evidence.from_rdis import RDI_RECIPE
from edge.counting.evidence.grid import GRID_SHAPE, RangeGates
from edge.counting.memory import SensorMemory
from edge.counting.result import WARMING_UP, Count
from edge.errors import RadarEdgeError
from edge.radar import FAULTS, ChirpProfile, PointProfile, Profile, RdiFrame, Step, first_profiles
from edge.runtime import Model, load_model
from edge.runtime.providers import Provider

GRAPH_INPUT = "maps"
DETECTOR_OUTPUT, CLASSIFIER_OUTPUT = "people", "logits"
DETECTOR_RECIPES = {recipe.name: recipe for recipe in (RDI_RECIPE, POINT_RECIPE)}
UNKNOWN_REASONS = (WARMING_UP, *FAULTS)


class CountingModel:
    """A detector, which `locates` people on a map, or a classifier, which names a count."""

    def __init__(self, model: Model, provider: Provider = "cpu", threads: int = 1) -> None:
        self.card, self.provider, self.folder = model.card, model.provider, model.folder
        self._model, self._session_options = model, (provider, threads)
        recipe = self.card.recipe
        if recipe not in (*DETECTOR_RECIPES, GRID_RECIPE, RAW_RECIPE):
            raise RadarEdgeError(
                f"{model.folder} reads its input by recipe {recipe}, which this release does not "
                "have. Upgrade radaredge, or train the model again."
            )
        self.locates = recipe in DETECTOR_RECIPES
        self.details: Any = self.card.details_as(DetectorDetails if self.locates else ClassifierDetails)
        self.step_s: float = self.details.step_s
        self.input_shape = self.card.warm_up_shapes.get(GRAPH_INPUT, ())[1:]
        self._output = DETECTOR_OUTPUT if self.locates else CLASSIFIER_OUTPUT
        if not self._graph_fits():
            wanted = "a map of people" if self.locates else f"{CLASSES} finite scores"
            raise RadarEdgeError(
                f"The graph in {model.folder} does not turn recipe {recipe}'s input into {wanted}. "
                "Train the model again."
            )

    def warm_up(self) -> None:
        """Load what the first step would otherwise wait for, which takes longer than a live queue lasts."""
        for module in ("scipy.ndimage", "scipy.optimize", "scipy.special"):
            import_module(module)
        if self.provider != "cpu":  # where the weights for points load too slowly to wait for a first use
            self.for_profile(PointProfile(frame_period_s=self.step_s))

    def reads(self, profile: Profile) -> bool:
        """Whether it is a model for this kind of sensor, chirps or points."""
        return isinstance(profile, PointProfile) == (
            self.for_profile(profile).card.recipe == POINT_RECIPE.name
        )

    def for_profile(self, profile: Profile) -> "CountingModel":
        """The shipped model has a second set of weights, for point clouds. Any other model gives itself."""
        return (
            self._for_points if self.folder == SHIPPED_MODEL and isinstance(profile, PointProfile) else self
        )

    def check_covers(
        self, profile: Profile, range_bins: int | None = None, excluded_ranges_m: RangeGates = ()
    ) -> None:
        """Also that a crop to `range_bins`, and the range gates, leave something to count."""
        model = self.for_profile(profile)
        card = model.card
        if not self.reads(profile):
            kinds = (
                "point clouds, not from chirps"
                if isinstance(profile, ChirpProfile)
                else "chirps, not from point clouds"
            )
            raise RadarEdgeError(f"The model {card.identity} counts from {kinds}. Use the shipped model.")
        check_countable(profile)
        if misses := model._shortfalls(profile):
            raise RadarEdgeError(
                f"The model {card.identity} does not cover this profile ({profile.describe()}): "
                f"{'; '.join(misses)}. Or build a model from the simulator alone with `radaredge train "
                "--simulate PATH --out DIR`, where PATH is the recording or board config, and use DIR."
            )
        check_watched(profile, range_bins, excluded_ranges_m)

    def run(self, inputs: Float32[np.ndarray, "batch ..."]) -> Float32[np.ndarray, "batch ..."]:
        """A detector's maps, or a classifier's logits."""
        return self._model.run({GRAPH_INPUT: inputs})[self._output]

    @cached_property
    def _for_points(self) -> "CountingModel":
        return load_counting_model(SHIPPED_POINT_MODEL, *self._session_options)

    def _shortfalls(self, profile: Profile) -> list[str]:
        covers = self.details.covers
        if self.locates or isinstance(profile, PointProfile):
            return shortfalls(covers, profile)
        misses = shortfalls(covers, first_profiles.uncorrected(profile))
        if self.card.recipe == RAW_RECIPE:
            # These read bins, not metres, and their cards may be 0.1.0's or later ones.
            misses = misses and shortfalls(covers, profile)
            raw_shape = (4 * profile.antennas, profile.chirps, profile.range_bins)
            if raw_shape != self.input_shape:
                misses.append(f"its maps are {raw_shape}, not {self.input_shape}")
        return misses

    def _graph_fits(self) -> bool:
        recipe = self.card.recipe
        wanted = DETECTOR_RECIPES[recipe].input_shape if self.locates else INPUT_SHAPE
        if not self.input_shape or (recipe != RAW_RECIPE and self.input_shape != wanted):
            return False
        output = self._model.run({GRAPH_INPUT: np.zeros((1, *self.input_shape), np.float32)}).get(
            self._output
        )
        shape = (1, *GRID_SHAPE) if self.locates else (1, CLASSES)
        return output is not None and output.shape == shape and bool(np.isfinite(output).all())


def load_counting_model(
    path: Path | None = None, provider: Provider = "auto", threads: int = 1
) -> CountingModel:
    return CountingModel(load_model(path or SHIPPED_MODEL, TASK, provider, threads), provider, threads)


def count_frames(model: CountingModel, frames: Sequence[tuple[SensorMemory, Step]]) -> list[Count]:
    """A count for each frame, from one run of the graph for each kind. Each sensor's frames come in order."""
    counts: dict[int, Count] = {}
    models = [model.for_profile(memory.profile) for memory, _ in frames]
    for own in dict.fromkeys(models):
        indices = [index for index, each in enumerate(models) if each is own]
        counts.update(zip(indices, count_steps(own, [frames[index] for index in indices]), strict=True))
    return [counts[index] for index in range(len(frames))]


def count_steps(model: CountingModel, frames: Sequence[tuple[SensorMemory, Step]]) -> list[Count]:
    """`count_frames` for a model that `for_profile` has already chosen."""
    taken, inputs = [], []
    for memory, step in frames:
        steps = memory.advance(step, model.step_s, model.locates)
        counter = memory.counter if steps else None
        taken.append((counter, steps))
        if counter:
            # A raw model reads the step alone, but the history is kept up for the model that follows it.
            history = counter.observe(step, steps)
            inputs.append(_raw_input(memory, step) if model.card.recipe == RAW_RECIPE else history)
    outputs = iter(model.run(np.stack(inputs)) if inputs else ())
    counts = []
    for (memory, step), (counter, steps) in zip(frames, taken, strict=True):
        if counter:
            memory.report(counter.conclude(next(outputs), steps, model.details))
        counts.append(Count(None, 0.0, step.fault) if step.fault else memory.latest)
    return counts


def _raw_input(memory: SensorMemory, step: Step) -> Float32[np.ndarray, "channel doppler range"]:
    assert isinstance(memory.profile, ChirpProfile) and isinstance(step, RdiFrame)
    return raw_input(memory.profile, step, memory.excluded_ranges_m)
