"""Converts between pixels and map coordinates, by an affine transform or by ground control points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

Coordinates = Float[np.ndarray, "point 2"]

WGS84 = "EPSG:4326"
_EQUATOR_RADIUS_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438


@dataclass(frozen=True)
class Georeference:
    """`transform` is an Affine, or else `control_points` has a row of column, row, x, y for each point."""

    crs: Any
    transform: Any = None
    control_points: Float[np.ndarray, "point 4"] | None = None

    def to_map(self, pixels: Coordinates, crs: Any = WGS84) -> Coordinates:
        if self.control_points is None:
            own = _apply(self.transform, pixels)
        else:
            own = _spline(self.control_points[:, :2], self._unwrapped(self.control_points[:, 2:]), pixels)
        return _reproject(own, self.crs, crs)

    def to_pixels(self, points: Coordinates, crs: Any = WGS84) -> Coordinates:
        own = _reproject(points, crs, self.crs)
        if self.control_points is None:
            return _apply(~self.transform, own)
        known = self._unwrapped(self.control_points[:, 2:])
        return _spline(known, self.control_points[:, :2], self._unwrapped(own))

    def steps_m(self, pixels: Coordinates) -> Float[np.ndarray, "point 2 2"]:
        """Metres east and north on the ground, for a step of one pixel in x and for one in y."""
        places = self.to_map((pixels[:, None] + [[0, 0], [1, 0], [0, 1]]).reshape(-1, 2)).reshape(-1, 3, 2)
        steps_deg = places[:, 1:] - places[:, :1]
        steps_deg[..., 0] = unwrapped(steps_deg[..., 0], 0)
        latitude = np.radians(places[:, :1, 1])
        flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
        radii = np.stack([np.cos(latitude), (1 - _ECCENTRICITY_SQUARED) / flattening], -1)
        return np.radians(steps_deg) * radii * _EQUATOR_RADIUS_M / np.sqrt(flattening)[..., None]

    def raster_profile(self, cell_px: Float[np.ndarray, " 2"]) -> dict[str, Any]:
        """What rasterio needs to place a raster whose pixels are `cell_px` of the scene's in x and y."""
        from rasterio import Affine
        from rasterio.control import GroundControlPoint

        if self.control_points is None:
            scaled = np.multiply(self.transform[:6], [*cell_px, 1] * 2)
            return {"crs": self.crs, "transform": Affine(*scaled)}
        places = np.c_[
            self.control_points[:, 1::-1] / cell_px[::-1], self._unwrapped(self.control_points[:, 2:])
        ]
        return {"crs": self.crs, "gcps": [GroundControlPoint(*place) for place in places.tolist()]}

    def _unwrapped(self, points: Coordinates) -> Coordinates:
        from rasterio.crs import CRS

        if self.control_points is None or not CRS.from_user_input(self.crs).is_geographic:
            return points
        return np.c_[unwrapped(points[:, 0], self.control_points[0, 2]), points[:, 1]]


def unwrapped(longitudes: np.ndarray, near: float) -> np.ndarray:
    """Longitudes without the jump at the 180th meridian."""
    return (longitudes - near + 180) % 360 - 180 + near


def _apply(transform: Any, points: Coordinates) -> Coordinates:
    matrix = np.reshape(transform[:6], (2, 3))
    return points @ matrix[:, :2].T + matrix[:, 2]


def _spline(known_from: Coordinates, known_to: Coordinates, points: Coordinates) -> Coordinates:
    from scipy.interpolate import RBFInterpolator

    return RBFInterpolator(known_from, known_to, kernel="thin_plate_spline")(points)


def _reproject(points: Coordinates, source: Any, target: Any) -> Coordinates:
    from rasterio.warp import transform

    return np.c_[transform(source, target, points[:, 0], points[:, 1])] if len(points) else points
