"""Sentinel-1 GRD products, as a .SAFE folder or its zip."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.sar.readers import geotiff
from edge.sar.readers.checks import check_band, decoding
from edge.sar.scene import ReadOptions, Scene

_MEASUREMENT = re.compile(r"(?:^|/)measurement/s1\w-\w+-grd-(vv|hh|vh|hv)-[^/]*\.tiff?$", re.IGNORECASE)
# Co-polarised first, as every product has it.
_POLARISATIONS = ("vv", "hh", "vh", "hv")


@contextmanager
def open_scene(path: Path, options: ReadOptions) -> Iterator[Scene]:
    """Each polarisation is a band. Its TIFF holds amplitude, and the product's grid of control points."""
    if path.is_dir():
        names = [file.relative_to(path).as_posix() for file in path.glob("measurement/*")]
    else:
        with decoding(path), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    found = [(match[1].lower(), name) for name in names if (match := _MEASUREMENT.search(name))]
    if not found or len(dict(found)) < len(found):
        raise RadarEdgeError(
            f"{path} is not one Sentinel-1 GRD product: it has {len(found)} TIFFs of that kind in a folder "
            "named measurement. Give a GRD product, or unpack the archive and give its scenes."
        )
    found.sort(key=lambda pair: _POLARISATIONS.index(pair[0]))
    check_band(path, options.band, len(found))
    name = found[(options.band or 1) - 1][1]
    options = replace(options, scale="amplitude", band=None)
    file, member = (path / name, None) if path.is_dir() else (path, name)
    with geotiff.open_scene(file, options, member) as scene:
        yield scene
