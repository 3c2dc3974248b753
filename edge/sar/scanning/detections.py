"""Turns the network's output for each window into detections, and merges those that overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from jaxtyping import Float, Int

from edge.sar.boxes import Boxes, centres, iou, neighbours, overlaps, sizes
from edge.sar.details import SarDetails
from edge.sar.scanning.windows import Tile

DEFAULT_MIN_SCORE = 0.5
LOWEST_SCORE = 0.01

# Moored ships overlap, whereas windows a diagonal step apart show one target.
_MERGE_IOU = {True: 0.45, False: 0.2}
LOG_SIZE_RANGE = (-2, 6)
# A box is a piece of a long target if this much of it lies in that one's box, unless it is as small as a tug.
_PIECE_OVERLAP, _SHORTEST_PIECE_SHARE = 0.6, 0.25


@dataclass(frozen=True)
class Detections:
    """Columns of equal length. `scores` is the probability of any target; `classes` index the card's."""

    boxes: Boxes
    classes: Int[np.ndarray, " box"]
    scores: Float[np.ndarray, " box"]
    epistemic: Float[np.ndarray, " box"]
    aleatoric: Float[np.ndarray, " box"]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: np.ndarray) -> "Detections":
        return Detections(*(getattr(self, field.name)[which] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence["Detections"]) -> "Detections":
        empty = Detections(np.empty((0, 4)), np.empty(0, int), np.empty(0), np.empty(0), np.empty(0))
        columns = ([getattr(part, field.name) for part in (empty, *parts)] for field in fields(empty))
        return Detections(*map(np.concatenate, columns))


def candidates(tile: Tile, details: SarDetails) -> Detections:
    """A box for each window that might show a target."""
    targets = tile.outputs["probability"][1:]
    score = targets.sum(0).clip(max=1)
    rows, columns = np.nonzero(tile.usable & (score >= LOWEST_SCORE))
    centre = (np.c_[columns + tile.columns.start, rows + tile.rows.start] + 0.5) * details.step_px
    size = np.full_like(centre, details.window_px)
    if details.regresses_boxes:
        box = tile.outputs["box"][:, rows, columns].T
        centre += box[:, :2] * details.step_px
        size = np.exp(box[:, 2:].clip(*LOG_SIZE_RANGE)) * details.step_px
    return Detections(
        np.c_[centre - size / 2, centre + size / 2],
        targets[:, rows, columns].argmax(0) + 1,
        score[rows, columns],
        tile.outputs["epistemic"][rows, columns],
        tile.outputs["aleatoric"][rows, columns],
    )


def merge(found: Detections, details: SarDetails, min_score: float) -> Detections:
    """Weighted non-maximum suppression: in order of score, a box becomes the mean of those it overlaps."""
    found = found[np.argsort(-found.scores, kind="stable")]
    around = neighbours(found.boxes, centres(found.boxes), sizes(found.boxes))
    free = np.ones(len(found), bool)
    leaders, boxes = [], []
    for leader in range(np.count_nonzero(found.scores >= min_score)):
        if not free[leader]:
            continue
        near = around(leader)
        near = near[free[near]]
        overlap = iou(found.boxes[[leader]], found.boxes[near])[0]
        group = near[overlap >= _MERGE_IOU[details.regresses_boxes]]
        free[group] = False
        leaders.append(leader)
        boxes.append(np.average(found.boxes[group], 0, found.scores[group] ** 2))
    merged = found[np.array(leaders, int)]
    merged.boxes[:] = np.reshape(boxes, (-1, 4))
    return _without_pieces(merged, details.window_px / 2) if details.regresses_boxes else merged


def _without_pieces(found: Detections, long_px: float) -> Detections:
    """Windows near the ends of a long target do not see all of it, and box a piece.

    Shorter boxes that nest are left, because they are mostly ships moored side by side.
    """
    areas, lengths = sizes(found.boxes).prod(1), sizes(found.boxes).max(1)
    around = neighbours(found.boxes, centres(found.boxes), sizes(found.boxes) / 2)
    kept = np.ones(len(found), bool)
    for whole in np.flatnonzero(lengths > long_px).tolist():
        near = around(whole)
        inside = overlaps(found.boxes[[whole]], found.boxes[near])[0] > _PIECE_OVERLAP * areas[near]
        sized = (areas[near] < areas[whole]) & (lengths[near] > _SHORTEST_PIECE_SHARE * lengths[whole])
        believed = found.scores[whole] >= found.scores[near].clip(max=DEFAULT_MIN_SCORE)
        kept[near[inside & sized & believed]] = False
    return found[kept]
