"""What `calibrate` has learnt of one sensor's room: where the detector sees people who are not there."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

from edge.counting.tracking.detections import Detection, separation_m

SECTORS = 8
SAME_PLACE_M = 0.5

_SOURCE_CELL_M = 0.6
_SOURCE_SCORE = 0.4
# The installer may have missed a corner, so someone beyond the walls can still be counted.
_BEYOND_WALL_SHARE = 0.5

_Number = Annotated[float, msgspec.Meta(ge=-100, le=100)]
# A range in metres, the sine of an azimuth, and the mean score of the false detections there.
Spot = tuple[_Number, _Number, _Number]


class LearnedRoom(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """`clutter` has the false detections of the empty room, and `ghosts` those of a person in each cell.

    `walls_m` has the range of the wall in each `sector` where one is known. `doors` have the range and
    azimuth at which someone came in or went out.
    """

    clutter: list[Spot] = []
    ghosts: dict[str, list[Spot]] = {}
    walls_m: dict[str, _Number] = {}
    doors: list[tuple[_Number, _Number]] = []

    def corrected(self, detections: Sequence[Detection]) -> list[Detection]:
        """Each score less what the room alone gives there. A ghost lies beyond its source."""
        spots, result = self._clutter, []
        for detection in sorted(detections):
            distance_m = separation_m(np.array([detection]), spots)[0]
            score = detection.score - float(spots[distance_m < SAME_PLACE_M, 2].sum())
            if detection.range_m > self.walls_m.get(str(sector(detection.azimuth)), np.inf):
                score *= _BEYOND_WALL_SHARE
            if score > _SOURCE_SCORE and (ghosts := self.ghosts.get(source_cell(*detection[:2]))):
                spots = np.concatenate([spots, ghosts])
            if score > 0:
                result.append(detection._replace(score=min(score, 1.0)))
        return sorted(result, key=lambda detection: -detection.score)

    @cached_property
    def _clutter(self) -> np.ndarray:
        return np.reshape(self.clutter, (-1, 3))


def sector(azimuth: float) -> int:
    return max(0, min(SECTORS - 1, int((azimuth + 1) / 2 * SECTORS)))


def source_cell(range_m: float, azimuth: float) -> str:
    return f"{int(range_m / _SOURCE_CELL_M)},{sector(azimuth)}"
