"""Scenes as analysts get them: stretched, clipped, framed, at any spacing, and as products."""

import json
import shutil
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from PIL import Image
from rasterio.control import GroundControlPoint

from edge.errors import RadarEdgeError
from edge.sar import ReadOptions, Scene, open_scene
from edge.sar.boxes import centres, iou
from edge.sar.scanning.brightness import fit_speckle
from edge.sar.scanning.spacing import resampled


def scan(detector, path, **options):
    with open_scene(path, ReadOptions(**options)) as scene:
        return detector.scan(scene)


def assert_found(scanned, boxes, least_iou=0.5):
    assert len(scanned.detections) == len(boxes)
    assert iou(boxes, scanned.detections.boxes).max(1).min() > least_iou


def grey(values):
    return np.round(255 * (values - values.min()) / np.ptp(values)).astype(np.uint8)


STRETCHES = {
    "float amplitude": lambda a: a / 300,
    "integer intensity": lambda a: (a**2).astype(np.uint16),
    "positive db": lambda a: 20 * np.log10(a) + 7,
    "hundredths of a db": lambda a: (2000 * np.log10(a / 300)).astype(np.int16),
    "8-bit db": lambda a: grey(np.log(a)),
    "8-bit gamma": lambda a: grey(a**0.45),
    "black sea": lambda a: grey(a.clip(min=60)),
    "specked black sea": lambda a: grey(a.clip(min=28)),
}


@pytest.mark.parametrize("name", STRETCHES)
def test_a_rising_stretch_needs_no_option(shipped, sea, write_tiff, tmp_path, name):
    scanned = scan(shipped, write_tiff(tmp_path / "a.tif", STRETCHES[name](sea[0].astype(np.float32))))
    assert_found(scanned, sea[1])
    assert np.isfinite(scanned.epistemic).all()


@pytest.mark.parametrize("exponent", [0.01, 0.5, 1, 2])
def test_the_speckle_gives_the_exponent_whatever_the_gain_and_offset(exponent):
    values = 40 * np.random.default_rng(0).rayleigh(1, (256, 256)) ** exponent + 7
    assert fit_speckle(Scene.of(values).sample_blocks()).exponent == pytest.approx(exponent, abs=0.15)


def test_a_negative_is_refused_until_it_is_named(shipped, sea, tmp_path):
    Image.fromarray(255 - sea[0]).save(tmp_path / "a.png")
    with pytest.raises(RadarEdgeError, match="--scale inverted"):
        scan(shipped, tmp_path / "a.png")
    assert_found(scan(shipped, tmp_path / "a.png", scale="inverted"), sea[1])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_an_undeclared_white_border_is_blank_and_saturated_ships_are_not(sea, write_tiff, tmp_path, dtype):
    rows, columns = np.indices((200, 396))
    values = np.pad(sea[0], ((0, 0), (100, 0))).astype(dtype)
    values[border := columns < 100 + rows // 20] = np.iinfo(dtype).max
    with open_scene(write_tiff(tmp_path / "a.tif", values)) as scene:
        np.testing.assert_array_equal(scene.whole(), values * ~border)


def test_a_black_border_is_not_taken_for_a_black_sea(sea, tmp_path):
    Image.fromarray(framed := np.pad(sea[0], 150)).save(tmp_path / "a.png")
    with open_scene(tmp_path / "a.png") as scene:
        np.testing.assert_array_equal(scene.whole(), framed)


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("three_ships.tif", "auto"),
        ("black_sea.png", "auto"),
        ("db_times_100.tif", "auto"),
        ("db_times_100.tif", "db"),
    ],
)
def test_a_real_scene_gives_its_three_ships_however_it_was_saved(shipped, real_data, name, scale):
    scanned = scan(shipped, real_data / "field" / name, scale=scale)
    found = sorted(centres(scanned.detections.boxes).tolist())
    np.testing.assert_allclose(found, [(34, 39), (59, 261), (350, 317)], atol=8)
    assert np.isfinite(scanned.epistemic).all()


