from dataclasses import replace

import numpy as np
import pytest

from benchmarks.sar_scenes import sea_with_ships
from edge.errors import RadarEdgeError
from edge.sar import SHIPPED_MODEL, Scene
from edge.sar.boxes import iou
from edge.sar.details import SarDetails
from edge.sar.model_input import level_of, model_input
from edge.sar.scanning.detections import Detections, merge
from edge.sar.scanning.survey import survey
from edge.sar.scanning.windows import run_by_windows, run_dense


def scene_of(pixels):
    return Scene.of(pixels.astype(np.float32))


def test_the_shipped_model_boxes_each_ship_the_same_way_each_time(shipped, sea):
    first, second = (shipped.scan(scene_of(sea[0])).detections for _ in range(2))
    assert len(first) == 3
    assert (iou(sea[1], first.boxes).max(1) > 0.6).all()
    assert (first.epistemic > 0).all()
    np.testing.assert_array_equal(first.epistemic, second.epistemic)


def test_the_shipped_model_is_small_and_credits_its_data():
    assert all(path.stat().st_size < 2_000_000 for path in SHIPPED_MODEL.iterdir())
    assert "SSDD" in (SHIPPED_MODEL / "card.json").read_text()


def test_the_dense_pass_equals_window_by_window(shipped):
    details = shipped.details
    pixels = sea_with_ships(
        details.window_px + 2 * details.step_px, details.window_px + 3 * details.step_px, 9
    )[0]
    image = model_input(pixels.astype(np.float32), 20)
    dense, by_windows = run_dense(shipped.run, image), run_by_windows(shipped.run, image, details)
    assert dense["probability"].shape == (2, 3, 4)
    for name, values in dense.items():
        np.testing.assert_allclose(values, by_windows[name], atol=1e-5)


def test_tiles_leave_no_seams(shipped, sea):
    whole, tiled = (replace(shipped, tile_px=size).scan(scene_of(sea[0])) for size in (1000, 104))
    np.testing.assert_allclose(tiled.epistemic, whole.epistemic, atol=1e-6)
    np.testing.assert_allclose(tiled.detections.boxes, whole.detections.boxes, atol=0.01)


@pytest.mark.parametrize("turns", range(4))
def test_a_ship_in_a_corner_is_found(shipped, turns):
    pixels, boxes = sea_with_ships(190, 190, 1, seed=1)
    x0, y0, x1, y1 = boxes[0].astype(int)
    corner = np.rot90(np.roll(pixels, (-y0, -x0), (0, 1))[:131, :131], turns)
    hull = np.rot90(np.pad(np.ones((y1 - y0, x1 - x0)), ((0, 131 - y1 + y0), (0, 131 - x1 + x0))), turns)
    rows, columns = np.nonzero(hull)
    expected = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
    found = shipped.scan(scene_of(corner)).detections
    assert len(found) == 1
    assert iou(expected, found.boxes)[0, 0] > 0.6


def test_blank_borders_and_holes_are_not_detections(shipped):
    pixels = sea_with_ships(300, 300, 0)[0]
    rows, columns = np.indices(pixels.shape)
    pixels[(rows + columns < 170) | (columns > 260) | (np.hypot(rows - 200, (columns - 150) * 3) < 30)] = 0
    scan = shipped.scan(scene_of(pixels))
    assert len(scan.detections) == 0
    assert np.isnan(scan.epistemic[0, 0])
    assert len(shipped.scan(scene_of(0 * pixels)).detections) == 0


def test_a_zero_border_only_moves_the_boxes(shipped, sea):
    plain, framed = (shipped.scan(scene_of(np.pad(sea[0], border))).detections for border in (0, 80))
    np.testing.assert_allclose(framed.boxes - 80, plain.boxes, atol=0.1)


def test_a_scene_smaller_than_a_window_is_refused(shipped):
    with pytest.raises(RadarEdgeError, match="200 × 50 px, smaller than the 64 × 64"):
        shipped.scan(scene_of(np.ones((50, 200))))


def test_a_wide_scene_shrinks_to_the_mean_of_each_block():
    amplitude = np.random.default_rng(0).random((10, 8002), np.float32)
    amplitude[:, :999] = 0
    result = survey(Scene.of(amplitude))
    assert (result.shrink, result.overview.shape) == (3, (4, 2668))
    assert result.level == pytest.approx(level_of(amplitude))
    assert result.overview[1, 400] == pytest.approx(amplitude[3:6, 1200:1203].mean() / result.level, rel=2e-3)


def test_a_long_ship_has_one_box_and_its_tug_and_moored_ships_keep_theirs(shipped):
    ship, bow, tug = [0, 0, 300, 120], [150, 40, 290, 130], [5, 90, 45, 110]
    moored = [[0, 300, 80, 330], [10, 305, 70, 320]]
    scores = np.array([0.7, 0.9, 0.8, 0.95, 0.6])
    found = Detections(np.array([ship, bow, tug, *moored], float), np.ones(5, int), scores, scores, scores)
    np.testing.assert_allclose(merge(found, shipped.details, 0.5).boxes, [moored[0], tug, ship, moored[1]])


def test_merging_averages_one_targets_windows_and_keeps_another_apart():
    details = SarDetails(network="compact", classes=("clutter", "tank"), window_px=60, step_px=20, width=4)
    corners = np.array([[0, 220], [0, 240], [100, 220], [300, 300]])
    scores = np.array([0.6, 0.8, 0.7, 0.3])
    merged = merge(
        Detections(np.c_[corners, corners + 60.0], np.ones(4, int), scores, scores, scores), details, 0.5
    )
    np.testing.assert_allclose(merged.boxes, [[0, 232.8, 60, 292.8], [100, 220, 160, 280]])
    assert merged.scores.tolist() == [0.8, 0.7]
