"""What an analyst reads off a result: hulls, footprints, land and familiarity."""

import csv
import json

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

from benchmarks.sar_scenes import sea_with_ships
from edge.sar.georeference import WGS84, Georeference
from edge.sar.masks.coastline import land_mask
from edge.sar.outputs.results import ReportedTarget, write_geojson
from edge.sar.scanning.spacing import WindowGrid


def degrees(west, north, step):
    return rasterio.Affine(step, 0, west, 0, -step, north)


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


def scan_result(sar, path, out):
    sar("scan", path, "--out", out)
    return json.loads((out / f"{path.stem}.json").read_text())


def test_bright_objects_with_shadows_are_undecided(sar, sea, tmp_path):
    pixels = sea[0].copy()
    for x0, y0, x1, y1 in sea[1].astype(int):
        behind = pixels[max(0, y0 - 30) : y1, x0:x1]
        behind[np.maximum.accumulate(behind[::-1] > 90)[::-1] & (behind <= 90)] //= 3
    Image.fromarray(pixels.clip(min=1)).save(tmp_path / "a.png")
    result = scan_result(sar, tmp_path / "a.png", tmp_path / "out")
    assert result["unfamiliar"]
    assert [found["label"] for found in result["detections"]] == ["undecided"] * 3
    assert min(found["epistemic"] for found in result["detections"]) > 10 * result["undecided_above"]


def test_real_ships_from_outside_the_training_set_are_firm(sar, real_data, tmp_path):
    result = scan_result(sar, real_data / "field" / "three_ships.tif", tmp_path)
    assert not result["unfamiliar"]
    assert [found["label"] for found in result["detections"]] == ["ship"] * 3
