from dataclasses import replace
from types import SimpleNamespace

import msgspec
import pytest
import torch

from edge.clips import Span
from edge.clips.survey import Survey
from edge.config.site_folders import SiteFolders
from edge.errors import RadarEdgeError
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from edge.runtime import ModelStore, read_card
from edge.simulation import WALKING, simulate_room
from tests.clips.streams import EPOCH, clip_ending, feed, open_log
from tests.runtime.toy import toy_model
from trainer.counting.workflows import retrain as retraining
from trainer.counting.workflows.retrain_data import (
    Cohort,
    Part,
    Site,
    audience,
    cohorts_of,
    open_site,
    shares_a_label,
    split,
    well_tested,
)
from trainer.counting.workflows.retrain_logs import logged_groups
from trainer.counting.workflows.retrain_trigger import fingerprint
from trainer.counting.workflows.retrain_tuning import Tuning
from trainer.feedback import Weighting


def parts(sensor, groups):
    return [Part(f"{sensor}{n}", sensor, {n % 3}, None, [f"sha-{sensor}{n}"], list) for n in range(groups)]


def recorded_site(folder, profile, counts):
    for index, count in enumerate(counts):
        write_recording(folder / f"{index}.mcap", simulate_room(profile, 3, index, count, habits=WALKING))
    rows = "".join(f"{index}.mcap,{count}\n" for index, count in enumerate(counts))
    (folder / "labels.csv").write_text(f"recording,count\n{rows}")
    return open_site(SiteFolders(store=folder / "store"), folder / "labels.csv", None, ())


def test_each_sensor_holds_out_groups_that_the_serving_model_never_saw():
    every = parts("a", 8) + parts("b", 3) + parts("c", 1) + parts("d", 2)
    training, held_out = split(every, ["sha-b0", "sha-b1", "sha-d0", "sha-d1"])
    assert [part.sensor for part in held_out] == ["a", "a", "a", "b", "c"]
    assert {part.count for part in held_out[:3]} == {0, 1, 2} and held_out[3].group == "b2"
    assert well_tested(held_out) == ["a"]
    assert sorted(part.group for part in training + held_out) == [part.group for part in every]


def test_whole_labels_are_held_out_when_training_can_spare_them():
    def minutes(counts):
        return [
            Part(f"{label}.{minute}", "a", {count}, None, [], list, f"label {label}")
            for label, count in enumerate(counts)
            for minute in range(3)
        ]

    training, held_out = split(minutes([0, 2, 0, 2]), [])
    assert len(held_out) == 6 and not shares_a_label(training, held_out)
    training, held_out = split(minutes([0, 2]), [])
    assert well_tested(held_out) == ["a"] and shares_a_label(training, held_out)


def test_a_candidate_reaches_only_sensors_that_it_was_tested_on(tmp_path):
    store = ModelStore(tmp_path / "store")
    store.deploy(store.add(toy_model(tmp_path / "1", 1)))
    store.deploy(store.add(toy_model(tmp_path / "2", 2)), ["own"])
    site, default = Site(store, sensors=["a", "b", "own"]), Cohort(store.current())
    assert audience(site, default, ["a", "b"]) == []
    assert audience(site, default, ["a"]) == ["a"]
    assert audience(site, Cohort(store.current("own")), ["own"]) == ["own"]
    assert audience(replace(site, only=["a", "b"]), default, ["a", "b"]) == ["a", "b"]


def test_logged_groups_share_no_frame_and_follow_their_sensors_model(tmp_path):
    log = open_log(tmp_path / "log")
    log.labels.add([Span(sensor, 1, EPOCH, EPOCH + 86400) for sensor in ("hall", "lab")], "test")
    feed(log, 0, 150)
    clip_ending(log, 10, "lab")
    log.close()
    groups = logged_groups(Survey(tmp_path / "log"), "hall")
    numbers = [frame.rdi.number for group in groups for frame in group.frames()]
    assert (len(groups), numbers) == (3, list(range(600)))

    site = open_site(SiteFolders(tmp_path / "log", tmp_path / "store"), None, None, ())
    site.store.deploy(site.store.add(toy_model(tmp_path / "toy")), ["lab"])
    found = {cohort.serving: len(cohort.parts) for cohort in cohorts_of(site)}
    assert found == {None: 3, site.store.current("lab"): 1}

    def now():
        return fingerprint(open_site(SiteFolders(tmp_path / "log", tmp_path / "store"), None, None, ()))

    before = now()
    log.labels.add([Span("hall", 1, 1e9, 1e9 + 1)], "no frames")
    assert now() == before
    log.labels.undo([2])
    assert now() != before
    with pytest.raises(RadarEdgeError, match="no sensor named 'hal'"):
        open_site(SiteFolders(tmp_path / "log", tmp_path / "store"), None, None, ["hal"])


def test_an_empty_store_starts_from_the_shipped_model_and_a_refusal_keeps_it(
    tmp_path, light_profile, poor_model, monkeypatch
):
    monkeypatch.setattr(retraining, "SHIPPED_MODEL", poor_model)
    monkeypatch.setattr("trainer.counting.workflows.retrain_data.SHIPPED_MODEL", poor_model)
    site = recorded_site(tmp_path, light_profile, [1, 1, 2, 2])
    tuning = Tuning(Weighting("masked", samples=2), stability=True, rounds=1, steps=2, learning_rate=0)
    (result,) = retraining.retrain(site, retraining.Effort(tuning, scenes=2, processes=1))
    assert [check.rule for check in result.outcome.decision.checks if not check.passed] == [
        "Better on held-out groups"
    ]
    assert [version.card for version in site.store.versions()] == [read_card(poor_model)]
    assert site.store.current()
    assert "masked weights, stability mode" in result.outcome.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "counts", "cause"),
    [
        ({}, [1], "a second group"),
        ({}, [0, 2], "a second count"),
        ({"start_frequency_hz": 24e9}, [1, 2], "does not cover"),
    ],
)
def test_data_that_cannot_be_used_is_refused_before_anything_is_written(tmp_path, changes, counts, cause):
    profile = msgspec.structs.replace(REFERENCE_PROFILE, **changes)
    with pytest.raises(RadarEdgeError, match=cause):
        list(retraining.retrain(recorded_site(tmp_path, profile, counts), retraining.Effort(Tuning())))
    assert not (tmp_path / "store").exists()


def test_weights_back_off_until_the_base_set_is_spared(monkeypatch):
    serving, candidate = (SimpleNamespace(network=torch.nn.Linear(1, 1, bias=False)) for _ in range(2))
    serving.network.weight.data[:], candidate.network.weight.data[:] = 0, 0.016
    monkeypatch.setattr(retraining, "_accuracy", lambda model, pool: 0.7 - model.network.weight.item())
    share, comparison = retraining._back_off(serving, candidate, SimpleNamespace(labelled=[0]), 0.01)
    assert (share, comparison.gain) == (0.5, pytest.approx(-0.008))
    assert candidate.network.weight.item() == pytest.approx(0.008)
