"""Pascal VOC's XML, with upright or rotated boxes. A rotated box becomes the upright one around it."""

import math
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from edge.errors import RadarEdgeError
from edge.sar.labels.finder import ImageFinder
from edge.sar.labels.labelled import Labelled
from edge.sar.labels.limits import MAX_SCENE_BYTES, class_name, read_limited

_MAX_DEPTH = 32


def read_voc(path: Path, finder: ImageFinder) -> list[Labelled]:
    try:
        root = _parse(read_limited(path, MAX_SCENE_BYTES).lstrip(b" \t\r\n"))
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag}>, not <annotation>")
        objects = root.findall("object")
        names = [class_name(_text(item, "name"), path) for item in objects]
        boxes = [_box(item) for item in objects]
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise RadarEdgeError(f"{path} is not a VOC file: {error}. Correct it, or export it again.") from error
    # <filename> goes stale when a pair of files is renamed, so it comes second.
    try:
        image = finder.find(path)
    except RadarEdgeError:
        image = finder.find(path, root.findtext("filename", "").strip())
    return [Labelled(image, path, names, boxes)]


def _parse(data: bytes) -> ElementTree.Element:
    """Parses with tags in lower case and without prefixes. Entities and namespaces are not expanded."""
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    open_tags: list[str] = []

    def start(tag: str, _attributes: object) -> None:
        open_tags.append(tag.rpartition(":")[2].lower())
        if len(open_tags) > _MAX_DEPTH:
            raise ValueError(f"it nests deeper than {_MAX_DEPTH} levels")
        builder.start(open_tags[-1], {})

    def doctype(_name: str, _system: str | None, _public: str | None, has_declarations: bool) -> None:
        if has_declarations:
            raise ValueError("its <!DOCTYPE> declares entities or defaults")

    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, doctype
    parser.EndElementHandler = lambda _: builder.end(open_tags.pop())
    parser.CharacterDataHandler = builder.data
    parser.Parse(data, True)
    return builder.close()


def _box(item: ElementTree.Element) -> list[float]:
    def numbers(*tags: str) -> list[float]:
        return [float(_text(item, f"*/{tag}")) for tag in tags]

    if item.find("*/xmin") is not None:
        return numbers("xmin", "ymin", "xmax", "ymax")
    if item.find("*/x1") is not None:
        xs, ys = numbers("x1", "x2", "x3", "x4"), numbers("y1", "y2", "y3", "y4")
        return [min(xs), min(ys), max(xs), max(ys)]
    if item.find("robndbox") is not None:
        x, y, width, height, angle_rad = numbers("cx", "cy", "w", "h", "angle")
        cos, sin = abs(math.cos(angle_rad)), abs(math.sin(angle_rad))
        half_x, half_y = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
        return [x - half_x, y - half_y, x + half_x, y + half_y]
    raise ValueError("an <object> has no <bndbox>")


def _text(item: ElementTree.Element, tag: str) -> str:
    if not (text := item.findtext(tag, "").strip()):
        raise ValueError(f"an <object> has no <{tag.removeprefix('*/')}>")
    return text
