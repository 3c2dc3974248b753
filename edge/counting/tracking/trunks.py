"""Finds each person's trunk among a step's points. The detector is drawn to limbs, since they move most."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from edge.counting.tracking.track import Track

_REACH_IN_RANGE_M, _REACH_ACROSS_M = 0.45, 0.75
_FEWEST_POINTS = 8
_GAIN = 0.7


def centre_on_points(tracks: Sequence[Track], places: Float[np.ndarray, "point 2"]) -> None:
    """The trunk gives most of the points that are nearer to its track than to any other."""
    if not tracks or len(places) < _FEWEST_POINTS:
        return
    known = np.array([(track.range_m, track.azimuth) for track in tracks])
    aside = places[:, 1] - known[:, 1:]
    reaches = np.maximum(
        abs(places[:, 0] - known[:, :1]) / _REACH_IN_RANGE_M, abs(aside) * known[:, :1] / _REACH_ACROSS_M
    )
    are_own = (reaches < 1) & (reaches == reaches.min(axis=0))
    for track, offsets, own in zip(tracks, aside, are_own, strict=True):
        if len(ordered := np.sort(offsets[own])) >= _FEWEST_POINTS:
            track.trunk_offset += _GAIN * (float(ordered[len(ordered) // 2]) - track.trunk_offset)
