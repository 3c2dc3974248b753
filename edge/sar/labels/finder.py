"""Finds the image that a label file refers to."""

import os
from functools import cache
from pathlib import Path, PurePosixPath

from edge.errors import RadarEdgeError

_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".nitf", ".ntf"}


class ImageFinder:
    """Looks in `images`, or else where COCO, VOC and YOLO data sets keep theirs."""

    def __init__(self, images: Path | None) -> None:
        self._images = images
        self._listing = cache(self._list)

    def find(self, label_file: Path, name: str | None = None) -> Path:
        """Looks for `name` if the labels give one, and otherwise for the label file's own name."""
        given = PurePosixPath((name or label_file.name).replace("\\", "/"))
        for folder in [self._images] if self._images else self._folders(label_file.absolute()):
            if name and os.path.isfile(folder / given):  # noqa: PTH113 (Path raises on an over-long name)
                return folder / given
            alike = self._listing(folder).get(given.stem.lower(), [])
            found = [path for path in alike if path.suffix.lower() in _IMAGE_SUFFIXES]
            found = [path for path in found if path.name.lower() == given.name.lower()] or found
            if len(found) > 1:
                raise RadarEdgeError(f"{label_file} could mean {found[0]} or {found[1]}. Move one away.")
            if found:
                return found[0]
        raise RadarEdgeError(
            f"{label_file} labels {name or label_file.stem:.200}, and no such image was found. "
            "Give the images' folder with --images."
        )

    def file_in(self, folder: Path, name: str) -> Path | None:
        """The file that has this lower-case `name` in any case, as it would on Windows."""
        alike = self._listing(folder).get(Path(name).stem, [])
        return next((path for path in alike if path.name.lower() == name and path.is_file()), None)

    @staticmethod
    def _folders(label_file: Path) -> list[Path]:
        here, above = label_file.parent, label_file.parent.parent
        twin = Path(*("images" if part == "labels" else part for part in here.parts))
        split = label_file.stem.removeprefix("instances_")
        return [here, here / "images", twin, above / "images", above / "JPEGImages", above / split, above]

    @staticmethod
    def _list(folder: Path) -> dict[str, list[Path]]:
        by_stem: dict[str, list[Path]] = {}
        for path in sorted(folder.glob("*")):
            by_stem.setdefault(path.stem.lower(), []).append(path)
        return by_stem


class NameOnly(ImageFinder):
    """Gives an image's name without looking for it, for a caller that has the images already."""

    def find(self, label_file: Path, name: str | None = None) -> Path:
        return Path((name or label_file.name).replace("\\", "/"))
