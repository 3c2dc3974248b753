"""NGA's Sensor Independent Complex Data, read by window."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import sarkit.sicd
import sarkit.wgs84

from edge.sar.georeference import WGS84, Georeference
from edge.sar.model_input import Amplitude
from edge.sar.readers.checks import check_band, check_size, decoding
from edge.sar.scene import ReadOptions, Scene, to_amplitude

# The NITF parser warns of each blank security field, which a scan never reads.
logging.getLogger("jbpy").setLevel(logging.ERROR)

_GRID_POINTS = 17


@contextmanager
def open_scene(path: Path, options: ReadOptions) -> Iterator[Scene]:
    check_band(path, options.band, 1)
    with path.open("rb") as file:
        with decoding(path):
            reader = sarkit.sicd.NitfReader(file)
            xml = reader.metadata.xmltree
            height, width = (int(xml.findtext(f"{{*}}ImageData/{{*}}Num{axis}")) for axis in ("Rows", "Cols"))
            check_size(path, height, width)
            _check_pixels(reader, height, width)
            table = _amplitude_table(xml)
            georeference = _projection(xml, height, width)

        def read(rows: slice, columns: slice) -> Amplitude:
            with decoding(path):
                pixels, _ = reader.read_sub_image(rows.start, columns.start, rows.stop, columns.stop)
            if pixels.dtype.names == ("real", "imag"):
                pixels = np.hypot(pixels["real"], pixels["imag"], dtype=np.float32)
            elif pixels.dtype.names:
                pixels = table[pixels["amp"]]
            return to_amplitude(pixels, "amplitude")

        yield Scene(str(path), height, width, read, georeference)


def _check_pixels(reader: sarkit.sicd.NitfReader, height: int, width: int) -> None:
    """Checks the pixel data against the XML, since sarkit returns uninitialised memory for missing rows."""
    kind = reader.metadata.xmltree.findtext("{*}ImageData/{*}PixelType")
    parts = [
        part for part in reader.jbp["ImageSegments"] if part["subheader"]["IID1"].value.startswith("SICD")
    ]
    stored = sum(part["Data"].size for part in parts) // sarkit.sicd.PIXEL_TYPES[kind]["bytes"]
    if stored != height * width or any(part["subheader"]["NCOLS"].value != width for part in parts):
        raise ValueError(f"its XML says {width} × {height} px, which its {stored:,} pixels do not fit")


def _amplitude_table(xml: Any) -> np.ndarray:
    table = np.arange(256, dtype=np.float32)
    for entry in xml.iterfind("{*}ImageData/{*}AmpTable/{*}Amplitude"):
        table[int(entry.get("index"))] = float(entry.text)
    return table


def _projection(xml: Any, height: int, width: int) -> Georeference | None:
    """A grid of pixels, projected by the file's own geometry to the height of its scene centre."""
    x, y = np.meshgrid(np.linspace(0, width, _GRID_POINTS), np.linspace(0, height, _GRID_POINTS))
    first = [int(xml.findtext(f"{{*}}ImageData/{{*}}First{axis}")) for axis in ("Row", "Col")]
    # SICD counts from the centre of the full image's first pixel.
    locations = sarkit.sicd.rowcol_to_xrowycol(xml, np.c_[y.ravel(), x.ravel()] - 0.5 + first)
    height_m = float(xml.findtext("{*}GeoData/{*}SCP/{*}LLH/{*}HAE"))
    places, _, converged = sarkit.sicd.image_to_constant_hae_surface(xml, locations, height_m)
    if not converged:
        return None
    latitudes, longitudes, _ = sarkit.wgs84.cartesian_to_geodetic(places).T
    return Georeference(WGS84, control_points=np.c_[x.ravel(), y.ravel(), longitudes, latitudes])
