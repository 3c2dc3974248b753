"""What an analyst reads off a result: hulls, footprints, land and familiarity."""

import csv
import json

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from scipy.ndimage import gaussian_filter

from benchmarks.sar_scenes import sea_with_ships, write_coco
from edge.sar import Detector, Scene, load_sar_model
from edge.sar.georeference import WGS84, Georeference
from edge.sar.masks.coastline import land_mask
from edge.sar.outputs.results import ReportedTarget, write_geojson
from edge.sar.scanning.familiarity import novelty_at
from edge.sar.scanning.spacing import WindowGrid
from trainer.sar.familiarity import extended, scene_statistics


def degrees(west, north, step):
    return rasterio.Affine(step, 0, west, 0, -step, north)


def blotches(seed):
    """Bright and dark patches, like no sea."""
    random = np.random.default_rng(seed)
    ground = np.where(gaussian_filter(random.normal(size=(104, 200)), 3) > 0.08, 3, 90)
    return (ground * random.uniform(0.9, 1.1, ground.shape)).astype(np.float32)


@pytest.mark.parametrize("turn_deg", [0, 100])
def test_the_csv_has_a_hulls_place_size_and_heading(sar, write_tiff, tmp_path, turn_deg):
    pixels = sea_with_ships(160, 160, 0)[0]
    down, right = np.mgrid[-80:80, -80:80] + 0.5
    sine, cosine = np.sin(np.radians(30)), np.cos(np.radians(30))
    hull = (abs(right * sine - down * cosine) < 20) & (abs(right * cosine + down * sine) < 4)
    pixels[hull] = np.random.default_rng(0).integers(190, 256, hull.sum())
    sine, cosine = 10 * np.sin(np.radians(turn_deg)), 10 * np.cos(np.radians(turn_deg))
    turned = rasterio.Affine(
        cosine, -sine, 500_000 - 80 * (cosine - sine), -sine, -cosine, 80 * (sine + cosine)
    )
    sar("scan", write_tiff(tmp_path / "a.tif", pixels, transform=turned), "--out", tmp_path / "out")
    (row,) = csv.DictReader((tmp_path / "out" / "a.csv").read_text().splitlines())
    assert [float(row["longitude"]), float(row["latitude"])] == pytest.approx([3, 0], abs=3e-4)
    assert [float(row["length_m"]), float(row["width_m"])] == pytest.approx([400, 80], abs=15)
    assert float(row["heading_deg"]) == pytest.approx(30 + turn_deg, abs=2)


def test_a_footprint_across_the_180th_meridian_is_split(tmp_path):
    place = Georeference(WGS84, degrees(179.99, 10, 0.001))
    write_geojson(tmp_path / "a.geojson", [ReportedTarget([5, 0, 20, 10], "ship", 1, 0, 0)], place)
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    parts = shapely.geometry.shape(feature["geometry"]).geoms
    np.testing.assert_allclose(
        [part.bounds for part in parts], [(179.995, 9.99, 180, 10), (-180, 9.99, -179.99, 10)]
    )
    assert all(part.exterior.is_ccw for part in parts)


@pytest.mark.parametrize(
    ("west", "north", "share"),
    [
        pytest.param(2.3, 48.5, 1, id="France"),
        pytest.param(-30, 30, 0, id="Atlantic"),
        pytest.param(-87.5, 47.8, 0, id="Lake Superior"),
        pytest.param(179.95, 67.5, 1, id="Chukotka, across the 180th meridian"),
    ],
)
def test_the_coastline_tells_land_from_water(west, north, share):
    grid = WindowGrid((50, 50), np.array([8.0, 8.0]))
    assert land_mask(grid, Georeference(WGS84, degrees(west, north, 0.1 / 400))).mean() == share


def test_an_inland_scene_has_no_firm_ships_unless_land_is_kept(sar, sea, write_tiff, tmp_path, caplog):
    path = write_tiff(tmp_path / "a.tif", sea[0], crs=WGS84, transform=degrees(22, 9, 9e-5))
    assert "3 detected, 3 undecided" in sar("scan", path, "--out", tmp_path / "masked")
    assert "3 detected" in sar("scan", path, "--out", tmp_path / "kept", "--keep-land")
    assert caplog.text.count("lies inland") == 1


def test_ships_on_unfamiliar_ground_are_undecided(sar, sea, tmp_path):
    model = tmp_path / "model"
    sar("familiarise", write_coco(tmp_path / "scenes", 30), "--out", model)
    familiar = sea_with_ships(104, 200, 1, seed=99)[0]
    strange = np.where(familiar > 90, familiar, blotches(0) / 3 + 1).astype(np.uint8)
    for name, pixels, unfamiliar, label in [
        ("a", familiar, False, "ship"),
        ("b", strange, True, "undecided"),
    ]:
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
        options = [
            "--model",
            model,
            "--scale",
            "amplitude",
            "--undecided-above",
            0.9,
            "--out",
            tmp_path / "out",
        ]
        sar("scan", tmp_path / f"{name}.png", *options)
        result = json.loads((tmp_path / "out" / f"{name}.json").read_text())
        assert result["unfamiliar"] is unfamiliar
        assert {found["label"] for found in result["detections"]} == {label}

    before = Detector.of(load_sar_model(model)).details.familiarity
    after = extended(
        before, [scene_statistics(Scene.of(blotches(n)), np.empty((0, 4))) for n in range(30)], 0
    )
    novelty = [novelty_at(Scene.of(blotches(99)), np.array([[100, 52]]), one)[0] for one in (before, after)]
    assert novelty[0] > 1 > novelty[1]
