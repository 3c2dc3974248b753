"""Draws polygons of any projection on a scene's grid of windows."""

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.features import rasterize

from edge.sar.georeference import Georeference, unwrapped
from edge.sar.scanning.spacing import WindowGrid

MapExtent = tuple[float, float, float, float]

_KNOTS = 65
_FOOTPRINT_SLACK = 0.02


def footprints(grid: WindowGrid, georeference: Georeference, crs: str) -> list[MapExtent]:
    """Bounds around the scene: two, if it lies across the 180th meridian."""
    shares = np.linspace(-_FOOTPRINT_SLACK, 1 + _FOOTPRINT_SLACK, _KNOTS)
    pixels = np.stack(np.meshgrid(shares, shares), -1).reshape(-1, 2) * grid.shape[::-1] * grid.cell_px
    points = georeference.to_map(pixels, crs)
    shifts = [0]
    if CRS.from_user_input(crs).is_geographic:
        points[:, 0] = unwrapped(points[:, 0], points[0, 0])
        shifts += [-360] * bool(points[:, 0].max() > 180) + [360] * bool(points[:, 0].min() < -180)
    (west, south), (east, north) = points.min(0).tolist(), points.max(0).tolist()
    return [(west + shift, south, east + shift, north) for shift in shifts]


def covered(
    shapes: np.ndarray, bounds: MapExtent, crs: str, grid: WindowGrid, georeference: Georeference
) -> np.ndarray:
    """True for each window whose centre is in one of the shapes."""
    # Clip first: the scene's projection and control points are not valid far from it.
    shapes = shapely.get_parts(shapely.clip_by_rect(shapely.force_2d(shapes), *bounds))
    shapes = shapes[(shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)]
    if not len(shapes):
        return np.zeros(grid.shape, bool)
    shapes = shapely.segmentize(shapes, max(bounds[2] - bounds[0], bounds[3] - bounds[1]) / _KNOTS)
    points = shapely.get_coordinates(shapes)
    if CRS.from_user_input(crs).is_geographic:
        # A scene's own longitudes may run on past 180.
        middle = georeference.to_map(np.array([grid.shape[::-1]]) * grid.cell_px / 2, crs)
        points[:, 0] = unwrapped(points[:, 0], middle[0, 0])
    points = georeference.to_pixels(points, crs) / grid.cell_px
    return rasterize(shapely.set_coordinates(shapes, points), grid.shape, dtype="uint8") > 0
