"""Pictures against time. Their memory does not grow with the recording."""

import math
from collections import Counter

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes

from edge.radar import ChirpProfile
from edge.recordings.recording import AnyRecording
from edge.replay.plots.scales import NO_DATA_COLOUR, PlotAxis, draw_point_counts, draw_power

_MAX_COLUMNS = 1200
_STATE_COLOURS = {"valid": "tab:green", "no points": "tab:blue", "lost": "0.4"}


class Strip:
    """Values against time. In a long recording, frames share a column, which keeps their maximum."""

    def __init__(self, span: AnyRecording, rows: PlotAxis) -> None:
        times_s = span.timestamps_s
        self.frames_per_column = math.ceil(len(span) / _MAX_COLUMNS)
        end_s = times_s[-1] + span.profile.frame_period_s
        self.edges_s = np.maximum.accumulate(np.append(times_s[:: self.frames_per_column], end_s))
        self.rows, self._is_power = rows, isinstance(span.profile, ChirpProfile)
        self.columns = np.full((len(self.edges_s) - 1, rows.cells), np.nan, np.float32)

    def add(self, index: int, values: Float[np.ndarray, " row"]) -> None:
        """`index` is the frame's place in the span."""
        column = self.columns[index // self.frames_per_column]
        np.fmax(column, values, out=column)

    def draw(self, axes: Axes) -> None:
        if self._is_power:
            draw_power(axes, self.edges_s, self.rows.edges, self.columns.T)
        else:
            draw_point_counts(axes, self.edges_s, self.rows.edges, self.columns.T, "Points")
        axes.set_ylabel(self.rows.label)


class HealthStrip:
    """A row for each state that frames were in. However long the recording, one faulty frame shows."""

    def __init__(self, edges_s: Float[np.ndarray, " edge"], frame_period_s: float) -> None:
        self._time = PlotAxis("Time (s)", edges_s[0], edges_s[-1], _MAX_COLUMNS)
        self._period_s = frame_period_s
        self._frames: Counter[str] = Counter()
        self._marks = {"valid": np.zeros(_MAX_COLUMNS, bool)}
        self._last: tuple[int, float, str] | None = None

    def add(self, number: int, time_s: float, state: str) -> None:
        if self._last:
            last_number, last_s, last_state = self._last
            if (lost := number - last_number - 1) > 0:
                self._mark("lost", min(last_s + self._period_s, time_s), time_s)
                self._frames["lost"] += lost
            else:
                self._mark(last_state, last_s, time_s)  # closes the slits that a jittery clock leaves
        self._mark(state, time_s, time_s + self._period_s)
        self._frames[state] += 1
        self._last = number, time_s, state

    def draw(self, axes: Axes) -> None:
        for row, (state, marks) in enumerate(self._marks.items()):
            axes.broken_barh(self._spans(marks), (row - 0.4, 0.8), color=_STATE_COLOURS.get(state, "tab:red"))
        labels = [f"{state.replace('_', ' ')}: {self._frames[state]:,}" for state in self._marks]
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel=self._time.label, ylim=(len(labels) - 0.5, -0.5))

    def cover_gaps(self, axes: Axes) -> None:
        """Grey out the times that have no frame, across which a strip would stretch the column before."""
        seen = np.any([marks for state, marks in self._marks.items() if state != "lost"], axis=0)
        across = axes.get_xaxis_transform()
        axes.broken_barh(self._spans(~seen), (0, 1), facecolor=NO_DATA_COLOUR, transform=across)

    def _mark(self, state: str, from_s: float, to_s: float) -> None:
        if state not in self._marks:
            self._marks[state] = np.zeros(_MAX_COLUMNS, bool)
        time = self._time
        first, last = ((each - time.low) / (time.high - time.low) * time.cells for each in (from_s, to_s))
        self._marks[state][int(first) : max(int(first) + 1, round(last))] = True

    def _spans(self, marks: np.ndarray) -> list[tuple[float, float]]:
        ends_s = self._time.edges[np.flatnonzero(np.diff(marks, prepend=False, append=False))]
        return [(start_s, end_s - start_s) for start_s, end_s in ends_s.reshape(-1, 2)]
