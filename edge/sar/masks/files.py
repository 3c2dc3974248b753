"""Land, or anything else to keep out of a scan, from a raster or a vector file."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import shapely
from scipy.interpolate import make_interp_spline

from edge.errors import RadarEdgeError
from edge.sar.georeference import Georeference
from edge.sar.readers import is_scene_file, open_scene
from edge.sar.readers.checks import decoding
from edge.sar.scanning.spacing import WindowGrid
from edge.sar.scanning.windows import WindowFlags
from edge.sar.scene import ReadOptions, Scene

_VECTOR_SUFFIXES = (".geojson", ".json", ".shp", ".gpkg")
_KNOTS = 65
_BLOCK_WINDOWS = 256
_READ_SIDE_PX = 256


def read_mask(path: Path, scene: Scene, grid: WindowGrid) -> WindowFlags:
    """True for each window whose centre is in a polygon, or on a pixel above zero."""
    if is_scene_file(path):
        with open_scene(path, ReadOptions(as_stored=True)) as mask:
            return _from_raster(mask, scene, grid)
    if path.suffix.lower() not in _VECTOR_SUFFIXES:
        raise RadarEdgeError(f"{path} is not a mask. Give a GeoTIFF, PNG, GeoJSON, Shapefile or GeoPackage.")
    if scene.georeference is None:
        raise RadarEdgeError(
            f"{scene.name} has no georeference to place {path} by. Give a PNG mask of its size."
        )
    return _from_vector(path, scene.georeference, grid)


def _from_raster(mask: Scene, scene: Scene, grid: WindowGrid) -> WindowFlags:
    shape = grid.shape
    place = _placement(mask, scene)
    y, x = (
        np.minimum((np.arange(count) + 0.5) * cell_px, side - 0.5)
        for count, cell_px, side in zip(shape, grid.cell_px[::-1], (scene.height, scene.width), strict=True)
    )
    # Projections bend slowly, so a few exact points and straight lines between them are enough.
    knots_y, knots_x = np.linspace(0, scene.height, _KNOTS), np.linspace(0, scene.width, _KNOTS)
    placed = place(np.stack(np.meshgrid(knots_x, knots_y), -1).reshape(-1, 2)).reshape(_KNOTS, _KNOTS, 2)
    down = make_interp_spline(knots_y, make_interp_spline(knots_x, placed, k=1, axis=1)(x), k=1)
    masked, covered = np.zeros(shape, bool), False
    for top in range(0, shape[0], _BLOCK_WINDOWS):
        columns, rows = np.floor(down(y[top : top + _BLOCK_WINDOWS]) + 1e-6).astype(int).transpose(2, 0, 1)
        inside = (rows >= 0) & (rows < mask.height) & (columns >= 0) & (columns < mask.width)
        if inside.any():
            masked[top : top + _BLOCK_WINDOWS][inside] = _above_zero(mask, rows[inside], columns[inside])
            covered = True
    if not covered:
        raise RadarEdgeError(f"{mask.name} does not overlap {scene.name}. Give a mask of the same area.")
    return masked


def _placement(mask: Scene, scene: Scene) -> Callable[[np.ndarray], np.ndarray]:
    """A function from the scene's pixel coordinates to the mask's."""
    own, other = scene.georeference, mask.georeference
    if own and other:
        return lambda pixels: other.to_pixels(own.to_map(pixels, other.crs), other.crs)
    if (mask.height, mask.width) != (scene.height, scene.width):
        raise RadarEdgeError(
            f"{mask.name} is {mask.width} × {mask.height} px and {scene.name} is "
            f"{scene.width} × {scene.height}. Give a mask of the scene's size, or georeference both."
        )
    return lambda pixels: pixels


def _above_zero(mask: Scene, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Reads only around the points, because a mask may be far finer than the scene."""
    squares = rows // _READ_SIDE_PX * mask.width + columns // _READ_SIDE_PX
    order = np.argsort(squares, kind="stable")
    result = np.zeros(len(rows), bool)
    for here in np.split(order, np.flatnonzero(np.diff(squares[order])) + 1):
        down, across = (slice(int(axis[here].min()), int(axis[here].max()) + 1) for axis in (rows, columns))
        result[here] = mask.read(down, across)[rows[here] - down.start, columns[here] - across.start] > 0
    return result


def _from_vector(path: Path, georeference: Georeference, grid: WindowGrid) -> WindowFlags:
    import pyogrio

    from edge.sar.masks.polygons import covered, footprints

    with decoding(path), warnings.catch_warnings(action="ignore"):
        layers = [
            name
            for name, kind in pyogrio.list_layers(path)
            if kind and ("Polygon" in kind or kind == "Unknown")
        ]
        infos = [pyogrio.read_info(path, layer=name) for name in layers]
    if not layers:
        raise RadarEdgeError(f"{path} holds no polygons. Give land as polygons, not as a coastline.")
    masked = np.zeros(grid.shape, bool)
    for layer, crs in zip(layers, (info["crs"] for info in infos), strict=True):
        if crs is None:
            raise RadarEdgeError(f"{path} names no coordinate system. Copy its .prj file too, or assign one.")
        for bounds in footprints(grid, georeference, crs):
            with decoding(path), warnings.catch_warnings(action="ignore"):
                shapes = shapely.from_wkb(pyogrio.raw.read(path, layer=layer, columns=[], bbox=bounds)[2])
                masked |= covered(shapes, bounds, crs, grid, georeference)
    return masked
