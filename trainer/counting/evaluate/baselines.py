"""Plain ways to count, which a model should beat."""

import math

import numpy as np

from edge.radar import PointFrame, RdiFrame

BASELINE_TITLES = {"dbscan": "DBSCAN", "ti_tracker": "TI's tracker"}

_NEIGHBOUR_M, _CORE_POINTS = 0.5, 5


def energy_db(rdi: RdiFrame) -> int:
    macro = rdi.values[:, :2].astype(np.float32).ravel()
    return round(10 * math.log10(float(macro @ macro) * rdi.macro_scale**2 + 1))


def point_counts(frame: PointFrame) -> dict[str, int]:
    counts = {"dbscan": _clusters(frame.points[np.isfinite(frame.points).all(axis=1), :2])}
    return counts if frame.board_tracks_m is None else counts | {"ti_tracker": len(frame.board_tracks_m)}


def _clusters(places_m: np.ndarray) -> int:
    """How many DBSCAN finds: the connected sets of points that have enough neighbours."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    neighbours = KDTree(places_m).query_ball_point(places_m, _NEIGHBOUR_M, return_length=True)
    core = KDTree(places_m[neighbours >= _CORE_POINTS])
    links = core.sparse_distance_matrix(core, _NEIGHBOUR_M, output_type="coo_matrix")
    return connected_components(links, directed=False)[0] if core.n else 0
