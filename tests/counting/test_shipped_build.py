import numpy as np
import pytest

from edge.counting import load_counting_model
from edge.counting.evidence.from_points import POINT_RECIPE
from trainer.counting.detector import augment
from trainer.counting.detector.examples import step_input
from trainer.counting.detector.scene_store import stored_scenes
from trainer.counting.detector.scenes import SceneSeries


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


def test_someone_who_gave_no_point_is_not_labelled():
    windows = np.zeros(POINT_RECIPE.evidence_shape)
    windows[-1, 1, 16, 20] = 0.05
    assert augment._with_points(np.array([[3.1, 0.0], [5.0, 0.0]]), windows).tolist() == [[3.1, 0.0]]


def test_the_build_writes_a_model_and_clears_up(tmp_path, monkeypatch):
    from trainer.counting.detector import shipped
    from trainer.counting.workflows.train import TrainingPlan, rebuild_shipped

    monkeypatch.setattr(shipped, "_STEPS_PER_EPOCH", 2)
    monkeypatch.setattr(shipped, "_FEWEST_SCENES", 2)
    rebuild_shipped("points", tmp_path / "points", 4, 1, TrainingPlan(), 1)
    assert load_counting_model(tmp_path / "points").card.recipe == POINT_RECIPE.name
    assert [path.name for path in tmp_path.iterdir()] == ["points"]
