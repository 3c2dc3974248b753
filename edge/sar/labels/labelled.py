"""An image with its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.errors import RadarEdgeError
from edge.sar.boxes import Boxes
from edge.sar.scene import Scene


@dataclass(frozen=True)
class Labelled:
    """A chip has no boxes and one name. `in_fractions` boxes run from 0 to 1 across the image."""

    image: Path
    source: Path
    names: Sequence[str]
    boxes: Sequence[Sequence[float]] = ()
    in_fractions: bool = False
    is_chip: bool = False

    def boxes_in(self, scene: Scene) -> Boxes:
        corner = np.array([scene.width, scene.height] * 2)
        given = np.array(self.boxes, float).reshape(-1, 4) * (corner if self.in_fractions else 1)
        boxes = given.clip(0, corner)
        if len(bad := given[~(boxes[:, 2:] > boxes[:, :2]).all(1)]):
            raise RadarEdgeError(
                f"{self.source} has a box, {bad[0].round(1).tolist()}, that is empty or outside {self.image} "
                f"({scene.width} × {scene.height} px). Correct or delete it."
            )
        return boxes
