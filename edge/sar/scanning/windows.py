"""Runs the network on every window of a scene, one tile at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float32
from numpy.lib.stride_tricks import sliding_window_view

from edge.errors import RadarEdgeError
from edge.sar.details import SarDetails
from edge.sar.model_input import model_input
from edge.sar.scene import Scene

Outputs = Mapping[str, Float32[np.ndarray, "batch *channel row column"]]
RunGraph = Callable[[Float32[np.ndarray, "batch 1 row column"]], Outputs]
WindowFlags = Bool[np.ndarray, "row column"]

# Large tiles spread the cost of the detector's wide margin. The other networks need more memory per pixel.
_TILE_PX = {"detector": 880, "compact": 480, "paper": 240}
_PIXELS_PER_BATCH = 2**17


@dataclass(frozen=True)
class Tile:
    """The graph's outputs for a block of windows. `usable` ones are centred on data, outside any mask."""

    rows: slice
    columns: slice
    outputs: Mapping[str, Float32[np.ndarray, "*channel row column"]]
    usable: WindowFlags


def grid_shape(scene: Scene, details: SarDetails) -> tuple[int, int]:
    return math.ceil(scene.height / details.step_px), math.ceil(scene.width / details.step_px)


def check_fits(scene: Scene, details: SarDetails) -> None:
    if min(scene.height, scene.width) < (side := details.min_scene_px):
        raise RadarEdgeError(
            f"{scene.name} is {scene.width} × {scene.height} px, smaller than the {side} × {side} px window "
            "that this model needs. Scan a larger part of the scene."
        )


def plan_tiles(scene: Scene, details: SarDetails, tile_px: int | None = None) -> list[tuple[slice, slice]]:
    """Blocks of windows, all of nearly one size."""
    most = max(1, (tile_px or _TILE_PX[details.network]) // details.step_px)
    edges = [
        np.linspace(0, count, math.ceil(count / most) + 1).astype(int) for count in grid_shape(scene, details)
    ]
    rows, columns = ([slice(*pair) for pair in itertools.pairwise(axis.tolist())] for axis in edges)
    return list(itertools.product(rows, columns))


@dataclass(frozen=True)
class TileScanner:
    run: RunGraph
    details: SarDetails
    scene: Scene
    level: float
    masked: WindowFlags | None = None

    def tiles(self, plan: list[tuple[slice, slice]]) -> Iterator[Tile | None]:
        """Scan each tile of the plan. One that is all blank or masked gives None."""
        return itertools.starmap(self._scan, plan)

    def _scan(self, rows: slice, columns: slice) -> Tile | None:
        if self.masked is not None and self.masked[rows, columns].all():
            return None
        step, margin = self.details.step_px, self.details.margin_px
        height, width = (rows.stop - rows.start) * step, (columns.stop - columns.start) * step
        top, left = rows.start * step - margin, columns.start * step - margin
        amplitude = self.scene.read_padded(top, left, height + 2 * margin, width + 2 * margin)
        inner = amplitude[margin : margin + height, margin : margin + width]
        usable = np.any(np.any(inner.reshape(-1, step, width), 1).reshape(height // step, -1, step), 2)
        if self.masked is not None:
            usable &= ~self.masked[rows, columns]
        if not usable.any():
            return None
        image = model_input(amplitude, self.level)
        outputs = (
            run_dense(self.run, image)
            if self.details.dense
            else run_by_windows(self.run, image, self.details)
        )
        return Tile(rows, columns, outputs, usable)


def run_dense(run: RunGraph, image: Float32[np.ndarray, "row column"]) -> dict[str, np.ndarray]:
    return {name: value[0] for name, value in run(image[None, None]).items()}


def run_by_windows(
    run: RunGraph, image: Float32[np.ndarray, "row column"], details: SarDetails
) -> dict[str, np.ndarray]:
    window, step = details.window_px, details.step_px
    windows = sliding_window_view(image, (window, window))[::step, ::step]
    rows, columns = np.indices(windows.shape[:2]).reshape(2, -1)
    size = max(1, _PIXELS_PER_BATCH // window**2)
    batches = [
        run(windows[rows[n : n + size], columns[n : n + size], None]) for n in range(0, len(rows), size)
    ]
    joined = {name: np.concatenate([batch[name][..., 0, 0] for batch in batches]) for name in batches[0]}
    return {name: value.T.reshape(*value.shape[1:], *windows.shape[:2]) for name, value in joined.items()}
