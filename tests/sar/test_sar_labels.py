import contextlib
import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge.errors import RadarEdgeError
from edge.sar import open_scene
from edge.sar.labels import read_labelled

UPRIGHT = "<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>30</ymax></bndbox>"
TURNED = "<robndbox><cx>40</cx><cy>20</cy><w>20</w><h>40</h><angle>1.5707963</angle></robndbox>"
VOC = "<annotation><filename>old.jpg</filename><object><name> ship </name>{}</object></annotation>"
COCO = {
    "images": [{"id": "7", "file_name": "C:\\scenes\\a.png"}],
    "annotations": [{"image_id": 7, "category_id": 0, "bbox": [20, 10, 40, 20]}],
    "categories": [{"id": 0, "name": "ship"}],
}
SPELLINGS = {
    "annotations/all.json": "\ufeff" + json.dumps(COCO),
    "annotations/nan.json": json.dumps(COCO | {"info": {"area": float("nan")}}),
    "Annotations/a.Xml": "<!DOCTYPE annotation>"
    + VOC.format(UPRIGHT).replace("<annotation>", '<annotation xmlns="urn:voc">'),
    "Annotations/a.xml": VOC.format(UPRIGHT),
    "Annotations/A.XML": "\n" + VOC.format(TURNED),
    "labels/a.txt": "\ufeff\r\n0\t0.2 0.2  0.2 0.2\r\n\r\n",
    "labels/A.txt": "0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3",
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "classes.txt").write_text("ship\n")
    Image.new("L", (200, 100), 9).save(tmp_path / "images" / "a.png")

    def read(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        (item,) = read_labelled([(tmp_path / name).parent])
        with open_scene(item.image) as scene:
            return list(item.names), item.boxes_in(scene).round(3).tolist()

    return read


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_format_gives_the_same_box(read, name):
    assert read(name, SPELLINGS[name]) == (["ship"], [[20, 10, 60, 30]])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("labels/a.txt", "0 40 20 40 20", "line 1: a value is not a fraction"),
        ("labels/a.txt", "\n0 0,2 0,2 0,2 0,2", "line 2"),
        ("labels/a.txt", "1 0.2 0.2 0.2 0.2", "class 1 has no name"),
        ("labels/b.txt", "", "--images"),
        ("labels/a.xml", VOC.format(UPRIGHT.replace("60", "5")), "empty or outside"),
        ("labels/a.xml", VOC.format(UPRIGHT.replace("60", "nan")), "empty or outside"),
        ("labels/a.xml", VOC.format(""), "no <bndbox>"),
        ("labels/a.json", json.dumps(COCO | {"categories": []}), "category 0"),
        ("labels/a.json", "[" * 100_000, "not a COCO file"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_is_named(read, name, text, cause):
    with pytest.raises(RadarEdgeError, match=cause):
        read(name, text)


@given(st.sampled_from(list(SPELLINGS)), st.floats(0, 1), st.text(max_size=3), st.integers(0, 4))
def test_edited_labels_read_or_are_refused(read, name, where, junk, cut):
    text = SPELLINGS[name]
    place = int(where * len(text))
    with contextlib.suppress(RadarEdgeError):
        names, boxes = read(
            f"{name[-3:]}/a.{name.rpartition('.')[2]}", text[:place] + junk + text[place + cut :]
        )
        assert len(names) == len(boxes)
        assert np.isfinite(boxes).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels/all.json", json.dumps(COCO).replace("ship", "cargo\xa0cotie\u0300r")),
        ("labels/a.xml", VOC.format(UPRIGHT).replace("ship", "cargo\xa0cotie\u0300r")),
    ],
    ids=["coco", "voc"],
)
def test_class_names_that_look_alike_are_one(read, name, text):
    assert read(name, text)[0] == ["cargo coti\xe8r"]


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("Classes.TXT", "oil\xa0rig\n", "oil rig"),
        ("data.YAML", "names: {0: oil rig}", "oil rig"),
        ("data.yaml", "names: [no]", "no"),
    ],
)
def test_yolo_names_as_people_save_them(read, tmp_path, name, text, wanted):
    (tmp_path / "classes.txt").rename(tmp_path / name).write_bytes(text.encode())
    assert read("labels/a.txt", "0 0.2 0.2 0.2 0.2")[0] == [wanted]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("classes.txt", "\n", "without a name"),
        ("data.yaml", "names:\n  0:\n", "without a name"),
        ("data.yaml", "names:\n\t0: ship\n", "line 2 is not valid YAML"),
        ("data.yaml", "nc: 1\n", "no list of class names"),
        ("data.yaml", r'names: ["\UFFFFFFFF"]', "no list of class names"),
        ("data.yaml", r'names: ["\ud800"]', "not plain text"),
        ("classes.txt", "ship\0", "not plain text"),
    ],
)
def test_faulty_yolo_names_are_refused(read, tmp_path, name, text, cause):
    (tmp_path / "classes.txt").rename(tmp_path / name).write_text(text)
    with pytest.raises(RadarEdgeError, match=cause):
        read("labels/a.txt", "0 0.2 0.2 0.2 0.2")


def test_chips_take_their_folders_name(tmp_path):
    for name in ("tank/1.png", "truck/1.png", "truck/2.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (8, 8)).save(tmp_path / name)
    (tmp_path / "tank" / "Thumbs.db").write_text("not an image")
    assert [item.names[0] for item in read_labelled([tmp_path])] == ["tank", "truck", "truck"]


def test_a_class_folder_that_no_card_could_name_is_refused(tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    Image.new("L", (8, 8)).save(folder / "1.png")
    with pytest.raises(RadarEdgeError, match="not plain text"):
        read_labelled([tmp_path])


def test_real_yolo_and_rotated_voc_agree_on_the_centre(real_data):
    yolo, voc = (read_labelled([real_data / "sar/formats/labels" / kind]) for kind in ("yolo", "voc_rotated"))
    assert len(yolo) == 3
    for first, second in zip(yolo, voc, strict=True):
        with open_scene(first.image) as scene:
            one, other = (item.boxes_in(scene).reshape(2, 2).mean(0) for item in (first, second))
        np.testing.assert_allclose(one, other, atol=4)
