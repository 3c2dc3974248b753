"""YOLO's text: a class number, then a centre and a size or else corners, as fractions of the image."""

from functools import lru_cache
from pathlib import Path

import yaml

from edge.errors import RadarEdgeError
from edge.sar.labels.finder import ImageFinder
from edge.sar.labels.labelled import Labelled
from edge.sar.labels.limits import MAX_NAMES_BYTES, MAX_SCENE_BYTES, class_name, read_limited

_NAME_FILES = ("classes.txt", "obj.names", "data.yaml")
_FOLDERS_SEARCHED = 3
_MAX_FRACTION = 1.5


def read_yolo(path: Path, finder: ImageFinder) -> list[Labelled]:
    known = _class_names(path, finder)
    names, boxes = [], []
    for number, line in enumerate(_text(path, MAX_SCENE_BYTES).splitlines(), 1):
        if not (fields := line.partition("#")[0].split()):
            continue
        try:
            class_number, *values = map(float, fields)
            if not class_number.is_integer() or class_number < 0:
                raise ValueError("the class is not a whole number")
            if known and class_number not in known:
                raise ValueError(f"class {class_number:g} has no name")
            boxes.append(_box(values))
        except ValueError as error:
            raise RadarEdgeError(
                f"{path} line {number}: {error}. Write 'CLASS X Y WIDTH HEIGHT', with spaces between, "
                "in fractions of the image such as 0.25."
            ) from error
        names.append(known.get(int(class_number), f"{class_number:g}"))
    return [Labelled(finder.find(path), path, names, boxes, in_fractions=True)]


def _box(values: list[float]) -> list[float]:
    if not all(abs(value) <= _MAX_FRACTION for value in values):
        raise ValueError("a value is not a fraction")
    if len(values) in (4, 5):  # a fifth is a confidence
        x, y, width, height = values[:4]
        return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"it has {len(values) + 1} values")
    return [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]


def _class_names(label_file: Path, finder: ImageFinder) -> dict[int, str]:
    """Empty if the data set has no file of names."""
    folders = label_file.absolute().parents[:_FOLDERS_SEARCHED]
    found = (finder.file_in(folder, name) for folder in folders for name in _NAME_FILES)
    if (path := next(filter(None, found), None)) is None:
        return {}
    return _parse_names(path, _text(path, MAX_NAMES_BYTES))


@lru_cache(maxsize=1)  # a data set's label files all ask for the same names
def _parse_names(path: Path, text: str) -> dict[int, str]:
    if path.suffix.lower() == ".yaml":
        names = _yaml_names(path, text)
    else:
        names = dict(enumerate(class_name(line, path) for line in text.splitlines() if line.strip()))
    if not names:
        raise RadarEdgeError(f"{path} leaves every class without a name. Name each one.")
    return names


def _yaml_names(path: Path, text: str) -> dict[int, str]:
    try:
        # This loader keeps every value as text, so that the class `no` does not become False.
        names = yaml.load(text, yaml.BaseLoader)["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(key): class_name(name, path) for key, name in pairs}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RadarEdgeError(f"{path} line {line} is not valid YAML: {error.problem}. Correct it.") from error
    except RecursionError as error:
        raise RadarEdgeError(f"{path} nests too deeply. Keep only its list of names.") from error
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise RadarEdgeError(
            f"{path} has no list of class names. Add one, such as 'names: [ship]'."
        ) from error


def _text(path: Path, max_bytes: int) -> str:
    try:
        return read_limited(path, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RadarEdgeError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
