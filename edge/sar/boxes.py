"""Box geometry. A box is x0, y0, x1, y1 in pixels, from the scene's top left corner."""

from collections.abc import Callable

import numpy as np
import shapely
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


def neighbours(
    boxes: Boxes, points: np.ndarray, reach_px: np.ndarray
) -> Callable[[int], Int[np.ndarray, " box"]]:
    """Gives, for a point's index, the boxes whose centres lie within its reach in x and in y.

    The spatial index keeps merging and matching linear in the number of boxes.
    """
    tree = shapely.STRtree(shapely.points(centres(boxes)))
    areas = shapely.box(*(points - reach_px).T, *(points + reach_px).T)
    return lambda index: np.sort(tree.query(areas[index]))
