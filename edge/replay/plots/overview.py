"""One page that shows what a recording holds."""

import io

from matplotlib.figure import Figure

from edge.progress import progress_bar
from edge.radar.step import STEP_S
from edge.replay.plots.layout import layout_of
from edge.replay.plots.strips import HealthStrip, Strip
from edge.replay.views import PointViewer, View, Viewer


class NotebookFigure(Figure):
    """Jupyter shows a plain figure only once pyplot is in use."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def draw_overview(viewer: Viewer, title: str) -> Figure:
    span, (rows, panels) = viewer.span, layout_of(viewer)
    strips = [Strip(span, row.scale) for row in rows]
    health = HealthStrip(strips[0].edges_s, span.profile.frame_period_s)
    # Where frames share a column, one a step is enough to catch anyone who passes.
    every = max(1, min(strips[0].frames_per_column, round(STEP_S / span.profile.frame_period_s)))
    with progress_bar() as bar:
        for index, view in enumerate(bar.track(viewer.views(every), len(span), description="Plotting")):
            health.add(view.frame.number, view.frame.time_s, _state(viewer, view))
            if view.content is None:
                continue
            for strip, row in zip(strips, rows, strict=True):
                strip.add(index, row.values(view.content))
            for panel in panels:
                panel.add(view.content)

    figure = NotebookFigure(figsize=(15, 10.5), dpi=100, layout="constrained")
    figure.suptitle(title, parse_math=False)
    upper, lower = figure.subfigures(2, height_ratios=(7, 4), squeeze=False).flat
    *strip_axes, health_axes = upper.subplots(3, sharex=True, height_ratios=(3, 3, 0.9))
    for axes, strip, row in zip(strip_axes, strips, rows, strict=True):
        strip.draw(axes)
        health.cover_gaps(axes)
        axes.set_title(row.title, loc="left")
    health.draw(health_axes)
    health_axes.set_title("Frame health", loc="left")
    health_axes.set_xlim(*strips[0].edges_s[[0, -1]])
    for axes, panel in zip(lower.subplots(1, len(panels)), panels, strict=True):
        panel.draw_total(axes)
    return figure


def _state(viewer: Viewer, view: View) -> str:
    is_empty = isinstance(viewer, PointViewer) and view.content is not None and not len(view.content.points)
    return view.fault or ("no points" if is_empty else "valid")
