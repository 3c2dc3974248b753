"""The maps of a recording. Each can add up all its frames for the overview, or play them for a video."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from jaxtyping import Float
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from scipy.ndimage import gaussian_filter

from edge.counting import Person
from edge.radar import Mount
from edge.radar.points import DOPPLER_M_S, INTENSITY, Points
from edge.replay.plots.scales import (
    COLOURS,
    PlotAxis,
    decibels,
    draw_cells,
    draw_point_counts,
    draw_power,
    in_room,
)
from edge.replay.views import Content

_VIDEO_SPAN_DB = 50.0
_FLOOR_SPAN_DB = 40.0
_TRACK_COLOUR = "cyan"
_SPEED_COLOURS = {"cmap": "coolwarm", "vmin": -1.5, "vmax": 1.5}


class Panel(Protocol):
    def add(self, seen: Content) -> None: ...

    def draw_total(self, axes: Axes) -> None: ...

    def begin_video(self, axes: Axes) -> None:
        """Draw what never changes."""

    def play(self, seen: Content, people: tuple[Person, ...]) -> list[Artist]:
        """The artists that show this frame."""


class PowerMap:
    """A range-Doppler map. `name` is that of its field in a `Content`."""

    def __init__(self, title: str, name: str, ranges: PlotAxis, speeds: PlotAxis) -> None:
        self._title, self._name, self._ranges, self._speeds = title, name, ranges, speeds
        self._total = np.zeros((speeds.cells, ranges.cells))

    def add(self, seen: Content) -> None:
        self._total += getattr(seen, self._name)

    def draw_total(self, axes: Axes) -> None:
        draw_power(axes, self._ranges.edges, self._speeds.edges, self._total)
        _label(axes, self._title, self._ranges, self._speeds)

    def begin_video(self, axes: Axes) -> None:
        edges, norm = (self._ranges.edges, self._speeds.edges), Normalize(-5, _VIDEO_SPAN_DB)
        self._image = draw_cells(axes, *edges, self._total, norm, "dB over the median")
        self._people = _range_markers(axes)
        _label(axes, self._title, self._ranges, self._speeds)

    def play(self, seen: Content, people: tuple[Person, ...]) -> list[Artist]:
        self._image.set_data(decibels(getattr(seen, self._name)))
        self._people.set_data([person.range_m for person in people], [0.96] * len(people))
        return [self._image, self._people]


class RangeProfile:
    """The strongest echo at each range."""

    def __init__(self, title: str, ranges: PlotAxis) -> None:
        self._title, self._ranges = title, ranges
        self._range_m = (ranges.edges[:-1] + ranges.edges[1:]) / 2
        self._total = np.zeros(ranges.cells)

    def add(self, seen: Content) -> None:
        self._total += seen.macro.max(axis=0)

    def draw_total(self, axes: Axes) -> None:
        axes.plot(self._range_m, decibels(self._total))
        self._decorate(axes)

    def begin_video(self, axes: Axes) -> None:
        (self._line,) = axes.plot([], [])
        self._people = _range_markers(axes)
        axes.set_ylim(-20, _VIDEO_SPAN_DB)
        self._decorate(axes)

    def play(self, seen: Content, people: tuple[Person, ...]) -> list[Artist]:
        self._line.set_data(self._range_m, decibels(seen.macro.max(axis=0)))
        self._people.set_data([person.range_m for person in people], [0.96] * len(people))
        return [self._line, self._people]

    def _decorate(self, axes: Axes) -> None:
        ranges = self._ranges
        axes.set_title(self._title, loc="left")
        axes.set(xlabel=ranges.label, xlim=(ranges.low, ranges.high), ylabel="dB over the median")
        axes.grid(alpha=0.3)


class PointMap:
    """Points on two axes, which `place` gives."""

    def __init__(
        self,
        title: str,
        across: PlotAxis,
        up: PlotAxis,
        place: Callable[[Points], Float[np.ndarray, "point 2"]],
    ) -> None:
        self._title, self._across, self._up, self._place = title, across, up, place
        self._total = np.zeros((up.cells + 2, across.cells + 2))  # with a border for points off the map

    def add(self, seen: Content) -> None:
        np.add.at(self._total, self._cells(seen.points), 1)

    def draw_total(self, axes: Axes) -> None:
        draw_point_counts(axes, self._across.edges, self._up.edges, self._total[1:-1, 1:-1], "Points")
        self._decorate(axes)

    def begin_video(self, axes: Axes) -> None:
        self._dots = axes.scatter([], [], s=16, c=[], linewidths=0, **_SPEED_COLOURS)  # type: ignore[arg-type]
        axes.figure.colorbar(self._dots, ax=axes, label="Speed away (m/s)", pad=0.01, aspect=25)
        self._decorate(axes)

    def play(self, seen: Content, people: tuple[Person, ...]) -> list[Artist]:
        self._dots.set_offsets(self._place(seen.points))
        self._dots.set_array(seen.points[:, DOPPLER_M_S])
        return [self._dots]

    def _cells(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        across, up = self._place(points).T
        return self._up.cell_of(up), self._across.cell_of(across)

    def _decorate(self, axes: Axes) -> None:
        axes.set_facecolor(COLOURS(0))
        _label(axes, self._title, self._across, self._up)


class FloorMap(PointMap):
    """The view from above, to scale, with the sensor and any tracks."""

    def __init__(self, mount: Mount, across: PlotAxis, ahead: PlotAxis) -> None:
        super().__init__("From above", across, ahead, lambda points: in_room(points, mount)[:, :2])
        self._mount = mount

    def begin_video(self, axes: Axes) -> None:
        super().begin_video(axes)
        self._axes = axes
        (self._rings,) = axes.plot([], [], "o", markersize=18, color=_TRACK_COLOUR, markerfacecolor="none")
        self._names: list[Any] = []

    def play(self, seen: Content, people: tuple[Person, ...]) -> list[Artist]:
        placed = [person for person in people if person.x_m is not None]
        self._rings.set_data(np.array([(person.x_m, person.y_m) for person in placed]).reshape(-1, 2).T)
        while len(self._names) < len(placed):
            beside = {"xytext": (11, 9), "textcoords": "offset points"}
            self._names.append(self._axes.annotate("", (0, 0), color=_TRACK_COLOUR, **beside))  # type: ignore[arg-type]
        for name, person in zip(self._names, placed, strict=False):
            name.xy = person.x_m, person.y_m
            name.set_text(person.id)
        return [*super().play(seen, people), self._rings, *self._names[: len(placed)]]

    def _decorate(self, axes: Axes) -> None:
        pointing = (3, 0, -self._mount.facing_deg)  # a triangle
        axes.plot(self._mount.x_m, self._mount.y_m, marker=pointing, color="lime", markersize=8)
        axes.set_aspect("equal")
        axes.grid(alpha=0.2)
        super()._decorate(axes)


class EchoFloorMap(FloorMap):
    """A floor map of the power of detected points. The overview zooms in on where the echoes are."""

    def add(self, seen: Content) -> None:
        np.add.at(self._total, self._cells(seen.points), seen.points[:, INTENSITY])

    def draw_total(self, axes: Axes) -> None:
        across, ahead = self._across, self._up
        total = gaussian_filter(self._total[1:-1, 1:-1], 1)  # points lie on a coarser, polar grid
        levels_db = 10 * np.log10(np.maximum(total / (total.max() or 1), 1e-9))
        norm = Normalize(-_FLOOR_SPAN_DB, 0)
        draw_cells(axes, across.edges, ahead.edges, levels_db, norm, "dB from the strongest")
        self._decorate(axes)
        rows, columns = np.nonzero(levels_db > -_FLOOR_SPAN_DB)
        if len(rows):
            side_m = abs(across.edges[[columns.min(), columns.max() + 1]]).max()
            far_m = max(ahead.edges[rows.max() + 1], side_m, ahead.high / 4)
            axes.set(xlim=np.array([-1, 1]) * max(side_m, far_m / 2), ylim=(0, far_m))
        else:
            axes.set_title("From above: nothing was detected", loc="left")


def _label(axes: Axes, title: str, across: PlotAxis, up: PlotAxis) -> None:
    axes.set_title(title, loc="left")
    axes.set(xlabel=across.label, xlim=(across.low, across.high), ylabel=up.label, ylim=(up.low, up.high))


def _range_markers(axes: Axes) -> Any:
    return axes.plot([], [], "v", color=_TRACK_COLOUR, markersize=10, transform=axes.get_xaxis_transform())[0]
