"""Resamples a scene to the pixel spacing that a model was trained on, or guesses one from its targets."""

import math
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from PIL import Image

from edge.sar.boxes import sizes
from edge.sar.details import SarDetails
from edge.sar.model_input import Amplitude
from edge.sar.scanning.detections import Detections
from edge.sar.scanning.windows import grid_shape
from edge.sar.scene import Scene

# Training zooms its crops about this much.
_TOLERATED_ZOOM = 1.5
# Shrinking further would lose the boats that a fine scene shows, and enlarging further shows nothing more.
_MAX_ZOOM = 4.0
_FILTER_REACH_PX = 2
# The targets of nine in ten validation scenes are about this long. Others are zoomed to well within that.
_USUAL_LENGTHS_PX, _ZOOMED_LENGTHS_PX = (16, 120), (32, 56)
_MAX_GUESSED_ZOOM = 3.0
TELLING_SCORE = 0.3


@dataclass(frozen=True)
class WindowGrid:
    """The rows and columns of a scan's windows, and their step along x and y in the file's pixels."""

    shape: tuple[int, int]
    cell_px: Float[np.ndarray, " 2"]


def window_grid(scene: Scene, details: SarDetails) -> WindowGrid:
    seen = resampled(scene, details)
    cell_px = details.step_px * np.array([scene.width / seen.width, scene.height / seen.height])
    return WindowGrid(grid_shape(seen, details), cell_px)


def zoom_to_suit(found: Detections) -> float:
    """The zoom at which the detector would see these targets better, or 1."""
    found = found[found.scores >= TELLING_SCORE]
    if not len(found):
        return 1.0
    length_px = np.exp(np.average(np.log(sizes(found.boxes).max(1)), weights=found.scores))
    if _USUAL_LENGTHS_PX[0] <= length_px <= _USUAL_LENGTHS_PX[1]:
        return 1.0
    zoom = np.clip(length_px, *_ZOOMED_LENGTHS_PX) / length_px
    return float(np.clip(zoom, 1 / _MAX_GUESSED_ZOOM, _MAX_GUESSED_ZOOM))


def confidence(found: Detections) -> float:
    """The mean score, weighted by score."""
    scores = found.scores[found.scores >= TELLING_SCORE]
    return float(np.average(scores, weights=scores)) if len(scores) else 0.0


def _resampled_size(scene: Scene, details: SarDetails) -> Float[np.ndarray, " 2"]:
    """The width and height at which the model sees the scene."""
    size = np.array([scene.width, scene.height])
    if scene.pixel_m is None or details.pixel_m is None:
        return size
    zoom = np.divide(scene.pixel_m, details.pixel_m)
    if np.abs(np.log(zoom)).max() <= np.log(_TOLERATED_ZOOM) + 0.01:
        return size
    # Pixels stay square on the ground, and a scene that fits the model still does.
    zoom *= max(1, 1 / (_MAX_ZOOM * zoom.max()), details.min_scene_px / (size * zoom).min())
    return np.ceil(size * zoom.clip(1 / _MAX_ZOOM**2, _MAX_ZOOM) - 1e-6).astype(int)


def resampled(scene: Scene, details: SarDetails) -> Scene:
    """The result has no georeference, as its pixels are no longer the file's."""
    width, height = _resampled_size(scene, details).tolist()
    if (width, height) == (scene.width, scene.height):
        return scene

    def read(rows: slice, columns: slice) -> Amplitude:
        source_rows, top, bottom = _source(rows, scene.height, height)
        source_columns, left, right = _source(columns, scene.width, width)
        size, box = (columns.stop - columns.start, rows.stop - rows.start), (left, top, right, bottom)
        picture = Image.fromarray(np.ascontiguousarray(scene.read(source_rows, source_columns), np.float32))
        # Bicubic keeps the speckle's contrast, but overshoots beside a bright pixel.
        sharp, smooth = (
            np.asarray(picture.resize(size, kind, box))
            for kind in (Image.Resampling.BICUBIC, Image.Resampling.BILINEAR)
        )
        return sharp.clip(smooth / 2, smooth * 2)

    return replace(scene, height=height, width=width, read=read, georeference=None, pixel_m=None)


def _source(span: slice, source_px: int, target_px: int) -> tuple[slice, float, float]:
    """The source pixels that `span` needs along one axis, and where it starts and stops among them."""
    start, stop = span.start * source_px / target_px, span.stop * source_px / target_px
    reach = _FILTER_REACH_PX * max(1, source_px / target_px)
    first = max(0, math.floor(start - reach))
    return slice(first, min(source_px, math.ceil(stop + reach))), start - first, stop - first
