"""Reads a scene once, for its mean amplitude (its level) and a downsampled overview."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float16

from edge.sar.model_input import capped_sum
from edge.sar.scene import Scene

# The overlay has the uncertainty beside the overview and a legend below it, in 4,096 px each way.
_MAX_OVERVIEW_WIDTH_PX, _MAX_OVERVIEW_HEIGHT_PX = 2700, 4000
_PIXELS_A_READ = 2**22


@dataclass(frozen=True)
class SceneOverview:
    """An `overview` pixel is the mean of `shrink` × `shrink` of the scene's, relative to `level`."""

    level: float
    overview: Float16[np.ndarray, "row column"]
    shrink: int


def survey(scene: Scene) -> SceneOverview:
    shrink = math.ceil(max(scene.height / _MAX_OVERVIEW_HEIGHT_PX, scene.width / _MAX_OVERVIEW_WIDTH_PX))
    rows, columns = math.ceil(scene.height / shrink), math.ceil(scene.width / shrink)
    overview = np.empty((rows, columns), np.float32)
    rows_a_read = max(1, _PIXELS_A_READ // (columns * shrink**2))
    with_data = 0
    for top in range(0, rows, rows_a_read):
        band = overview[top : top + rows_a_read]
        amplitude = scene.read_padded(top * shrink, 0, len(band) * shrink, columns * shrink)
        with_data += int(np.count_nonzero(amplitude))
        summed_rows = amplitude.reshape(len(band), shrink, -1).sum(1)
        band[:] = sum(summed_rows[:, offset::shrink] for offset in range(shrink))
    level = capped_sum(overview) / max(1, with_data) or 1.0
    overview /= level * shrink**2
    return SceneOverview(level, overview.clip(max=1e4, out=overview).astype(np.float16), shrink)
