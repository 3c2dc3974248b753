"""The detector's input: the latest snapshots, averaged over windows that lengthen into the past."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32

from edge.counting.evidence.grid import AZIMUTH_AXIS, GRID_CELLS, GRID_SHAPE, RANGE_AXIS_M, Snapshot

# The input's unit, in the levels of a snapshot.
LEVELS_PER_UNIT = 64.0
# The planes after the evidence, which say where a cell is and what the sensor can resolve.
CONTEXT = ("range", "off_axis", "watched", "history", "aperture", "speed_step", "range_step", "micro_window")

_COORDINATES = np.stack(np.broadcast_arrays(np.log1p(RANGE_AXIS_M) - 1.2, abs(AZIMUTH_AXIS)[:, None]))

Windows = Float32[np.ndarray, "window plane azimuth range"]
DetectorInput = Float32[np.ndarray, "channel azimuth range"]


@dataclass(frozen=True)
class Recipe:
    """A version of the input, which a model's card names. `window_edges` are in steps before now."""

    name: str
    planes: tuple[str, ...]
    window_edges: tuple[int, ...]

    @property
    def history_steps(self) -> int:
        return self.window_edges[-1]

    @property
    def evidence_shape(self) -> tuple[int, int, int, int]:
        return len(self.window_edges) - 1, len(self.planes), *GRID_SHAPE

    @property
    def input_shape(self) -> tuple[int, int, int]:
        return self.evidence_shape[0] * len(self.planes) + len(CONTEXT), *GRID_SHAPE

    def windows(self, newest_first: Sequence[Snapshot]) -> Windows:
        """The mean level in each window. Soon after start-up, the older windows are empty."""
        windows = np.zeros((self.evidence_shape[0], len(self.planes) * GRID_CELLS), np.float32)
        for window, (start, stop) in zip(windows, itertools.pairwise(self.window_edges), strict=True):
            if snapshots := newest_first[start:stop]:
                cells = np.concatenate([snapshot.cells for snapshot in snapshots], dtype=np.intp)
                levels = np.concatenate([snapshot.levels for snapshot in snapshots], dtype=np.float32)
                np.add.at(window, cells, levels * np.float32(1 / (len(snapshots) * LEVELS_PER_UNIT)))
        return windows.reshape(self.evidence_shape)

    def detector_input(
        self,
        windows: Windows,
        steps_seen: int,
        watched: Float32[np.ndarray, " range"],
        resolution: Sequence[float],
    ) -> DetectorInput:
        result = np.empty(self.input_shape, np.float32)
        evidence, context = np.split(result, [-len(CONTEXT)])
        evidence.reshape(self.evidence_shape)[...] = windows
        context[:2], context[2] = _COORDINATES, watched
        context[3] = np.log(min(steps_seen, self.history_steps) / self.history_steps) / 2
        context[4:] = np.reshape(resolution, (-1, 1, 1))
        return result
