"""Scores where a model places people, against labelled positions."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Float

from edge.counting import Person
from edge.errors import RadarEdgeError
from edge.radar.step import STEP_S
from edge.recordings.tables import read_table

MATCH_M = 0.5

_COLUMNS = ("time_s", "x_m", "y_m")

FloorPlaces = Float[np.ndarray, "person 2"]


class LabelledPositions:
    """A CSV file with a row for each person at each time."""

    def __init__(self, path: Path) -> None:
        rows = []
        for row in read_table(path, required=_COLUMNS):
            if None in (numbers := [row.number(column) for column in _COLUMNS]):
                raise RadarEdgeError(
                    f"{row.where} needs {', '.join(_COLUMNS)}. Fill them in, or delete the row."
                )
            rows.append(numbers)
        table = np.unique(np.array(rows, float).reshape(-1, 3), axis=0)
        self._times_s, firsts = np.unique(table[:, 0], return_index=True)
        self._places_m = np.split(table[:, 1:], firsts[1:])

    def at(self, time_s: float) -> FloorPlaces | None:
        """The positions labelled nearest to this time, if that is within half a step."""
        after = int(self._times_s.searchsorted(time_s))
        gaps_s = {
            i: abs(self._times_s[i] - time_s) for i in (after - 1, after) if 0 <= i < len(self._times_s)
        }
        nearest = min(gaps_s, key=gaps_s.__getitem__, default=None)
        return None if nearest is None or gaps_s[nearest] > STEP_S / 2 else self._places_m[nearest]


class PositionMatches(msgspec.Struct):
    """`errors_m` has the distance of each labelled person from the reported one that they are paired with."""

    labelled: int = 0
    reported: int = 0
    errors_m: list[float] = []

    def add(self, places_m: FloorPlaces, people: Sequence[Person]) -> None:
        """A sensor without an angle is scored on range alone."""
        from scipy.optimize import linear_sum_assignment  # slow to load

        truth = places_m @ [1, 1j]
        distances_m = np.reshape(
            [
                abs(abs(truth) - each.range_m)
                if each.x_m is None
                else abs(truth - complex(each.x_m, each.y_m or 0))
                for each in people
            ],
            (len(people), len(truth)),
        )
        self.labelled += len(truth)
        self.reported += len(people)
        self.errors_m += distances_m[linear_sum_assignment(distances_m)].tolist()


class PositionScores(msgspec.Struct):
    """A pair within `MATCH_M` is a hit. The median is over all pairs."""

    people: int
    f1: float
    median_error_m: float | None


def position_scores(matches: Sequence[PositionMatches]) -> PositionScores | None:
    if not (labelled := sum(each.labelled for each in matches)):
        return None
    errors_m = np.concatenate([each.errors_m for each in matches])
    f1 = 2 * int((errors_m <= MATCH_M).sum()) / (labelled + sum(each.reported for each in matches))
    return PositionScores(labelled, f1, float(np.median(errors_m)) if errors_m.size else None)
