"""The picture of `replay --plot`: range against time, with the count below it."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edge.counting import Count
from edge.files import atomic_file, check_picture_name
from edge.radar import ChirpProfile, PointStep, Step
from edge.recordings.recording import AnyRecording
from edge.replay.maps import power_of
from edge.replay.plots.scales import NO_DATA_COLOUR, RANGE, PlotAxis, range_of, range_scale, sample_points
from edge.replay.plots.strips import HealthStrip, Strip
from edge.replay.selection import Selection


class CountPlot:
    def __init__(self, recording: AnyRecording, max_range_m: float | None, path: Path) -> None:
        check_picture_name(path)
        profile, selection = recording.profile, Selection(max_range_m=max_range_m)
        if isinstance(profile, ChirpProfile):
            range_m = profile.range_axis_m[selection.range_bins(profile)]
            ranges = PlotAxis.of_bins(RANGE, range_m, profile.range_resolution_m)
        else:
            ranges = range_scale(sample_points(recording, selection), selection)
        self._path = path
        self._echoes, self._counts = Strip(recording, ranges), Strip(recording, PlotAxis("People", 0, 1, 1))
        self._health = HealthStrip(self._echoes.edges_s, profile.frame_period_s)

    def add(self, index: int, step: Step, count: Count) -> None:
        self._health.add(step.number, step.time_s, "valid")
        if isinstance(step, PointStep):
            self._echoes.add(index, self._echoes.rows.histogram(range_of(step.points)))
        elif not step.fault:
            self._echoes.add(index, power_of(step.to_float()[:, :2]).max(axis=0))
        if count.count is not None:
            self._counts.add(index, np.array([count.count]))

    def save(self, title: str) -> None:
        figure = Figure(figsize=(10, 5.5), layout="constrained")
        ranges, people = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        self._echoes.draw(ranges)
        ranges.set_title(title, parse_math=False)
        edges_s, counts = self._counts.edges_s, self._counts.columns[:, 0]
        top = max(2, int(np.nan_to_num(counts).max()))
        people.stairs(counts, edges_s, baseline=None, linewidth=2, zorder=0.5)
        if np.isnan(counts).any():
            heights = np.where(np.isnan(counts), top + 0.4, -0.4)
            people.stairs(heights, edges_s, baseline=-0.4, fill=True, color=NO_DATA_COLOUR, label="unknown")
            people.legend(loc="upper right")
        for axes in (ranges, people):
            self._health.cover_gaps(axes)
        people.set(xlabel="Time (s)", xlim=edges_s[[0, -1]], ylabel="People", ylim=(-0.4, top + 0.4))
        people.set_yticks(range(0, top + 1, 1 + top // 5))
        with atomic_file(self._path) as scratch:
            figure.savefig(scratch, dpi=120)
