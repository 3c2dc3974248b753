"""Box geometry. A box is x0, y0, x1, y1 in pixels, from the scene's top left corner."""

import numpy as np
from jaxtyping import Float, Int

Boxes = Float[np.ndarray, "box 4"]


def centres(boxes: Boxes) -> Float[np.ndarray, "box 2"]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: Boxes) -> Float[np.ndarray, "box 2"]:
    return boxes[..., 2:] - boxes[..., :2]


def overlaps(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    """The areas that boxes share."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    return np.maximum(high - low, 0).prod(-1)


def iou(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    shared = overlaps(first, second)
    return shared / np.maximum(sizes(first).prod(-1)[:, None] + sizes(second).prod(-1) - shared, 1e-9)


class Neighbours:
    """A spatial index of box centres, which keeps merging and matching linear in the number of boxes."""

    _BAND_PX = 256
    _BAND_KEY = 2.0**20

    def __init__(self, boxes: Boxes) -> None:
        x, y = centres(boxes).T
        keys = y // self._BAND_PX * self._BAND_KEY + x
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def around(
        self, point: Float[np.ndarray, " 2"], reach_px: Float[np.ndarray, " 2"]
    ) -> Int[np.ndarray, " box"]:
        """Every box whose centre is less than `reach_px` away in x and in y, and some that are further."""
        (x, y), (width, height) = point, reach_px
        bands = np.arange((y - height) // self._BAND_PX, (y + height) // self._BAND_PX + 1) * self._BAND_KEY
        spans = self._keys.searchsorted(bands[:, None] + (x - width, x + width))
        return np.concatenate([self._order[start:stop] for start, stop in spans])
