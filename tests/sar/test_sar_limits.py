"""Files that would cost far more than their size, and work that must not grow faster than the job."""

import json

import numpy as np
import pytest
import rasterio
import torch
from rasterio.control import GroundControlPoint

from edge.errors import RadarEdgeError
from edge.sar import ReadOptions, Scene, open_scene
from edge.sar.evaluate import scoring
from edge.sar.evaluate.evaluation import read_chip
from edge.sar.labels import Labelled, read_labelled, yolo
from edge.sar.masks.files import _above_zero
from edge.sar.scanning.detections import Detections
from trainer.sar.data.atlas import MAX_CROP_SPAN_PX, Atlas, Example
from trainer.sar.data.crops import place_crops
from trainer.sar.model.losses import CORE_STEPS, CROP_PX, RING_RADIUS, SHIP_CHANGES, crop_losses
from trainer.sar.settings import settings_for
from trainer.sar.training import new_network

LINE = "0 0.5 0.5 0.1 0.1\n"
ENTITY = '<!DOCTYPE annotation [<!ENTITY a "ship">]><annotation>&a;</annotation>'


def coco(file_name="a.png", name="ship"):
    images, categories = [{"id": 1, "file_name": file_name}], [{"id": 1, "name": name}]
    return json.dumps({"images": images, "categories": categories, "annotations": []}).encode()


def empty_tiff(path, side_px, bands=1, dtype="uint8", **profile):
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(1, 0, 500_000, 0, -1, 0)}
    layout = {"tiled": True, "sparse_ok": True, "compress": "deflate", "dtype": dtype}
    rasterio.open(path, "w", "GTiff", side_px, side_px, bands, **layout, **place, **profile).close()
    return path


def scattered(count, side_px):
    random = np.random.default_rng(0)
    corners = random.uniform(0, side_px - 60, (count, 2))
    return np.c_[corners, corners + random.uniform(8, 60, (count, 2))]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.xml", ENTITY.encode(), "declares entities"),
        ("a.xml", ENTITY.encode("utf-16"), "declares entities"),
        ("a.xml", b"<annotation>" + b"<a>" * 99, "deeper than 32"),
        ("a.xml", b" " * (2**23 + 1), "over the limit of 8,388,608"),
        ("a.txt", b" " * (2**23 + 1), "over the limit of 8,388,608"),
        ("classes.txt", b"ship\n" * 20_000, "over the limit of 65,536"),
        ("data.yaml", b"names: " + b"[" * 5000, "nests too deeply"),
        ("data.yaml", b"names: [&a " + b"x" * 101 + b", *a]", "over 100 letters"),
        ("a.json", b'{"info": ' + b"[" * 100_000, "not a COCO file"),
        ("a.json", coco(name=" "), "without a name"),
        ("a.json", coco(file_name="x" * 5000), "labels x{200}, and no such image"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_label_bomb_is_refused(tmp_path, name, data, cause):
    (tmp_path / "a.png").touch()
    (tmp_path / "a.txt").write_text(LINE)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(RadarEdgeError, match=cause):
        read_labelled([tmp_path / (name if name.startswith("a.") else "a.txt")])


def test_class_names_are_parsed_once_for_all_label_files(tmp_path, monkeypatch):
    parsed, parse = [], yolo._yaml_names
    monkeypatch.setattr(yolo, "_yaml_names", lambda *given: parsed.append(given) or parse(*given))
    for number in range(5):
        (tmp_path / f"{number}.png").touch()
        (tmp_path / f"{number}.txt").write_text(LINE)
    for name in ("ship", "boat"):
        (tmp_path / "data.yaml").write_text(f"names: [{name}]")
        assert [item.names for item in read_labelled([tmp_path])] == [[name]] * 5
    assert len(parsed) == 2


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ({"side_px": 100_001}, "over the limit of 100,000"),
        ({"side_px": 32768, "blockxsize": 32768, "blockysize": 32768}, "blocks of 1,024 MB"),
        ({"side_px": 256, "bands": 2048, "dtype": "complex_int16"}, "blocks of 512 MB"),
        ({"side_px": 16, "bands": 99}, r"8 \(unnamed\) and so on to 99\. Choose"),
    ],
)
def test_a_tiff_bomb_is_refused(tmp_path, layout, cause):
    with pytest.raises(RadarEdgeError, match=cause), open_scene(empty_tiff(tmp_path / "a.tif", **layout)):
        pass


