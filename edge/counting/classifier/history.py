"""The model input: the last four seconds of snapshots as averages and range-time traces.

Longer memory is the tracker's. Given it, a network learns rooms by heart instead of counting in them.
"""

from types import ModuleType
from typing import Any

import numpy as np
from jaxtyping import Float32

from edge.counting.classifier.grid import MAP_ROWS, MAPS, RANGE_CELLS, SNAPSHOT_ROWS, Snapshot
from edge.radar.step import STEP_S

HISTORY_STEPS = MAP_ROWS  # so that a trace has a row for each
HISTORY_S = HISTORY_STEPS * STEP_S
# How many steps ago each snapshot that the input reads was taken.
TAP_AGES = np.arange(HISTORY_STEPS)
WINDOWS_S = (STEP_S, 1.0, HISTORY_S)
TRACES = ("macro_trace", "micro_trace", "watched")
PLANES = (*(f"{name}_{window_s:g}s" for name in MAPS for window_s in WINDOWS_S), *TRACES)
INPUT_SHAPE = (len(PLANES), MAP_ROWS, RANGE_CELLS)
TAP_WEIGHTS = (np.array(WINDOWS_S)[:, None] > TAP_AGES * STEP_S).astype(np.float32)

ModelInput = Float32[np.ndarray, "plane row range"]


def summarise(taps: Any, seen: Any, watched: Any, weights: Any = TAP_WEIGHTS, arrays: ModuleType = np) -> Any:
    """Model inputs (batch, plane, row, range), in NumPy for serving and in torch for training.

    `taps` is (batch, tap, snapshot row, range); `seen` (batch, tap) is 0 for taps from before start-up;
    `watched` (batch, range) is 0 where the range is gated or cropped.
    """
    batch, windows, map_rows = len(taps), len(WINDOWS_S), len(MAPS) * MAP_ROWS
    weights = weights * seen[:, None]
    means = (weights / weights.sum(-1)[..., None].clip(1, None)) @ taps.reshape(batch, HISTORY_STEPS, -1)
    maps = means.reshape(batch, windows, SNAPSHOT_ROWS, RANGE_CELLS)[:, :, :map_rows]
    maps = maps.reshape(batch, windows, len(MAPS), MAP_ROWS, RANGE_CELLS).swapaxes(1, 2)
    seen = seen[:, None, :, None]
    planes = [
        maps.reshape(batch, -1, MAP_ROWS, RANGE_CELLS),
        taps[:, :, map_rows:].swapaxes(1, 2) * seen,
        watched[:, None, None] * seen,
    ]
    return arrays.concatenate(planes, axis=1)


class History:
    """A ring of one sensor's snapshots, one a step."""

    def __init__(self) -> None:
        self.steps = 0
        self._ring = np.zeros((HISTORY_STEPS, SNAPSHOT_ROWS, RANGE_CELLS), np.float32)

    def clear(self) -> None:
        self.steps = 0

    def append(self, snapshot: Snapshot) -> None:
        self._ring[self.steps % HISTORY_STEPS] = snapshot
        self.steps += 1

    def model_input(self, watched: Float32[np.ndarray, " range"]) -> ModelInput:
        taps = self._ring[(self.steps - 1 - TAP_AGES) % HISTORY_STEPS]
        seen = (self.steps > TAP_AGES).astype(np.float32)
        return summarise(taps[None], seen[None], watched[None])[0]
