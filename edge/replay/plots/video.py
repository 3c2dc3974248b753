"""A recording's maps as an .mp4 or .gif, at its own pace. The axes are drawn once, and frames stream out."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from jaxtyping import UInt8
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from edge.counting import Count
from edge.files import atomic_file
from edge.progress import progress_bar
from edge.replay.plots.layout import layout_of
from edge.replay.plots.panels import EchoFloorMap
from edge.replay.report import describe_count
from edge.replay.views import View, Viewer

Picture = UInt8[np.ndarray, "row column 4"]

_SIZE = (1360, 440)
_DPI = 88
_MAX_RATE_HZ = 25


def write_video(viewer: Viewer, counts: Iterable[Count | None], title: str, path: Path) -> None:
    period_s = viewer.span.profile.frame_period_s
    every = math.ceil(1 / (period_s * _MAX_RATE_HZ) - 1e-6)
    rate_hz = Fraction(max(1, 1 / (every * period_s))).limit_denominator(100)
    size: dict[str, Any] = {"width": _SIZE[0], "height": _SIZE[1]}
    with progress_bar() as bar, atomic_file(path) as scratch:
        views = bar.track(viewer.views(every), len(viewer.span), description="Plotting")
        pictures = _pictures(viewer, islice(zip(views, counts, strict=True), None, None, every), title)
        # A file object, since FFmpeg would take a name with a colon for a URL.
        with scratch.open("wb") as file, av.open(file, "w", path.suffix.lower()[1:]) as container:
            if path.suffix.lower() == ".gif":
                stream = container.add_stream("gif", rate_hz, pix_fmt="pal8", **size)
                frames = _in_one_palette(pictures)
            else:
                stream = container.add_stream(
                    "h264", rate_hz, {"preset": "veryfast"}, pix_fmt="yuv420p", **size
                )
                frames = (av.VideoFrame.from_ndarray(picture, "rgba") for picture in pictures)
            for frame in chain(frames, [None]):  # None flushes the encoder
                container.mux(stream.encode(frame))


def _pictures(viewer: Viewer, frames: Iterable[tuple[View, Count | None]], title: str) -> Iterator[Picture]:
    """Each is valid until the next is asked for."""
    panels = layout_of(viewer).panels
    figure = Figure(figsize=((_SIZE[0] + 0.5) / _DPI, (_SIZE[1] + 0.5) / _DPI), dpi=_DPI)
    canvas = FigureCanvasAgg(figure)
    figure.suptitle(title, x=0.01, y=0.98, ha="left", parse_math=False)
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 0.92))
    status = figure.text(0.62, 0.98, "", va="top", family="monospace", size="large")
    widths = [1.7 if isinstance(panel, EchoFloorMap) else 1 for panel in panels]
    for axes, panel in zip(figure.subplots(1, len(panels), width_ratios=widths), panels, strict=True):
        panel.begin_video(axes)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    for view, count in frames:
        canvas.restore_region(background)
        words = f"fault: {view.fault}" if view.fault else describe_count(count) if count else ""
        status.set(text=f"{view.frame.time_s:7.2f} s   {words}", color="red" if view.fault else "black")
        figure.draw_artist(status)
        if view.content is not None:
            people = (count and count.people) or ()
            for artist in chain.from_iterable(panel.play(view.content, people) for panel in panels):
                figure.draw_artist(artist)
        yield np.asarray(canvas.buffer_rgba())


def _in_one_palette(pictures: Iterable[Picture]) -> Iterator[av.VideoFrame]:
    """The first picture's colour bars hold nearly every colour that the others need."""
    palette = None
    for picture in pictures:
        image = Image.fromarray(picture).convert("RGB")
        if palette is None:
            palette = image.quantize(254)
            track_and_fault = [0, 255, 255, 255, 0, 0]
            palette.putpalette(np.resize(track_and_fault + (palette.getpalette() or []), 768).tolist())
            argb = np.insert(np.reshape(palette.getpalette() or [], (256, 3)), 0, 255, axis=1).astype(
                np.uint8
            )
        indices = np.asarray(image.quantize(palette=palette, dither=Image.Dither.NONE))
        yield av.VideoFrame.from_ndarray((indices, argb), "pal8")
