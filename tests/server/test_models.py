import shutil

import msgspec
import pytest

from edge.counting import SHIPPED_MODEL
from edge.counting.coverage import SHIPPED_POINT_MODEL, envelope_of
from edge.errors import RadarEdgeError
from edge.radar import PointProfile
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.runtime import ModelStore, read_card
from edge.runtime.card import write_card
from edge.server.models import SITE, ServingModels

SENSORS = {"a": REFERENCE_PROFILE, "b": None}


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    return ModelStore(tmp_path / "store")


def renamed(folder, **changes):
    shutil.copytree(SHIPPED_MODEL, folder)
    write_card(folder, msgspec.structs.replace(read_card(folder), name=folder.name, **changes))
    return folder


def names(models):
    models.refresh(SENSORS)
    return [models.model_for(sensor).card.name for sensor in SENSORS]


def test_deployments_and_rollbacks_reach_the_right_sensors(store, tmp_path):
    models, shipped = ServingModels({SITE: store.root}, "cpu"), read_card(SHIPPED_MODEL).name
    assert names(models) == [shipped, shipped]
    store.deploy(store.add(renamed(tmp_path / "site")))
    assert names(models) == ["site", "site"]
    assert models.model_for("a") is models.model_for("b")
    store.deploy(store.add(renamed(tmp_path / "own")), ["b"])
    assert names(models) == ["site", "own"]
    store.rollback()
    assert names(models) == [shipped, "own"]


def test_a_corrupt_version_is_refused_also_across_a_restart(store, tmp_path):
    store.deploy(store.add(renamed(tmp_path / "good")))
    models = ServingModels({SITE: store.root}, "cpu")
    store.deploy(store.add(renamed(tmp_path / "bad")))
    graph = store.current() / "model.onnx"
    whole = graph.read_bytes()
    graph.write_bytes(whole[:1000])
    for serving in (models, ServingModels({SITE: store.root}, "cpu")):
        assert (names(serving), bool(serving.refusal("a"))) == (["good", "good"], True)
    graph.write_bytes(whole)
    assert (names(models), bool(models.refusal("a"))) == (["bad", "bad"], False)


def test_a_version_that_does_not_cover_a_sensor_is_refused_for_it_alone_also_after_a_restart(store, tmp_path):
    store.deploy(store.add(renamed(tmp_path / "broad")))
    models = ServingModels({SITE: store.root}, "cpu")
    names(models)
    details = read_card(SHIPPED_MODEL).details
    other = envelope_of([msgspec.structs.replace(REFERENCE_PROFILE, bandwidth_hz=5e9)])
    store.deploy(store.add(renamed(tmp_path / "narrow", details=details | {"covers": [other]})))
    for serving in (models, ServingModels({SITE: store.root}, "cpu")):
        assert names(serving) == ["broad", "narrow"]
        serving.refresh(dict.fromkeys(SENSORS))  # a profile stays known until the sensor sends another
        assert serving.model_for("a").card.name == "broad"
        assert (bool(serving.refusal("a")), bool(serving.refusal("b"))) == (True, False)


def test_a_mistyped_path_is_an_error_and_not_the_shipped_model(tmp_path):
    with pytest.raises(RadarEdgeError, match="not a folder"):
        ServingModels({SITE: tmp_path / "mdoels"}, "cpu")


def test_a_site_model_for_chirps_leaves_point_sensors_on_the_shipped_one(store, tmp_path):
    store.deploy(store.add(renamed(tmp_path / "site")))
    models, points = ServingModels({SITE: store.root}, "cpu"), PointProfile(frame_period_s=0.1)
    for _ in range(2):
        models.refresh({"a": REFERENCE_PROFILE, "b": points})
        assert (models.model_for("a").card.name, models.model_for("b").folder) == ("site", SHIPPED_MODEL)
        assert not models.refusal("b")


def test_a_rollback_to_a_model_for_points_withdraws_the_one_for_chirps(store, tmp_path):
    store.deploy(store.add(SHIPPED_POINT_MODEL))
    store.deploy(store.add(renamed(tmp_path / "withdrawn")))
    models = ServingModels({SITE: store.root}, "cpu")
    assert names(models)[0] == "withdrawn"
    store.rollback()
    assert names(models)[0] == read_card(SHIPPED_MODEL).name
