"""Labels for SAR images: COCO, VOC or YOLO boxes, or a folder of chips for each class."""

import re
from collections.abc import Sequence
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.sar.labels.coco import read_coco
from edge.sar.labels.finder import ImageFinder, NameOnly
from edge.sar.labels.labelled import Labelled
from edge.sar.labels.limits import class_name
from edge.sar.labels.voc import read_voc
from edge.sar.labels.yolo import read_yolo
from edge.sar.readers import is_scene_file

__all__ = ["Labelled", "read_labelled", "read_truth"]

_READERS = {".json": read_coco, ".xml": read_voc, ".txt": read_yolo}
_NOT_LABELS = re.compile(
    r"(classes|train|val|valid|trainval|test)\.txt|(readme|licen[cs]e|notes).*|.*\.aux\.xml"
)


def read_labelled(paths: Sequence[Path], images: Path | None = None) -> list[Labelled]:
    """Each path is a label file, a folder of them, or a folder of class folders."""
    finder = ImageFinder(images)
    items = [item for path in paths for item in _read(path, finder)]
    if not items:
        raise RadarEdgeError(f"{', '.join(map(str, paths))} lists no images. Check the path.")
    if len({item.is_chip for item in items}) > 1:
        raise RadarEdgeError("The data mixes chips and scenes with boxes. Give one kind.")
    seen: dict[Path, Labelled] = {}
    for item in items:
        if (first := seen.setdefault(item.image.resolve(), item)) is not item:
            raise RadarEdgeError(
                f"{item.image} is labelled in {first.source} and again in {item.source}. Give one."
            )
    return items


def read_truth(paths: Sequence[Path], scenes: Sequence[Path]) -> list[Labelled]:
    """Each scene's labels, found by its name, so that they also serve a copy in another format."""
    by_stem: dict[str, list[Labelled]] = {}
    for item in (item for path in paths for item in _read(path.absolute(), NameOnly(None))):
        if not item.is_chip:
            by_stem.setdefault(item.image.stem.lower(), []).append(item)
    for scene in scenes:
        if len(found := by_stem.get(scene.stem.lower(), [])) != 1:
            raise RadarEdgeError(
                f"{', '.join(map(str, paths))} has {len(found)} entries for an image named {scene.stem}. "
                "Give --truth labels that list each scene once."
            )
    return [by_stem[scene.stem.lower()][0] for scene in scenes]


def _read(path: Path, finder: ImageFinder) -> list[Labelled]:
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if _is_label_file(file, path)]
        if len(kinds := sorted({file.suffix.lower() for file in files})) > 1:
            raise RadarEdgeError(
                f"{path} holds both {' and '.join(kinds)} labels. Give the folder of one kind."
            )
        return [item for file in files for item in _read(file, finder)] if files else _read_chips(path)
    if not path.is_file() or path.suffix.lower() not in _READERS:
        raise RadarEdgeError(
            f"{path} is not a folder, nor a COCO .json, VOC .xml or YOLO .txt file. Check the path."
        )
    return _READERS[path.suffix.lower()](path, finder)


def _is_label_file(path: Path, root: Path) -> bool:
    passed_over = any(part.startswith(".") or part == "ImageSets" for part in path.relative_to(root).parts)
    return (
        path.suffix.lower() in _READERS and not passed_over and not _NOT_LABELS.fullmatch(path.name.lower())
    )


def _read_chips(root: Path) -> list[Labelled]:
    chips = [
        Labelled(file, root, [class_name(file.parent.name, root)], is_chip=True)
        for file in sorted(root.glob("[!.]*/*"))
        if file.is_file() and is_scene_file(file)
    ]
    if not chips:
        raise RadarEdgeError(
            f"{root} has no COCO, VOC or YOLO labels, and no chips laid out as CLASS/IMAGE. Check the path."
        )
    return chips
