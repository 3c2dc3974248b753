"""Our parsers of SAR labels: COCO, VOC, YOLO, and YOLO's class names."""

import json
from pathlib import Path

import numpy as np

from edge.sar import Scene
from edge.sar.labels import read_labelled
from fuzz.target import Target

_SCENE = Scene.of(np.ones((100, 200), np.float32))
_COCO = {
    "images": [{"id": 1, "file_name": "a.png"}],
    "annotations": [{"image_id": 1, "category_id": "2", "bbox": [20, 10.5, 40, 20], "area": float("nan")}],
    "categories": [{"id": 2, "name": "ship"}],
}
_VOC = "<annotation><filename>a.png</filename><object><name>ship</name><{0}>{1}</{0}></object></annotation>"
_CORNERS = {f"{axis}{n}": 10 * n for axis in "xy" for n in range(1, 5)}


def _boxes(path: Path) -> None:
    (path.parent / "a.png").touch()
    for item in read_labelled([path]):
        boxes = item.boxes_in(_SCENE)
        assert len(boxes) == len(item.names)
        assert np.isfinite(boxes).all()
        assert all(name.encode() for name in item.names)  # a card can hold them


def _names(path: Path) -> None:
    (labels := path.with_name("a.txt")).write_text("0 0.2 0.2 0.2 0.2")
    _boxes(labels)


def _voc(kind: str, **values: float) -> bytes:
    return _VOC.format(kind, "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())).encode()


TARGETS = {
    "coco": Target("all.json", _boxes, [json.dumps(_COCO).encode(code) for code in ("utf-8", "utf-16")]),
    "voc": Target(
        "b.xml",
        _boxes,
        [
            b'<?xml version="1.0" encoding="utf-8"?>' + _voc("bndbox", xmin=20, ymin=10, xmax=60, ymax=30),
            b"<!DOCTYPE annotation>" + _voc("robndbox", cx=40, cy=20, w=20, h=40, angle=1.5),
            _voc("rotated_bndbox", **_CORNERS),
        ],
    ),
    "yolo": Target("a.txt", _boxes, [b"0 0.2 0.2 0.2 0.2 # a ship\n1 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3\n"]),
    "yolo_names": Target(
        "data.yaml", _names, [b"nc: 2\nnames: [&a ship, *a]\n", b'names:\n  0: "oil\\u00a0rig \\U0001F6A2"\n']
    ),
}
