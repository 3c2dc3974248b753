import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from rasterio.control import GroundControlPoint
from rasterio.warp import transform

from benchmarks.sar_scenes import write_coco
from edge.errors import RadarEdgeError
from edge.runtime import ModelStore
from edge.sar import SHIPPED_MODEL
from edge.sar.boxes import centres
from edge.sar.outputs import overlay

DEGREES_A_PIXEL = 1e-4


def result(folder, name="sea.json"):
    return json.loads((folder / name).read_text())


def centres_found(folder):
    return centres(np.array([found["box"] for found in result(folder)["detections"]]).reshape(-1, 4))


def utm_place(x, y):
    return np.c_[transform("EPSG:32631", "EPSG:4326", 500_000 + 10 * x, -10 * y)]


def swath_place(x, y):
    """Mirrored, turned, and across the 180th meridian."""
    return np.c_[(179.99 + DEGREES_A_PIXEL * y + 180) % 360 - 180, 10 - DEGREES_A_PIXEL * x]


@pytest.fixture
def png(sea, tmp_path):
    Image.fromarray(sea[0]).save(tmp_path / "sea.png")
    return tmp_path / "sea.png"


@pytest.fixture(params=["transform", "control points"])
def placed(request, sea, write_tiff, tmp_path):
    """A GeoTIFF, and where its pixels really are."""
    if request.param == "transform":
        return write_tiff(tmp_path / "sea.tif", sea[0]), utm_place
    x, y = np.mgrid[0:297:148, 0:201:100].reshape(2, -1)
    points = [GroundControlPoint(*row) for row in np.c_[y, x, swath_place(x, y)].tolist()]
    return write_tiff(tmp_path / "sea.tif", sea[0], gcps=points, crs="EPSG:4326"), swath_place


def test_a_batch_goes_on_past_bad_files_and_two_processes_equal_one(radaredge, sar, png, tmp_path):
    (tmp_path / "cut.png").write_bytes(png.read_bytes()[:900])
    Image.new("L", (40, 40), 9).save(tmp_path / "tiny.png")
    scenes = [tmp_path / "cut.png", tmp_path / "tiny.png", png]
    options = ["--out", tmp_path / "two", "--jobs", 2, "--metrics", tmp_path / "sar.prom"]
    run = radaredge("sar", "scan", *scenes, *options, fails=True)
    assert "2 of 3 inputs failed" in run.stderr
    assert "cut.png is damaged" in run.stderr
    assert "smaller than" in run.stderr
    sar("scan", png, "--out", tmp_path / "one", "--jobs", 1)
    assert result(tmp_path / "two") == result(tmp_path / "one")
    assert {"box", "label", "score", "epistemic", "aleatoric"} <= set(
        result(tmp_path / "one")["detections"][0]
    )
    families = text_string_to_metric_families((tmp_path / "sar.prom").read_text())
    samples = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert samples["radaredge_sar_scenes", "failed"] == 2
    assert samples["radaredge_stage_latency_seconds_count", "sar_scan"] == 1


def test_scanning_a_picture_needs_no_extra(png, tmp_path):
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'rasterio', 'sarkit', 'pyproj']));"
        "from edge.cli.app import main; main()"
    )
    subprocess.run([sys.executable, "-c", code, "sar", "scan", png, "--out", tmp_path / "out"], check=True)
    assert len(result(tmp_path / "out")["detections"]) == 3


def test_nothing_is_overwritten_by_accident(sar, png, tmp_path):
    sar("scan", png, "--out", tmp_path / "out")
    with pytest.raises(RadarEdgeError, match="--force"):
        sar("scan", png, "--out", tmp_path / "out")
    with pytest.raises(RadarEdgeError, match="is an input"):
        sar("scan", png, "--out", tmp_path, "--force")
    with pytest.raises(RadarEdgeError, match="would both write"):
        sar("scan", png, tmp_path / "sea.jpg", "--out", tmp_path / "other")


def test_a_blank_scene_is_not_an_empty_sea(sar, tmp_path):
    Image.new("L", (99, 99)).save(tmp_path / "blank.png")
    with pytest.raises(RadarEdgeError, match="only zeros"):
        sar("scan", tmp_path / "blank.png", "--out", tmp_path / "out")


def test_a_store_serves_and_high_uncertainty_is_undecided(sar, png, tmp_path):
    store = ModelStore(tmp_path / "store")
    store.deploy(store.add(SHIPPED_MODEL))
    for threshold, label, guess in [(0, "undecided", "ship"), (1, "ship", None)]:
        sar("scan", png, "--out", tmp_path / label, "--model", store.root, "--undecided-above", threshold)
        found = result(tmp_path / label)["detections"]
        assert [(one["label"], one.get("best_guess")) for one in found] == [(label, guess)] * 3


def test_truth_colours_the_boxes(sar, sea, png, tmp_path):
    boxes = np.r_[sea[1][:2], [[0, 0, 12, 12]]] / ([296, 200] * 2)
    lines = np.c_[[0] * 3, centres(boxes), boxes[:, 2:] - boxes[:, :2]]
    np.savetxt(tmp_path / "sea.txt", lines)
    sar("scan", png, "--out", tmp_path / "out", "--truth", tmp_path / "sea.txt", "--undecided-above", 1)
    written = result(tmp_path / "out")
    assert sorted(found["correct"] for found in written["detections"]) == [False, True, True]
    assert written["missed"] == [[0, 0, 12, 12]]
    picture = np.asarray(Image.open(tmp_path / "out" / "sea.png"))
    for found in written["detections"]:
        x0, y0, _, y1 = found["box"]
        style = overlay.HIT if found["correct"] else overlay.FALSE_ALARM
        assert tuple(picture[round((y0 + y1) / 2), round(x0) - 2]) == style.colour


