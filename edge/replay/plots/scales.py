"""The axes and colour scales that the pictures share."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int64
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from edge.radar import Mount
from edge.radar.points import Z_M, Points
from edge.recordings.recording import AnyRecording
from edge.replay.selection import Selection

RANGE, SPEED = "Range (m)", "Speed away (m/s)"
NO_DATA_COLOUR = "0.8"
COLOURS = colormaps["magma"].with_extremes(bad=NO_DATA_COLOUR)

_SAMPLED_FRAMES = 500
_LIMITS_DB = (-20, 20), (0, 80)  # the least and the most for the two ends of a colour scale


class PlotAxis(NamedTuple):
    """An axis of equal cells."""

    label: str
    low: float
    high: float
    cells: int

    @classmethod
    def of_bins(cls, label: str, centres: Float[np.ndarray, " bin"], width: float) -> "PlotAxis":
        return cls(label, centres[0] - width / 2, centres[-1] + width / 2, len(centres))

    @classmethod
    def around(
        cls, label: str, values: Float[np.ndarray, " value"], cell: float, *shown: float
    ) -> "PlotAxis":
        """An axis of at most 200 cells that covers `shown`, and all but the outliers of `values`."""
        ends = [*shown, *(np.quantile(values, [0.002, 0.998]) if len(values) else ())]
        low, high = min(ends), max(ends)
        cell = max(cell, (high - low) / 200)
        first, last = np.floor(low / cell) - 3, np.ceil(high / cell) + 3
        return cls.of_bins(label, np.arange(first, last + 1) * cell, cell)

    @property
    def edges(self) -> Float[np.ndarray, " edge"]:
        return np.linspace(self.low, self.high, self.cells + 1)

    def cell_of(self, values: Float[np.ndarray, " value"]) -> Int64[np.ndarray, " value"]:
        """Each value's cell, from 1. Values below the axis get 0, and those above it `cells` + 1."""
        place = (values - self.low) * (self.cells / (self.high - self.low)) + 1
        return place.clip(0, self.cells + 1).astype(int)

    def histogram(self, values: Float[np.ndarray, " value"]) -> Int64[np.ndarray, " cell"]:
        return np.bincount(self.cell_of(values), minlength=self.cells + 2)[1:-1]


def sample_points(span: AnyRecording, selection: Selection) -> Points:
    """Points from all through the span, to size the axes: a point cloud's profile states no limits."""
    points = np.concatenate([frame.points for frame in span[:: 1 + len(span) // _SAMPLED_FRAMES]])
    return selection.within_range(points[np.isfinite(points).all(axis=1)])


def range_of(points: Points) -> Float[np.ndarray, " point"]:
    return np.linalg.norm(points[:, : Z_M + 1], axis=1)


def range_scale(sample: Points, selection: Selection) -> PlotAxis:
    near_m = selection.min_range_m
    far_m = selection.max_range_m or PlotAxis.around(RANGE, range_of(sample), 0.1, near_m + 2).high
    far_m = min(far_m, near_m + 100)
    return PlotAxis(RANGE, near_m, far_m, int(np.clip((far_m - near_m) / 0.1, 10, 200)))


def in_room(points: Points, mount: Mount) -> Float[np.ndarray, "point 3"]:
    return points[:, : Z_M + 1] @ mount.axes + (mount.x_m, mount.y_m, mount.height_m or 0)


def decibels(power: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
    """Power in dB over the median, which in most maps is the noise."""
    measured = power[power > 0]
    return 10 * np.log10(np.maximum(power / (np.median(measured) if measured.size else 1), 1e-3))


def draw_power(axes: Axes, x_edges: np.ndarray, y_edges: np.ndarray, power: np.ndarray) -> Any:
    levels_db = decibels(power)
    # The scale begins low enough to show the noise, which falls with range.
    low_db, top_db = np.quantile(np.nan_to_num(levels_db), [0.05, 1]).clip(*_LIMITS_DB)
    return draw_cells(axes, x_edges, y_edges, levels_db, Normalize(low_db, top_db), "dB over the median")


def draw_point_counts(
    axes: Axes, x_edges: np.ndarray, y_edges: np.ndarray, counts: np.ndarray, meaning: str
) -> None:
    """The scale begins below 1, so that a single point stands out from none."""
    norm = LogNorm(0.4, max(np.nan_to_num(counts).max(), 10))
    draw_cells(axes, x_edges, y_edges, np.maximum(counts, 0.4), norm, meaning)


def draw_cells(
    axes: Axes, x_edges: np.ndarray, y_edges: np.ndarray, values: np.ndarray, norm: Normalize, meaning: str
) -> Any:
    """`values` is (y, x), and NaN where there are no data."""
    image = axes.pcolorfast(x_edges, y_edges, np.ma.masked_invalid(values), cmap=COLOURS, norm=norm)
    bar = axes.figure.colorbar(image, ax=axes, label=meaning, format="%g", pad=0.01, aspect=25)
    bar.ax.tick_params(which="minor", labelright=False)  # a short log scale would label fractions of a point
    return image
