"""Turns a picture's or a TIFF's stored numbers into amplitude, with its fill blank and its black sea not.

A `stored` scene reads as float32, with NaN for the nodata that the file or the user declares.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from edge.sar.scene import ReadOptions, Scale, ScaleSource, Scene, to_amplitude

_CELL_PX = 8
_PIXELS_A_READ = 2**22
_MIN_BORDER_RUN_PX = 32
_MIN_8_BIT_BORDER_PX = 8
_MIN_BLACK_SHARE = 0.3
_MAX_SHIP_CELLS = 300
# As in a usual training scene. A darker sea would make every speck look like a ship.
_PEAK_OVER_SEA = 10
_MAX_DATA_SHARE = 0.1
# A radar's whole range is smaller, so such numbers are tenths or hundredths of a dB, or grey levels.
_MAX_SPREAD_DB = 100
_NEAR_ZERO_DB = -1


def amplitude_scene(stored: Scene, scale: Scale, integers: bool, options: ReadOptions) -> Scene:
    """`scale` is what the user or the file states."""
    if options.as_stored:
        return _mapped(stored, lambda values: to_amplitude(values, "amplitude"))
    stored = _without_border(stored)
    sample = stored.sample_blocks()
    sample[~(np.abs(sample) < 1e30)] = np.nan
    if np.isnan(sample).all():
        return _mapped(stored, lambda values: to_amplitude(values, scale))
    if scale == "inverted":
        white = np.nanmax(sample)
        stored, sample = _mapped(stored, lambda values: np.maximum(white - values, 0)), white - sample

    # Distinct values, so that an undeclared fill such as -9999 counts only once.
    distinct = np.unique(sample[np.isfinite(sample)])
    low, middle, high = np.percentile(distinct, [5, 50, 95], method="nearest")
    unsigned = integers and distinct[0] >= 0
    if scale == "auto" and -60 < middle < -1 and 1 < high - low < _MAX_SPREAD_DB:
        scale = "db"
    if scale == "db" and max(high - low, -middle) > _MAX_SPREAD_DB:
        scale = "stretched"
    if scale == "db" and distinct[-1] == 0 and high > _NEAR_ZERO_DB and len(distinct) <= 256:
        # An 8-bit picture in dB below white: 0 is a saturated ship, not a fill.
        return _mapped(stored, lambda values: to_amplitude(values - 1, "db"))
    if scale in ("amplitude", "power", "db") and not (unsigned and scale == "amplitude"):
        return _mapped(stored, lambda values: to_amplitude(values, scale))

    sources: dict[Scale, ScaleSource] = {"auto": "assumed" if unsigned else "unknown", "amplitude": "stated"}
    black, source = distinct[0], sources.get(scale, "rising")
    zero = black if low < 0 else 0
    if options.nodata is None and (peak := _peak_over_black_sea(stored, sample, black)):
        # No speckle is left to fit a stretch to.
        zero, source = black - peak / _PEAK_OVER_SEA, "stated"
    scene = _mapped(stored, lambda values: to_amplitude(values - zero, "amplitude"))
    return replace(scene, scale_source=source)


def _mapped(scene: Scene, change: Callable[[np.ndarray], np.ndarray]) -> Scene:
    return replace(scene, read=lambda rows, columns: change(scene.read(rows, columns)))


def _bands(scene: Scene) -> Iterator[np.ndarray]:
    height = _CELL_PX * max(1, _PIXELS_A_READ // (_CELL_PX * scene.width))
    for top in range(0, scene.height, height):
        yield scene.read(slice(top, min(top + height, scene.height)), slice(0, scene.width))


def _without_border(stored: Scene) -> Scene:
    """Blanks a fill only where it runs in from the sides, because saturated ships can have its value."""
    if (fill := _border_value(stored)) is None:
        return stored
    runs = []
    for band in _bands(stored):
        is_data = (band != fill) & ~np.isnan(band)
        first = np.where(is_data.any(1), is_data.argmax(1), stored.width)
        runs.append(np.c_[first, stored.width - is_data[:, ::-1].argmax(1)])
    starts, stops = np.concatenate(runs).T[..., None]

    def read(rows: slice, columns: slice) -> np.ndarray:
        x = np.arange(columns.start, columns.stop)
        return np.where((x >= starts[rows]) & (x < stops[rows]), stored.read(rows, columns), np.nan)

    return replace(stored, read=read)


def _border_value(stored: Scene) -> float | None:
    """A value that runs along an edge from a corner, and is the highest, or a zero amid signed values."""
    run = min(_MIN_BORDER_RUN_PX, stored.height, stored.width)
    corners = [
        stored.read(slice(top, top + run), slice(left, left + run))[::down, ::across]
        for top, down in ((0, 1), (stored.height - run, -1))
        for left, across in ((0, 1), (stored.width - run, -1))
    ]
    sides = [side for corner in corners for side in (corner, corner.T)]
    # A thin white line is part of many 8-bit pictures, the training scenes among them.
    edges = [side[: _MIN_8_BIT_BORDER_PX if side[0, 0] == 255 else 1] for side in sides]
    values = {edge[0, 0] for edge in edges if (edge == edge[0, 0]).all()}
    if not values:
        return None
    sample = stored.sample_blocks()
    distinct = np.unique(sample[np.isfinite(sample)])
    if len(distinct) <= 2:
        return None
    return next((value for value in values if value >= distinct[-1] or value == 0 > distinct[0]), None)


def _peak_over_black_sea(stored: Scene, sample: np.ndarray, black: float) -> float | None:
    """How far the brightest pixel is above a sea that was clipped to black. None if black is a fill.

    A fill surrounds solid data. A black sea has specks, or bright islands: the ships.
    """
    if (sample == black).sum() < _MIN_BLACK_SHARE * np.isfinite(sample).sum():
        return None
    lit = sample > black
    shares = lit.mean((1, 2))
    specked = lit.any() and np.median(shares[shares > 0]) < 0.5
    # Products whose land was set to zero have islands too, but are not 8-bit.
    if not specked and lit.mean() > _MAX_DATA_SHARE and (black, np.nanmax(sample)) != (0, 255):
        return None
    peaks = np.concatenate([_cell_peaks(band) for band in _bands(stored)])
    bright = np.quantile(sample[lit], 0.9) if lit.any() else black
    return np.nanmax(peaks) - black if specked or _has_island(peaks > black, peaks >= bright) else None


def _cell_peaks(band: np.ndarray) -> np.ndarray:
    rows = [np.fmax.reduce(band[top : top + _CELL_PX]) for top in range(0, len(band), _CELL_PX)]
    return np.fmax.reduceat(rows, np.arange(0, band.shape[1], _CELL_PX), 1)


def _has_island(lit: np.ndarray, bright: np.ndarray) -> bool:
    """Whether a group of lit cells is bright, as small as a ship, and clear of the edges."""
    from scipy import ndimage

    islands = ndimage.label(lit, np.ones((3, 3)))[0]
    at_edge = np.r_[0, islands[0], islands[-1], islands[:, 0], islands[:, -1]]
    return bool(
        (np.bincount(islands.ravel())[np.setdiff1d(islands[bright], at_edge)] < _MAX_SHIP_CELLS).any()
    )