def test_a_long_scenes_overlay_is_at_most_4096_px(sar, tmp_path):
    pixels = np.zeros((9000, 64), np.uint8)
    pixels[-64:] = 20
    Image.fromarray(pixels).save(tmp_path / "long.png")
    sar("scan", tmp_path / "long.png", "--out", tmp_path / "out")
    assert 2000 < Image.open(tmp_path / "out" / "long.png").height <= 4096


def test_geojson_and_heat_map_lie_where_the_scene_does(sar, placed, tmp_path):
    path, place = placed
    sar("scan", path, "--out", tmp_path / "out")
    info, _, shapes, columns = pyogrio.raw.read(tmp_path / "out" / "sea.geojson")
    assert info["crs"] == "EPSG:4326"
    assert dict(zip(info["fields"], columns, strict=True))["score"].min() > 0.5
    polygons = shapely.from_wkb(shapes)
    assert len(polygons) == 3
    assert all(polygon.exterior.is_ccw and polygon.length < 0.1 for polygon in polygons)
    gap = shapely.get_coordinates(shapely.centroid(polygons)) - place(*centres_found(tmp_path / "out").T)
    np.testing.assert_allclose((gap + 180) % 360 - 180, 0, atol=1e-6)

    with rasterio.open(tmp_path / "out" / "sea.epistemic.tif") as heat:
        assert heat.shape == (25, 37)
        points, crs = heat.gcps
        x, y = rasterio.transform.xy(points or heat.transform, [10], [20])
        gap = np.c_[transform(crs or heat.crs, "EPSG:4326", x, y)] - place(
            np.array([164.0]), np.array([84.0])
        )
        np.testing.assert_allclose((gap + 180) % 360 - 180, 0, atol=1e-6)


@pytest.mark.parametrize("kind", ["png", "tif", "geojson", "gpkg", "shp"])
def test_a_mask_keeps_a_ship_out(sar, sea, placed, write_tiff, tmp_path, kind):
    path, place = placed
    x0, y0, x1, y1 = box = sea[1][0].astype(int)
    (west, south), (east, north) = np.sort(place(box[::2], box[1::2]), 0)
    mask = tmp_path / f"land.{kind}"
    if kind == "png":
        land = np.zeros_like(sea[0])
        land[y0:y1, x0:x1] = 1
        picture = Image.fromarray(land)
        picture.putpalette([0, 0, 255, 0, 255, 0])
        picture.save(mask)
    elif kind == "tif":
        where = rasterio.Affine((east - west) / 5, 0, west, 0, (south - north) / 5, north)
        write_tiff(mask, np.ones((5, 5), np.uint8), crs="EPSG:4326", transform=where)
    else:
        crs = "EPSG:4326" if kind == "geojson" or place is swath_place else "EPSG:3857"
        (left, right), (low, high) = transform("EPSG:4326", crs, [west, east], [south, north])
        shapes = shapely.to_wkb([shapely.box(left, low, right, high), shapely.box(-90, -9, -80, -8)])
        pyogrio.raw.write(mask, shapes, [], [], geometry_type="Polygon", crs=crs)
    sar("scan", path, "--out", tmp_path / "out", "--mask", mask)
    np.testing.assert_allclose(
        np.sort(centres_found(tmp_path / "out"), 0), np.sort(centres(sea[1][1:]), 0), atol=4
    )


def test_a_mask_that_cannot_be_placed_is_refused(sar, png, tmp_path):
    Image.new("L", (99, 99)).save(tmp_path / "land.png")
    (tmp_path / "land.geojson").write_text("{}")
    for name, cause in [("land.png", "99 × 99"), ("land.geojson", "no georeference")]:
        with pytest.raises(RadarEdgeError, match=cause):
            sar("scan", png, "--out", tmp_path / "out", "--mask", tmp_path / name)


def test_evaluate_counts_simulated_ships(sar, tmp_path):
    scores = json.loads(sar("evaluate", write_coco(tmp_path / "scenes", 4), "--json", "--jobs", 1))
    assert (scores["hits"], scores["targets"], scores["false_alarms"], scores["ap50"]) == (4, 4, 0, 1)


def test_the_shipped_model_on_real_ships(sar, real_data):
    labels = real_data / "sar/ssdd/test_inshore.json"
    assert json.loads(sar("evaluate", labels, "--json", "--jobs", 1))["ap50"] > 0.7


def test_a_replaced_result_takes_its_map_layers_with_it(sar, sea, write_tiff, png, tmp_path):
    sar("scan", write_tiff(tmp_path / "sea.tif", sea[0]), "--out", tmp_path / "out")
    assert (tmp_path / "out" / "sea.geojson").exists()
    sar("scan", png, "--out", tmp_path / "out", "--force")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "sea.chips.png",
        "sea.csv",
        "sea.json",
        "sea.png",
    ]


def test_a_missing_mask_is_refused_before_anything_is_written(sar, png, tmp_path):
    with pytest.raises(RadarEdgeError, match=r"land\.gpkg is not a file"):
        sar("scan", png, "--out", tmp_path / "out", "--mask", tmp_path / "land.gpkg")
    assert not (tmp_path / "out").exists()


def test_a_name_that_is_not_utf_8_is_scanned(sar, png, tmp_path):
    odd = shutil.copy(png, tmp_path / os.fsdecode(b"caf\xe9.png"))
    sar("scan", odd, png, "--out", tmp_path / "out", "--jobs", 1)
    assert result(tmp_path / "out", f"{odd.stem}.json") == result(tmp_path / "out") | {
        "scene": "caf\ufffd.png"
    }
