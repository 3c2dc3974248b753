"""Each target's length, width and heading, from the bright pixels in its box."""

import numpy as np
from jaxtyping import Float

from edge.sar.boxes import centres
from edge.sar.model_input import model_input
from edge.sar.scanning.detector import Scan
from edge.sar.scene import Scene

_BRIGHT_QUANTILE = 0.95
_SURROUND_PX = 8
# Leaves out sidelobes and stray speckle.
_EXTENT_QUANTILES = 0.01, 0.99


def measure_hulls(scan: Scan, scene: Scene) -> Float[np.ndarray, "box 3"] | None:
    """Length and width in metres, then degrees clockwise from north, or from up without a georeference.

    None if the pixel spacing is unknown. Bow and stern look alike, so a heading is under 180°.
    """
    boxes = scan.detections.boxes
    if scene.pixel_m is None or not len(boxes):
        return None
    steps = np.broadcast_to(np.diag([1.0, -1.0]), (len(boxes), 2, 2))
    if scene.georeference:
        steps = scene.georeference.steps_m(centres(boxes))
        # `pixel_m` is the spacing at the scene's centre, unless the user gave another.
        middle = scene.georeference.steps_m(np.array([[scene.width, scene.height]]) / 2)[0]
        steps = steps / np.linalg.norm(middle, axis=1)[:, None]
    steps_m = steps * (scene.pixel_m / scan.zoom)[:, None]
    hulls = np.empty((len(boxes), 3))
    # From the top down, so that a TIFF's strips stay in the cache.
    for index in np.argsort(boxes[:, 1]):
        hulls[index] = _measure(_bright_pixels(scan, boxes[index] * np.tile(scan.zoom, 2)), steps_m[index])
    return hulls


def _bright_pixels(scan: Scan, box: np.ndarray) -> Float[np.ndarray, "pixel 2"]:
    """The x and y of the box's pixels that are nearer its brightest in level than its surroundings."""
    left, top = np.floor(box[:2]).astype(int) - _SURROUND_PX
    right, bottom = np.ceil(box[2:]).astype(int) + _SURROUND_PX
    chip = model_input(scan.seen.read_padded(top, left, bottom - top, right - left), scan.survey.level)
    inside = chip[_SURROUND_PX:-_SURROUND_PX, _SURROUND_PX:-_SURROUND_PX]
    bright = np.quantile(inside, _BRIGHT_QUANTILE)
    return np.argwhere(inside >= min(bright, (bright + np.median(chip)) / 2))[:, ::-1]


def _measure(pixels: np.ndarray, steps_m: Float[np.ndarray, "2 2"]) -> tuple[float, float, float]:
    places_m = (pixels - pixels.mean(0)) @ steps_m
    axes = np.linalg.eigh(places_m.T @ places_m)[1]
    extents_m = np.ptp(np.quantile(places_m @ axes, _EXTENT_QUANTILES, 0), 0)
    width_m, length_m = extents_m + np.linalg.norm(steps_m @ axes, axis=0)
    return length_m, width_m, np.degrees(np.arctan2(*axes[:, 1])) % 180
