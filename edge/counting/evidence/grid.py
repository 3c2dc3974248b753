"""The cells of the evidence grid, and one step's evidence on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, UInt8, UInt16

RANGE_STEP_M = 0.15
RANGE_CELLS, AZIMUTH_CELLS = 64, 32
GRID_SHAPE = (AZIMUTH_CELLS, RANGE_CELLS)
GRID_CELLS = AZIMUTH_CELLS * RANGE_CELLS
GRID_RANGE_M = RANGE_STEP_M * RANGE_CELLS
# Range is the slant range. Azimuth is a sine: the distance to the sensor's right, divided by that range.
RANGE_AXIS_M = np.arange(RANGE_CELLS) * RANGE_STEP_M
AZIMUTH_STEP = 2 / AZIMUTH_CELLS
AZIMUTH_AXIS = (np.arange(AZIMUTH_CELLS) + 0.5) * AZIMUTH_STEP - 1
# A sensor that measures no angle fills this column alone.
NO_ANGLE_COLUMN = AZIMUTH_CELLS // 2

RangeGates = Sequence[tuple[float, float]]
GridMap = Float32[np.ndarray, "azimuth range"]


class Snapshot(NamedTuple):
    """One step's evidence. Most cells are empty, so it lists the others by their flat index in the planes.

    `elevation` holds each cell's weight, and its weighted sum of elevation sines, if they were asked for.
    `places` are those of a point cloud's points: range in metres, and the sine of the azimuth.
    """

    cells: UInt16[np.ndarray, " entry"]
    levels: UInt8[np.ndarray, " entry"]
    elevation: Float[np.ndarray, "2 azimuth range"] | None = None
    places: Float[np.ndarray, "point 2"] | None = None

    def for_history(self) -> "Snapshot":
        """Without what only the newest step needs."""
        return Snapshot(self.cells, self.levels)


def snapshot_of(
    planes: Float[np.ndarray, "plane azimuth range"], levels_per_neper: float, least: float
) -> Snapshot:
    """Keeps the values above `least`, as levels of ln(1 + value)."""
    values = planes.ravel()
    cells = np.flatnonzero(values > least)
    levels = np.minimum(np.log1p(values[cells]) * levels_per_neper + 0.5, 255)
    return Snapshot(cells.astype(np.uint16), levels.astype(np.uint8))


def cells_near(range_m: float, azimuth: float, reach: int) -> tuple[slice, slice]:
    """The columns and the range cells within `reach` cells of a place."""
    column, cell = int((azimuth + 1) / AZIMUTH_STEP), round(range_m / RANGE_STEP_M)
    return slice(max(0, column - reach), column + reach + 1), slice(max(0, cell - reach), cell + reach + 1)


def open_ranges(excluded_ranges_m: RangeGates) -> Float32[np.ndarray, " range"]:
    """1 for each range cell that no gate touches, and 0 for the others."""
    is_open = np.ones(RANGE_CELLS, np.float32)
    for near_m, far_m in excluded_ranges_m:
        is_open[(near_m < RANGE_AXIS_M + RANGE_STEP_M / 2) & (far_m > RANGE_AXIS_M - RANGE_STEP_M / 2)] = 0
    return is_open


def overlaps(
    centres: Float[np.ndarray, " bin"], width: float, edges: Float[np.ndarray, " edge"]
) -> Float32[np.ndarray, "cell bin"]:
    """The share of each bin that lies in each cell."""
    shares = np.diff(np.clip((edges[:, None] - centres) / width + 0.5, 0, 1), axis=0)
    return np.where(shares > 0.05, shares, 0).astype(np.float32)
