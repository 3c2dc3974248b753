import numpy as np
import pytest

from edge.counting import load_counting_model
from edge.counting.tracking.detections import Detection
from edge.counting.tracking.settings import TrackerSettings
from trainer.counting.detector import augment, tracker_fitting
from trainer.counting.detector.examples import step_input
from trainer.counting.detector.scene_store import stored_scenes
from trainer.counting.detector.scenes import SceneSeries
from trainer.counting.detector.tracker_fitting import DetectedScene, tracked, with_existence
from trainer.loop import Schedule


@pytest.fixture
def short_fits(monkeypatch):
    monkeypatch.setattr(tracker_fitting, "_SCHEDULE", Schedule(1, 150, learning_rate=0.01))


@pytest.mark.parametrize("kind", ["chirps", "points"])
def test_stored_scenes_are_the_simulated_ones_and_are_not_simulated_again(kind, tmp_path, monkeypatch):
    series = SceneSeries(kind)
    simulated = [series.scene(index) for index in range(2)]
    list(stored_scenes(series, 2, tmp_path, 1))
    monkeypatch.delattr(SceneSeries, "scene")
    for stored, scene in zip(stored_scenes(series, 2, tmp_path, 1), simulated, strict=True):
        assert stored.has_angle == scene.has_angle
        np.testing.assert_array_equal(step_input(stored, 30), step_input(scene, 30))
        np.testing.assert_array_equal(stored.places[30], scene.places[30])


def test_a_mirrored_batch_has_its_people_mirrored_too():
    scenes = [SceneSeries("points").scene(index) for index in range(2)]
    batch = next(augment.batches(scenes, 2, np.random.default_rng(0)))
    mirrored = augment._mirrored(batch, [True, False])
    assert batch.targets[0].sum() > 0.9
    for before, after in zip(batch, mirrored, strict=True):
        assert after[0].equal(before[0].flip(-2)) and after[1].equal(before[1])


def test_the_tracker_learns_which_tracks_are_people(short_fits):
    def scene(range_m):
        """Here, whatever stands still is no person, however well it is detected."""
        walker = [(range_m + abs(step % 40 - 20) * 0.2, -0.4) for step in range(80)]
        detections = [[Detection(*place, 0.8), Detection(7 - range_m, 0.5, 0.9)] for place in walker]
        return DetectedScene(detections, [np.array([place]) for place in walker])

    def azimuths(settings):
        *_, tracker = tracked(scene(2.2).detections, settings)
        return sorted(round(track.azimuth, 1) for track in tracker.counted)

    assert azimuths(TrackerSettings()) == [-0.4, 0.5]
    assert azimuths(with_existence([scene(range_m) for range_m in (1, 2, 3, 4)], TrackerSettings(), 0)) == [
        -0.4
    ]


def test_the_build_writes_a_model_with_its_own_tracker_and_clears_up(short_fits, tmp_path, monkeypatch):
    from trainer.counting.detector import shipped
    from trainer.counting.workflows.train import TrainingPlan, rebuild_shipped

    monkeypatch.setattr(shipped, "_STEPS_PER_EPOCH", 2)
    monkeypatch.setattr(shipped, "_FEWEST_SCENES", 2)
    rebuild_shipped("points", tmp_path / "points", 4, 1, TrainingPlan(), 1)
    assert load_counting_model(tmp_path / "points").details.tracker.existence
    assert [path.name for path in tmp_path.iterdir()] == ["points"]