def test_too_many_control_points_are_refused(write_tiff, tmp_path):
    points = [GroundControlPoint(y, x, x / 1e4, y / 1e4) for y in range(65) for x in range(65)]
    path = write_tiff(tmp_path / "a.tif", np.ones((65, 65), np.uint8), gcps=points, crs="EPSG:4326")
    with pytest.raises(RadarEdgeError, match="4,225 ground control points"), open_scene(path):
        pass


def test_a_huge_chip_is_not_read(tmp_path):
    chip = Labelled(empty_tiff(tmp_path / "a.tif", 20_000), tmp_path, ["tank"], is_chip=True)
    with pytest.raises(RadarEdgeError, match="over 100,000,000 pixels"):
        read_chip(chip, settings_for("compact").details(("clutter", "tank")), ReadOptions())


@pytest.mark.parametrize("tag", [b"NumRows", b"NumCols"])
def test_a_sicd_that_claims_pixels_it_lacks_is_refused(real_data, tmp_path, tag):
    data = (real_data / "sar/formats/sicd_50x50.nitf").read_bytes()
    (tmp_path / "a.nitf").write_bytes(data.replace(b"<%s>50" % tag, b"<%s>99" % tag))
    with pytest.raises(RadarEdgeError, match="2,500 pixels do not fit"), open_scene(tmp_path / "a.nitf"):
        pass


def test_a_fine_mask_is_read_only_where_windows_lie():
    pixels_read = []

    def read(rows, columns):
        block = np.add.outer(np.r_[rows], np.r_[columns]) % 2
        pixels_read.append(block.size)
        return block

    rows, columns = np.mgrid[0:100_000:4001, 0:100_000:5001].reshape(2, -1)
    land = _above_zero(Scene("land", 100_000, 100_000, read), rows, columns)
    np.testing.assert_array_equal(land, (rows + columns) % 2)
    assert sum(pixels_read) == len(rows)


@pytest.mark.parametrize("by_centre", [False, True])
def test_matching_measures_only_neighbours_and_misses_none(monkeypatch, by_centre):
    truth = scattered(1000, 3000)
    boxes = truth + np.random.default_rng(1).uniform(-4, 4, truth.shape) + np.linspace(0, 15, 1000)[:, None]
    scores, classes = np.linspace(1, 0.5, 1000), np.ones(1000, int)
    found, pairs, neighbours = Detections(boxes, classes, scores, scores, scores), [], scoring.neighbours

    def spy(*given):
        around = neighbours(*given)
        return lambda index: pairs.append(around(index)) or pairs[-1]

    monkeypatch.setattr(scoring, "neighbours", spy)
    near = scoring.match(found, truth, classes, by_centre)
    monkeypatch.setattr(scoring, "neighbours", lambda *_: lambda _: np.arange(1000))
    np.testing.assert_array_equal(
        near.truth_index, scoring.match(found, truth, classes, by_centre).truth_index
    )
    assert near.hit.sum() > 300
    assert sum(map(len, pairs)) < 20 * 1000


@torch.no_grad()
def test_a_crowded_scenes_far_boxes_are_left_out_of_a_crops_loss_and_change_nothing():
    network = new_network(settings_for("detector", width=1).details(("clutter", "ship"))).cpu().eval()
    scene = Example(np.ones((3000, 3000), np.float32), scattered(600, 3000), np.ones(600, int), "")
    atlas = Atlas([scene], torch.device("cpu"))
    assert atlas.most_near_a_crop < 300
    crops = place_crops(torch.zeros(4, dtype=int), 3000 * torch.rand(4, 2), CROP_PX, SHIP_CHANGES)
    results = []
    for count in (atlas.most_near_a_crop, 600):
        atlas.most_near_a_crop = count
        torch.manual_seed(0)
        results.append(crop_losses(network, atlas, crops))
    assert results[0].is_target.any()
    assert torch.equal(results[0].loss, results[1].loss)
    assert torch.equal(results[0].weight, results[1].weight)
    shown_px = CROP_PX + 2 * RING_RADIUS * CORE_STEPS * network.details.step_px
    assert shown_px * SHIP_CHANGES.zoom * SHIP_CHANGES.stretch <= MAX_CROP_SPAN_PX
