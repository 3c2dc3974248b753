from dataclasses import replace

import msgspec
import pytest

from edge.clips import SensorLabel
from edge.clips.survey import Survey
from edge.config.site_folders import SiteFolders
from edge.errors import RadarEdgeError
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from edge.runtime import ModelStore
from edge.simulation import WALKING, simulate_room
from tests.clips.streams import EPOCH, clip_ending, feed, open_log
from tests.counting import ghost_site
from tests.runtime.toy import toy_model
from trainer.counting.data.logged import logged_spans
from trainer.counting.data.spans import stretches
from trainer.counting.learning.adapting import Tuning
from trainer.counting.learning.candidate import CandidateSettings
from trainer.counting.learning.losses import Losses
from trainer.counting.learning.weighting import WEIGHTINGS
from trainer.counting.workflows.retrain import retrain
from trainer.counting.workflows.retrain_site import Cohort, LabelledSite, audience, cohorts_of, open_site


def recorded_site(folder, profile, counts):
    for index, count in enumerate(counts):
        write_recording(folder / f"{index}.mcap", simulate_room(profile, 3, index, count, habits=WALKING))
    rows = "".join(f"{index}.mcap,{count}\n" for index, count in enumerate(counts))
    (folder / "labels.csv").write_text(f"recording,count\n{rows}")
    return open_site(SiteFolders(store=folder / "store"), folder / "labels.csv", None, ())


def test_a_candidate_reaches_only_sensors_that_it_was_tested_on(tmp_path):
    store = ModelStore(tmp_path / "store")
    store.deploy(store.add(toy_model(tmp_path / "1", 1)))
    store.deploy(store.add(toy_model(tmp_path / "2", 2)), ["own"])
    site, default = LabelledSite(store, sensors=["a", "b", "own"]), Cohort(store.current())
    assert audience(site, default, ["a", "b"]) == []
    assert audience(site, default, ["a"]) == ["a"]
    assert audience(site, Cohort(store.current("own")), ["own"]) == ["own"]
    assert audience(replace(site, only=["a", "b"]), default, ["a", "b"]) == ["a", "b"]


def test_logged_spans_give_each_step_once_and_follow_their_sensors_model(tmp_path):
    log = open_log(tmp_path / "log")
    log.labels.add([SensorLabel(sensor, 1, EPOCH, EPOCH + 86400) for sensor in ("hall", "lab")], "test")
    feed(log, 0, 150)
    clip_ending(log, 10, "lab")
    log.close()
    ((_, steps),) = stretches(logged_spans(Survey(tmp_path / "log"), "hall"))
    assert [step.number for step, _ in steps] == list(range(600))

    site = open_site(SiteFolders(tmp_path / "log", tmp_path / "store"), None, None, ())
    site.store.deploy(site.store.add(toy_model(tmp_path / "toy")), ["lab"])
    found = {cohort.serving: cohort.spans[0].source.sensor for cohort in cohorts_of(site)}
    assert found == {None: "hall", site.store.current("lab"): "lab"}

    def now():
        return open_site(SiteFolders(tmp_path / "log", tmp_path / "store"), None, None, ()).fingerprint()

    before = now()
    log.labels.add([SensorLabel("hall", 1, 1e9, 1e9 + 1)], "no frames")
    assert now() == before
    log.labels.undo([2])
    assert now() != before
    with pytest.raises(RadarEdgeError, match="no sensor named 'hal'"):
        open_site(SiteFolders(tmp_path / "log", tmp_path / "store"), None, None, ["hal"])


def test_every_weighting_is_tried_and_a_candidate_that_is_no_better_is_refused(tmp_path):
    labels = ghost_site.record(tmp_path, [(1, 2), (2, 2)] * 5)
    site = open_site(SiteFolders(store=tmp_path / "store"), labels, None, ())
    tuning = Tuning(WEIGHTINGS, Losses("plain", stability=True), rounds=1, steps=1, learning_rate=0)
    (result,) = retrain(site, CandidateSettings(tuning, scenes=2, latency_budget_s=1, processes=1))
    assert [check.rule for check in result.outcome.decision.checks if not check.passed] == [
        "Better on held-out groups"
    ]
    assert site.store.versions() == []
    report = result.outcome.report.read_text(encoding="utf-8")
    assert all(f"Round 1, {method} weights" in report for method in WEIGHTINGS)


@pytest.mark.parametrize(
    ("changes", "counts", "cause"),
    [
        ({}, [1] * 4, "a second count"),
        ({}, [0, 2], "more labelled time"),
        ({"start_frequency_hz": 24e9}, [1, 2], "does not cover"),
    ],
)
def test_data_that_cannot_be_used_is_refused_before_anything_is_written(tmp_path, changes, counts, cause):
    profile = msgspec.structs.replace(REFERENCE_PROFILE, **changes)
    with pytest.raises(RadarEdgeError, match=cause):
        list(retrain(recorded_site(tmp_path, profile, counts), CandidateSettings()))
    assert not (tmp_path / "store").exists()


def test_counts_alone_teach_the_network_a_sites_ghosts(tmp_path):
    labels = ghost_site.record(tmp_path, [(1, 6), (2, 6)] * 7)
    site = open_site(SiteFolders(store=tmp_path / "store"), labels, None, ())
    (result,) = retrain(
        site, CandidateSettings(Tuning(rounds=2, steps=30), scenes=4, latency_budget_s=1, processes=1)
    )
    tested = result.evidence.held_out
    assert 1 - tested.candidate < (1 - tested.serving) / 2
