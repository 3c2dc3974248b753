"""TIFF and GeoTIFF of any size, read by window."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from edge.errors import RadarEdgeError
from edge.sar.georeference import Georeference
from edge.sar.readers.checks import check_band, check_size, decoding
from edge.sar.readers.values import amplitude_scene
from edge.sar.scene import ReadOptions, Scale, Scene

# GDAL's default is 5% of the machine's memory.
_CACHE_BYTES = 128 * 2**20
# A strip or tile is decoded whole, however little of it is read.
_MAX_BLOCK_BYTES = 256 * 2**20
# Fitting a spline through them takes cubic time.
_MAX_CONTROL_POINTS = 4096
_BANDS_LISTED = 8
_LUMA = np.array([0.299, 0.587, 0.114])
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_UNIT_WORDS: dict[str, Scale] = {
    "db": "db",
    "decibel": "db",
    "decibels": "db",
    "amplitude": "amplitude",
    "magnitude": "amplitude",
    "power": "power",
    "intensity": "power",
}


@contextmanager
def _open_raster(path: Path, member: str | None) -> Iterator[rasterio.DatasetReader]:
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
        with decoding(path), warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            source = f"/vsizip/{{{path.resolve()}}}/{member}" if member else path.resolve()
            raster = rasterio.open(source, driver="GTiff")
        with raster:
            yield raster


@contextmanager
def open_scene(path: Path, options: ReadOptions, member: str | None = None) -> Iterator[Scene]:
    """`member` names a TIFF inside a zip."""
    with _open_raster(path, member) as raster:
        check_size(path, raster.height, raster.width)
        _check_blocks(path, raster)
        band = _Band(path, raster, options)
        georeference = _georeference(path, raster)
        if georeference and not _is_on_earth(georeference, raster):
            raise RadarEdgeError(
                f"{path}'s coordinates do not fit its projection. Correct it with gdal_edit."
            )
        stored = Scene(str(path), raster.height, raster.width, band.read, georeference)
        scale = band.stated_scale() if options.scale == "auto" else options.scale
        yield amplitude_scene(stored, scale, band.integers, options)


def _check_blocks(path: Path, raster: rasterio.DatasetReader) -> None:
    rows, columns = raster.block_shapes[0]
    bands = raster.count if raster.interleaving == Interleaving.pixel else 1
    value_bytes = 4 if raster.dtypes[0] == "complex_int16" else np.dtype(raster.dtypes[0]).itemsize
    if (size := rows * columns * bands * value_bytes) > _MAX_BLOCK_BYTES:
        raise RadarEdgeError(
            f"{path} is stored in blocks of {size >> 20:,} MB, over the limit of {_MAX_BLOCK_BYTES >> 20} "
            "MB. Convert it with gdal_translate -co TILED=YES -co INTERLEAVE=BAND."
        )


def _is_on_earth(georeference: Georeference, raster: rasterio.DatasetReader) -> bool:
    try:
        places = georeference.to_map(np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]) * raster.shape[::-1])
    except Exception:  # GDAL's errors have no public base class
        return False
    return bool((np.abs(places) <= (720, 90.001)).all())


def _georeference(path: Path, raster: rasterio.DatasetReader) -> Georeference | None:
    if (
        raster.crs
        and (raster.crs.is_geographic or raster.crs.is_projected)
        and not (raster.transform.is_identity or raster.transform.is_degenerate)
    ):
        return Georeference(raster.crs, raster.transform)
    points, crs = raster.gcps
    if len(points) > _MAX_CONTROL_POINTS:
        raise RadarEdgeError(
            f"{path} has {len(points):,} ground control points, over the limit of {_MAX_CONTROL_POINTS:,}. "
            "Put it on a map grid with gdalwarp."
        )
    table = np.array([(point.col, point.row, point.x, point.y) for point in points]).reshape(-1, 4)
    table = table[np.isfinite(table).all(1)]
    # A spline runs each way, from pixels to the map and back, and needs distinct points that span an area.
    for side in (slice(0, 2), slice(2, 4)):
        table = table[np.sort(np.unique(table[:, side], axis=0, return_index=True)[1])]
        if len(table) < 3 or np.linalg.matrix_rank(table[:, side] - table[0, side]) < 2:
            return None
    return Georeference(crs, control_points=table) if crs else None


class _Band:
    """One band's values, or a colour picture's grey, with NaN where there is no data."""

    def __init__(self, path: Path, raster: rasterio.DatasetReader, options: ReadOptions) -> None:
        check_band(path, options.band, raster.count)
        self._path, self._raster, self._nodata = path, raster, options.nodata
        self._index = options.band or 1
        self._colour = options.band is None and tuple(raster.colorinterp[:3]) == _RGB
        bands = [kind for kind in raster.colorinterp if kind != ColorInterp.alpha]
        if options.band is None and len(bands) > 1 and not self._colour:
            listed = enumerate(raster.descriptions[:_BANDS_LISTED], 1)
            names = ", ".join(f"{n} ({name or 'unnamed'})" for n, name in listed)
            more = f" and so on to {raster.count}" if raster.count > _BANDS_LISTED else ""
            raise RadarEdgeError(f"{path} has bands {names}{more}. Choose one with --band.")
        self._palette = None
        if not options.as_stored and raster.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES":
            self._palette = np.arange(256 if raster.dtypes[0] == "uint8" else 65536)[::-1]
        elif not options.as_stored and raster.colorinterp[self._index - 1] == ColorInterp.palette:
            self._palette = np.array(list(raster.colormap(self._index).values()))[:, :3] @ _LUMA
        self._gain, self._offset = raster.scales[self._index - 1], raster.offsets[self._index - 1]
        self.integers = raster.dtypes[0].startswith(("int", "uint")) and (self._gain, self._offset) == (1, 0)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        raster, window = self._raster, Window.from_slices(rows, columns)
        with decoding(self._path):
            stored = raster.read([1, 2, 3] if self._colour else self._index, window=window)
            flags = raster.mask_flag_enums[self._index - 1]
            blank = (
                raster.read_masks(self._index, window=window) == 0
                if MaskFlags.all_valid not in flags
                else False
            )
        if self._colour:
            stored = np.tensordot(_LUMA, stored, 1).astype(np.float32)
        if self._nodata is not None:
            blank = blank | (stored == self._nodata)
        values = stored if self._palette is None else self._palette[stored]
        if (self._gain, self._offset) != (1, 0):
            values = values * np.float32(self._gain) + np.float32(self._offset)
        with np.errstate(over="ignore"):
            values = np.asarray(np.abs(values) if np.iscomplexobj(values) else values, np.float32)
        return values if blank is False else np.where(blank, np.float32(np.nan), values)

    def stated_scale(self) -> Scale:
        """Amplitude, power or dB, or "auto" if the metadata does not say."""
        raster, index = self._raster, self._index
        if raster.dtypes[index - 1].startswith("complex"):
            return "amplitude"
        tags = {key.lower(): value for key, value in (raster.tags() | raster.tags(index)).items()}
        texts = [raster.units[index - 1], raster.descriptions[index - 1], tags.get("units"), tags.get("unit")]
        words = re.findall("[a-z]+", " ".join(filter(None, texts)).lower())
        named = {_UNIT_WORDS[word] for word in words if word in _UNIT_WORDS}
        if "db" in named or len(named) == 1:
            return "db" if "db" in named else named.pop()
        return "auto"
