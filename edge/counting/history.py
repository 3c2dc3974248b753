"""The model input: the last half minute of snapshots as averages and range-time traces."""

from types import ModuleType
from typing import Any

import numpy as np
from jaxtyping import Float32

from edge.counting.grid import MAP_ROWS, MAPS, RANGE_CELLS, SNAPSHOT_ROWS, Snapshot
from edge.radar import ChirpProfile

STEP_S = 0.25
# How many steps ago each snapshot that the input reads was taken: all of the last 4 s, then one a second.
TAP_AGES = np.array([*range(16), *range(16, 128, 4)])
HISTORY_STEPS = int(TAP_AGES[-1]) + 1
HISTORY_S = HISTORY_STEPS * STEP_S
WINDOWS_S = (STEP_S, 1.0, 4.0, 12.0, HISTORY_S)
TRACES = ("macro_recent", "micro_recent", "macro_past", "micro_past", "watched")
PLANES = (*(f"{name}_{window_s:g}s" for name in MAPS for window_s in WINDOWS_S), *TRACES)
INPUT_SHAPE = (len(PLANES), MAP_ROWS, RANGE_CELLS)

_TAP_STEPS = np.diff(TAP_AGES, append=TAP_AGES[-1] + 4)
_PAST_ROW_STEPS = 8
# One row for each window, then for each row of the past traces.
TAP_WEIGHTS = (
    np.concatenate(
        [
            np.array(WINDOWS_S)[:, None] > TAP_AGES * STEP_S,
            np.arange(MAP_ROWS)[:, None] == TAP_AGES // _PAST_ROW_STEPS,
        ]
    )
    * _TAP_STEPS
).astype(np.float32)

ModelInput = Float32[np.ndarray, "plane row range"]


def step_of(profile: ChirpProfile, frame_number: int) -> int:
    """Counting reads the first sound frame of each step, so dropping the others changes no count."""
    return int(frame_number * profile.frame_period_s / STEP_S + 1e-6)


def summarise(taps: Any, seen: Any, watched: Any, weights: Any = TAP_WEIGHTS, arrays: ModuleType = np) -> Any:
    """Model inputs (batch, plane, row, range), in NumPy for serving and in torch for training.

    `taps` is (batch, tap, snapshot row, range); `seen` (batch, tap) is 0 for taps from before start-up;
    `watched` (batch, range) is 0 where the range is gated or cropped.
    """
    batch, windows, map_rows = len(taps), len(WINDOWS_S), len(MAPS) * MAP_ROWS
    weights = weights * seen[:, None]
    totals = weights.sum(-1)[..., None]
    weights = weights / totals.clip(1, None)
    means = weights[:, :windows] @ taps.reshape(batch, len(TAP_AGES), -1)
    maps = means.reshape(batch, windows, SNAPSHOT_ROWS, RANGE_CELLS)[:, :, :map_rows]
    maps = maps.reshape(batch, windows, len(MAPS), MAP_ROWS, RANGE_CELLS).swapaxes(1, 2)
    traces = taps[:, :, map_rows:].swapaxes(1, 2)
    recent_seen = seen[:, None, :MAP_ROWS, None]
    age = (recent_seen + totals[:, None, windows:] / _PAST_ROW_STEPS) / 2
    planes = [
        maps.reshape(batch, -1, MAP_ROWS, RANGE_CELLS),
        traces[:, :, :MAP_ROWS] * recent_seen,
        weights[:, None, windows:] @ traces,
        age * watched[:, None, None],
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
