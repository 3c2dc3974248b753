"""COCO's JSON: a box is x, y, width, height."""

import json
import re
from pathlib import Path

import msgspec

from edge.errors import RadarEdgeError
from edge.sar.labels.finder import ImageFinder
from edge.sar.labels.labelled import Labelled
from edge.sar.labels.limits import MAX_DATA_SET_BYTES, class_name, read_limited


class _Image(msgspec.Struct):
    id: int | str
    file_name: str


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, finder: ImageFinder) -> list[Labelled]:
    try:
        file = _decode(read_limited(path, MAX_DATA_SET_BYTES))
    except (ValueError, RecursionError) as error:
        raise RadarEdgeError(f"{path} is not a COCO file: {error}. Export the labels again.") from error
    names = {str(category.id): class_name(category.name, path) for category in file.categories}
    notes: dict[str, list[_Annotation]] = {str(image.id): [] for image in file.images}
    if len(notes) < len(file.images):
        raise RadarEdgeError(f"{path} gives two images one id. Export the labels again.")
    for note in file.annotations:
        if str(note.image_id) not in notes or str(note.category_id) not in names:
            raise RadarEdgeError(
                f"{path} has a box for image {note.image_id} and category {note.category_id}, and does not "
                "list one of the two. Export the labels again."
            )
        notes[str(note.image_id)].append(note)
    return [
        Labelled(
            finder.find(path, image.file_name),
            path,
            [names[str(note.category_id)] for note in own],
            [(x, y, x + width, y + height) for x, y, width, height in (note.bbox for note in own)],
        )
        for image, own in zip(file.images, notes.values(), strict=True)
    ]


def _decode(data: bytes) -> _File:
    """Fields that we do not use, such as outlines, are skipped and cost no memory."""
    # Python writes NaN, which is not JSON, for a missing value such as an area.
    text = re.sub(r"NaN(?=\s*[,\]}])", "null", data.decode(json.detect_encoding(data)))
    return msgspec.json.decode(text, type=_File, strict=False)
