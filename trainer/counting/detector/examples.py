"""A step of a scene as the detector's input, and the map that it should give."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Float32
from torch import Tensor

from edge.counting.evidence.grid import (
    AZIMUTH_AXIS,
    AZIMUTH_STEP,
    GRID_CELLS,
    NO_ANGLE_COLUMN,
    RANGE_AXIS_M,
    GridMap,
)
from edge.counting.evidence.history import DetectorInput, Recipe, Windows
from trainer.counting.detector.scenes import Scene
from trainer.precision import fast_dtype

_PERSON_SIZE_M = 0.14

# Each person's range in metres and the sine of their azimuth.
People = Float[np.ndarray, "person 2"]


class Batch(NamedTuple):
    inputs: Float[Tensor, "batch channel azimuth range"]
    targets: Float[Tensor, "batch azimuth range"]


def plain_batch(scenes: Sequence[Scene]) -> Batch:
    """The last step of each scene, unchanged."""
    examples = (
        (
            step_input(scene, last := len(scene.snapshots) - 1),
            target_map(people_at(scene, last), scene.has_angle),
        )
        for scene in scenes
    )
    return batch_of(examples, len(scenes), scenes[0].recipe)


def batch_of(examples: Iterable[tuple[DetectorInput, GridMap]], size: int, recipe: Recipe) -> Batch:
    inputs, targets = zip(*examples, strict=True)
    return Batch(stacked_inputs(inputs, size, recipe), torch.from_numpy(np.array(targets, np.float32)))


def stacked_inputs(
    inputs: Iterable[DetectorInput], size: int, recipe: Recipe
) -> Float[Tensor, "batch channel azimuth range"]:
    channels, *grid = recipe.input_shape
    # Channels last, as the network takes them. A 2D transpose is three times as fast as a 3D copy.
    stack = torch.empty((size, GRID_CELLS, channels), dtype=fast_dtype(torch.device("cpu")))
    for index, evidence in enumerate(inputs):
        stack[index] = torch.from_numpy(evidence).to(stack.dtype).flatten(1).T
    return stack.unflatten(1, grid).permute(0, 3, 1, 2)


def step_windows(scene: Scene, step: int) -> Windows:
    first = max(0, step + 1 - scene.recipe.history_steps)
    return scene.recipe.windows(scene.snapshots[first : step + 1][::-1])


def step_input(scene: Scene, step: int) -> DetectorInput:
    """What the service would give the detector at this step."""
    return scene.recipe.detector_input(step_windows(scene, step), step + 1, scene.watched, scene.resolution)


def people_at(scene: Scene, step: int) -> People:
    range_m, azimuth_rad = scene.places[step].T
    return np.column_stack([range_m, np.sin(azimuth_rad)])


def target_map(people: People, has_angle: bool) -> GridMap:
    """A blob for each person, whose cells sum to 1."""
    range_m, azimuth = people[people[:, 0] < RANGE_AXIS_M[-1]].T[..., None]
    if not has_angle:
        azimuth = np.full_like(azimuth, AZIMUTH_AXIS[NO_ANGLE_COLUMN])
    width = np.clip(_PERSON_SIZE_M / np.maximum(range_m, 0.1), 0.75 * AZIMUTH_STEP, 2 * AZIMUTH_STEP)
    across = _bell((AZIMUTH_AXIS - azimuth.clip(-1, 1)) / (width if has_angle else AZIMUTH_STEP))
    return across.T @ _bell((RANGE_AXIS_M - range_m.clip(0)) / _PERSON_SIZE_M)


def _bell(deviations: Float[np.ndarray, "person cell"]) -> Float32[np.ndarray, "person cell"]:
    heights = np.exp(-np.minimum(deviations**2, 60) / 2, dtype=np.float32)
    return heights / heights.sum(axis=1, keepdims=True)
