"""PNG and JPEG, which can only be decoded whole."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile

from edge.errors import RadarEdgeError
from edge.sar.readers.checks import check_band, check_size, decoding
from edge.sar.readers.values import amplitude_scene
from edge.sar.scene import ReadOptions, Scene


@contextmanager
def open_scene(path: Path, options: ReadOptions) -> Iterator[Scene]:
    with decoding(path), _open(path) as image:
        check_size(path, image.height, image.width)
        deep = ";16" in str(image.tile[0].args)
        shown = np.asarray(image.convert("LA").getchannel("A")) > 0 if image.has_transparency_data else None
        check_band(path, options.band, Image.getmodebands(Image.getmodebase(image.mode)))
        if deep and not image.mode.startswith("I"):
            raise RadarEdgeError(f"{path} has several 16-bit channels. Save it as plain grey, or as GeoTIFF.")
        if deep or (image.mode == "P" and options.as_stored):
            values = np.asarray(image)
        elif options.band:
            values = np.asarray(image.convert("RGBA").getchannel(options.band - 1))
        else:
            values = np.asarray(image.convert("LA" if image.has_transparency_data else "L").getchannel("L"))

    def read(rows: slice, columns: slice) -> np.ndarray:
        stored = values[rows, columns].astype(np.float32)
        if options.nodata is not None:
            stored[stored == options.nodata] = np.nan
        if shown is not None:
            stored[~shown[rows, columns]] = np.nan
        return stored

    yield amplitude_scene(
        Scene(str(path), values.shape[0], values.shape[1], read), options.scale, True, options
    )


def _open(path: Path) -> ImageFile.ImageFile:
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            return Image.open(path, formats=["PNG", "JPEG"])
    except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
        raise RadarEdgeError(
            f"{path} has over {Image.MAX_IMAGE_PIXELS:,} pixels, the limit for PNG and JPEG. "
            "Convert it to GeoTIFF with gdal_translate."
        ) from error
