"""Range against time, with the count below it."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edge.counting import Count
from edge.files import atomic_file, check_picture_name
from edge.radar import ChirpProfile, PointStep, Step
from edge.radar.points import Z_M
from edge.recordings import Recording

_MAX_COLUMNS = 2000
_POINT_EDGES_M = np.arange(0, 10.01, 0.1)


class RangeTimePlot:
    """A long recording shares each column between frames, so memory does not grow with it."""

    def __init__(self, recording: Recording, path: Path) -> None:
        check_picture_name(path)
        self._path = path
        self._profile = recording.profile
        self._frames_per_column = math.ceil(len(recording) / _MAX_COLUMNS)
        self._frames = 0
        self._columns: list[np.ndarray] = []
        self._times_s: list[float] = []
        self._counts: list[float] = []
        self._end_s = 0.0

    def add(self, step: Step, count: Count) -> None:
        power = _by_range(step)
        if self._frames % self._frames_per_column:
            np.maximum(self._columns[-1], power, out=self._columns[-1])
        else:
            self._columns.append(power)
            self._times_s.append(step.time_s)
            self._counts.append(math.nan if count.count is None else count.count)
        self._frames += 1
        self._end_s = step.time_s + self._profile.frame_period_s

    def save(self, title: str) -> None:
        levels, edges_m, meaning = np.stack(self._columns, axis=1), _POINT_EDGES_M, "Points in a step"
        if isinstance(self._profile, ChirpProfile):
            levels = 10 * np.log10(levels + 1e-12)
            levels -= np.median(levels)
            edges_m = (np.arange(len(levels) + 1) - 0.5) * self._profile.range_resolution_m
            meaning = "Strongest mover (dB over the median)"
        edges_s = np.array([*self._times_s, self._end_s])
        figure = Figure(figsize=(10, 5.5), layout="constrained")
        ranges, people = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        mesh = ranges.pcolormesh(edges_s, edges_m, levels, vmin=0, cmap="magma", rasterized=True)
        figure.colorbar(mesh, ax=ranges, label=meaning)
        ranges.set_title(title, parse_math=False)
        ranges.set(ylabel="Range (m)", ylim=(0, None))
        counts = np.array([*self._counts, self._counts[-1]])
        top = max(2, int(np.nan_to_num(counts).max()))
        people.step(edges_s, counts, where="post", linewidth=2)
        if np.isnan(counts).any():
            people.fill_between(
                edges_s,
                -0.4,
                np.where(np.isnan(counts), top + 0.4, -0.4),
                step="post",
                color="0.85",
                label="unknown",
            )
            people.legend(loc="upper right")
        people.set(
            xlabel="Time (s)", ylabel="People", ylim=(-0.4, top + 0.4), yticks=range(0, top + 1, 1 + top // 5)
        )
        with atomic_file(self._path) as scratch:
            figure.savefig(scratch, dpi=120)


def _by_range(step: Step) -> np.ndarray:
    """The number of points, or the power of the strongest mover, at each range."""
    if isinstance(step, PointStep):
        return np.histogram(np.linalg.norm(step.points[:, : Z_M + 1], axis=1), _POINT_EDGES_M)[0]
    return np.square(step.values[:, :2], dtype=np.float32).sum(axis=(0, 1)).max(axis=0) * step.macro_scale**2
