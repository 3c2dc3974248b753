"""Size limits for label files, since parsing takes many times a file's size in memory."""

import unicodedata
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.names import tidy_name

MAX_DATA_SET_BYTES = 256 * 2**20
MAX_SCENE_BYTES = 8 * 2**20
MAX_NAMES_BYTES = 64 * 2**10
MAX_NAME_LETTERS = 100


def read_limited(path: Path, max_bytes: int) -> bytes:
    if (size := path.stat().st_size) > max_bytes:
        raise RadarEdgeError(
            f"{path} has {size:,} bytes, over the limit of {max_bytes:,} for its kind. Make it smaller."
        )
    return path.read_bytes()


def class_name(text: str, source: Path) -> str:
    if len(text) > MAX_NAME_LETTERS:
        raise RadarEdgeError(f"{source} has a class name of over {MAX_NAME_LETTERS} letters. Shorten it.")
    if not (name := tidy_name(text)):
        raise RadarEdgeError(f"{source} leaves a class without a name. Name each one.")
    # JSON cannot store a lone surrogate, and an invisible control character would split a class in two.
    if any(unicodedata.category(letter) in ("Cs", "Cc") for letter in name):
        raise RadarEdgeError(f"{source} has a class name that is not plain text, {name!r}. Rename it.")
    return name