def test_a_stored_model_reads_as_it_did_and_still_asks_for_the_scale(shipped, sea, write_tiff, tmp_path):
    added = ("restores_amplitude", "pixel_m", "judges_novelty")
    kept = {key: value for key, value in msgspec.to_builtins(shipped.details).items() if key not in added}
    stored = replace(shipped, details=msgspec.convert(kept, type(shipped.details)))
    path = write_tiff(tmp_path / "a.tif", sea[0].astype(np.float32))
    with pytest.raises(RadarEdgeError, match="--scale power"):
        scan(stored, path)
    scanned = scan(stored, path, scale="amplitude", pixel_m=1)
    assert scanned.zoom.tolist() == [1, 1]
    assert_found(scanned, sea[1])


@pytest.mark.parametrize("zoom", [0.5, 3])
def test_boxes_are_in_the_files_pixels_at_any_spacing(shipped, sea, tmp_path, zoom):
    Image.fromarray(sea[0]).resize((int(296 * zoom), int(200 * zoom))).save(tmp_path / "a.png")
    scanned = scan(shipped, tmp_path / "a.png", pixel_m=10 / zoom)
    assert (scanned.seen.width, scanned.seen.height) == (296, 200)
    assert_found(scanned, sea[1] * zoom)


@pytest.mark.parametrize(("zoom", "guessed"), [(0.35, (1.5, 3.1)), (1, (1, 1)), (4, (0.3, 0.67))])
def test_without_a_spacing_the_targets_size_sets_the_zoom(shipped, sea, tmp_path, zoom, guessed):
    Image.fromarray(sea[0]).resize((round(296 * zoom), round(200 * zoom))).save(tmp_path / "a.png")
    scanned = scan(shipped, tmp_path / "a.png")
    assert guessed[0] <= scanned.zoom[0] <= guessed[1]
    assert_found(scanned, sea[1] * zoom)


def test_a_mask_holds_at_a_guessed_zoom(shipped, sea):
    twice = np.tile(np.asarray(Image.fromarray(sea[0]).resize((83, 56)), np.float32), (2, 1))
    masked = np.zeros((14, 11), bool)
    masked[7:] = True
    scanned = shipped.scan(Scene.of(twice), masked=masked)
    assert scanned.zoom[0] > 1.5
    assert_found(scanned, sea[1] * 0.28)


@pytest.mark.parametrize("pixel_m", [(3.3, 3.3), (23, 6)])
def test_resampling_by_window_leaves_no_seams(shipped, sea, pixel_m):
    scene = resampled(replace(Scene.of(sea[0].astype(np.float32)), pixel_m=pixel_m), shipped.details)
    np.testing.assert_allclose(scene.read(slice(7, 40), slice(31, 90)), scene.whole()[7:40, 31:90], 1e-3)


def test_a_folder_of_sentinel_1_products_is_scanned_in_either_polarisation(sar, sea, write_tiff, tmp_path):
    (measurement := tmp_path / "in" / "unpacked.SAFE" / "measurement").mkdir(parents=True)
    corners = [GroundControlPoint(y, x, x * 9e-5, -y * 9e-5) for x in (0, 296) for y in (0, 200)]
    for name, pixels in (("vh", sea[0][:, ::-1]), ("vv", sea[0])):
        path = measurement / f"s1a-iw-grd-{name}-20200101t000000-001.tiff"
        write_tiff(path, pixels.astype(np.uint16), gcps=corners, crs="EPSG:4326")
    shutil.make_archive(tmp_path / "in" / "zipped", "zip", tmp_path / "in", "unpacked.SAFE")
    (tmp_path / "in" / "notes.txt").write_text("not a scene")
    sar("scan", tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1)
    for name in ("unpacked", "zipped"):
        found = json.loads((tmp_path / "out" / f"{name}.json").read_text())["detections"]
        assert iou(sea[1], np.array([one["box"] for one in found])).max(1).min() > 0.6
    with open_scene(tmp_path / "in" / "zipped.zip", ReadOptions(band=2)) as scene:
        np.testing.assert_array_equal(scene.whole(), sea[0][:, ::-1])
    with pytest.raises(RadarEdgeError, match="not one Sentinel-1 GRD product"):
        sar("scan", shutil.make_archive(tmp_path / "other", "zip", tmp_path / "out"), "--out", tmp_path / "o")
