"""An image with its truth, and the search for the image that a label file means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np

from edge.errors import RadarEdgeError
from edge.sar.boxes import Boxes
from edge.sar.scene import Scene

MAX_LABEL_BYTES = 256 * 2**20
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".nitf", ".ntf"}


@dataclass(frozen=True)
class Labelled:
    """A chip has no boxes and one name. `in_fractions` boxes run from 0 to 1 across the image."""

    image: Path
    source: Path
    names: Sequence[str]
    boxes: Sequence[Sequence[float]] = ()
    in_fractions: bool = False
    is_chip: bool = False

    def boxes_in(self, scene: Scene) -> Boxes:
        corner = np.array([scene.width, scene.height] * 2)
        given = np.array(self.boxes, float).reshape(-1, 4) * (corner if self.in_fractions else 1)
        boxes = given.clip(0, corner)
        if len(bad := given[~(boxes[:, 2:] > boxes[:, :2]).all(1)]):
            raise RadarEdgeError(
                f"{self.source} has a box, {bad[0].round(1).tolist()}, that is empty or outside {self.image} "
                f"({scene.width} × {scene.height} px). Correct or delete it."
            )
        return boxes


def read_label_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise RadarEdgeError(f"{path} is over {MAX_LABEL_BYTES >> 20} MB, the limit for labels. Split it.")
    return path.read_bytes()


class ImageFinder:
    """Looks in `images`, or else where COCO, VOC and YOLO data sets keep theirs."""

    def __init__(self, images: Path | None) -> None:
        self._images = images
        self._listing = cache(self._list)

    def find(self, label_file: Path, name: str | None = None) -> Path:
        """By `name` where the labels give one, else by the label file's own."""
        given = PurePosixPath((name or label_file.name).replace("\\", "/"))
        for folder in [self._images] if self._images else self._folders(label_file.absolute()):
            if name and (folder / given).is_file():
                return folder / given
            alike = self._listing(folder).get(given.stem.lower(), [])
            found = [path for path in alike if path.suffix.lower() in _IMAGE_SUFFIXES]
            found = [path for path in found if path.name.lower() == given.name.lower()] or found
            if len(found) > 1:
                raise RadarEdgeError(f"{label_file} could mean {found[0]} or {found[1]}. Move one away.")
            if found:
                return found[0]
        raise RadarEdgeError(
            f"{label_file} labels {name or label_file.stem}, and no such image was found. "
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
    """For a caller that has the images already."""

    def find(self, label_file: Path, name: str | None = None) -> Path:
        return Path((name or label_file.name).replace("\\", "/"))
