"""Box geometry. A box is x0, y0, x1, y1 in pixels, from the scene's top left corner."""

import numpy as np
from jaxtyping import Float

Boxes = Float[np.ndarray, "box 4"]


def centres(boxes: Boxes) -> Float[np.ndarray, "box 2"]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: Boxes) -> Float[np.ndarray, "box 2"]:
    return boxes[..., 2:] - boxes[..., :2]


def iou(first: Boxes, second: Boxes) -> Float[np.ndarray, "first second"]:
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    shared = np.maximum(high - low, 0).prod(-1)
    return shared / np.maximum(sizes(first).prod(-1)[:, None] + sizes(second).prod(-1) - shared, 1e-9)
