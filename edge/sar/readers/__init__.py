"""Opens a scene with the reader for its format, which the file's first bytes identify."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.sar.scene import ReadOptions, Scene

__all__ = ["is_georeferenced", "is_scene_file", "open_scene"]

_READERS = {
    "picture": (b"\x89PNG", b"\xff\xd8\xff"),
    "geotiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "sicd": (b"NITF", b"NSIF"),
    "phoenix": (b"[PhoenixHeader",),
}


@contextmanager
def open_scene(path: Path, options: ReadOptions | None = None) -> Iterator[Scene]:
    reader = _reader_of(path)
    if reader is None:
        raise RadarEdgeError(
            f"{path} is empty, damaged, or not a PNG, JPEG, GeoTIFF, SICD or Phoenix file. "
            "Copy it again, or convert it with gdal_translate."
        )
    try:
        module = import_module(f"{__name__}.{reader}")
    except ModuleNotFoundError as error:
        raise RadarEdgeError(
            f"{path} needs {error.name}. In radaredge's folder, run: pip install '.[sar]'"
        ) from error
    with module.open_scene(path, options or ReadOptions()) as scene:
        yield scene


def is_scene_file(path: Path) -> bool:
    return path.is_file() and not path.name.startswith(".") and _reader_of(path) is not None


def is_georeferenced(path: Path) -> bool:
    """Reads only the header. A file that does not open has no georeference."""
    try:
        if _reader_of(path) not in ("geotiff", "sicd"):
            return False
        with open_scene(path, ReadOptions("amplitude", band=1)) as scene:
            return scene.georeference is not None
    except (RadarEdgeError, OSError):
        return False


def _reader_of(path: Path) -> str | None:
    if not path.is_file():
        raise RadarEdgeError(f"{path} is not a file. Check the path.")
    with path.open("rb") as file:
        start = file.read(32).lstrip()
    return next((name for name, signatures in _READERS.items() if start.startswith(signatures)), None)
