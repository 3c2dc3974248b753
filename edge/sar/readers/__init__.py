"""Opens a scene with the reader for its format, which the file's first bytes identify."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from edge.errors import RadarEdgeError
from edge.sar.scene import ReadOptions, Scene

__all__ = ["is_georeferenced", "is_scene_file", "open_scene", "scenes_in"]

_READERS = {
    "picture": (b"\x89PNG", b"\xff\xd8\xff"),
    "geotiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "sicd": (b"NITF", b"NSIF"),
    "phoenix": (b"[PhoenixHeader",),
    "sentinel1": (b"PK\x03\x04",),
}
_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".nitf", ".ntf", ".zip")


@contextmanager
def open_scene(path: Path, options: ReadOptions | None = None) -> Iterator[Scene]:
    reader = _reader_of(path)
    if reader is None:
        raise RadarEdgeError(
            f"{path} is empty, damaged, or not a PNG, JPEG, GeoTIFF, SICD, Phoenix or Sentinel-1 file. "
            "Copy it again, or convert it with gdal_translate."
        )
    try:
        module = import_module(f"{__name__}.{reader}")
    except ModuleNotFoundError as error:
        raise RadarEdgeError(
            f"{path} needs {error.name}. In radaredge's folder, run: pip install '.[sar]'"
        ) from error
    options = options or ReadOptions()
    with module.open_scene(path, options) as scene:
        yield replace(scene, pixel_m=_pixel_m(scene, options))


def scenes_in(path: Path) -> list[Path]:
    """The scenes and products directly in a folder. Anything else stands for itself."""
    if not path.is_dir() or _is_product_folder(path):
        return [path]
    # By name too, so that a damaged scene is reported and not passed over.
    scenes = [
        one
        for one in sorted(path.iterdir())
        if not one.name.startswith(".")
        and (_is_product_folder(one) or one.suffix.lower() in _SUFFIXES or _is_phoenix_or_sicd(one))
    ]
    if not scenes:
        raise RadarEdgeError(f"{path} holds no scenes. Give the folder that they lie directly in.")
    return scenes


def is_scene_file(path: Path) -> bool:
    return path.is_file() and not path.name.startswith(".") and _reader_of(path) not in (None, "sentinel1")


def is_georeferenced(path: Path) -> bool:
    """Reads only the header. A file that does not open has no georeference."""
    try:
        if _reader_of(path) not in ("geotiff", "sicd", "sentinel1"):
            return False
        with open_scene(path, ReadOptions(band=1, as_stored=True)) as scene:
            return scene.georeference is not None
    except (RadarEdgeError, OSError):
        return False


def _pixel_m(scene: Scene, options: ReadOptions) -> tuple[float, float] | None:
    if options.pixel_m:
        return options.pixel_m, options.pixel_m
    if scene.georeference is None:
        return None
    steps_m = scene.georeference.steps_m(np.array([[scene.width, scene.height]]) / 2)[0]
    along_x, along_y = np.linalg.norm(steps_m, axis=1).tolist()
    return along_x, along_y


def _is_product_folder(path: Path) -> bool:
    return (path / "manifest.safe").is_file() or (path.suffix.upper() == ".SAFE" and path.is_dir())


def _is_phoenix_or_sicd(path: Path) -> bool:
    return path.is_file() and _reader_of(path) in ("phoenix", "sicd")


def _reader_of(path: Path) -> str | None:
    if _is_product_folder(path):
        return "sentinel1"
    if not path.is_file():
        raise RadarEdgeError(f"{path} is not a file. Check the path.")
    with path.open("rb") as file:
        start = file.read(32).lstrip()
    return next((name for name, signatures in _READERS.items() if start.startswith(signatures)), None)
