import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge.counting import SHIPPED_MODEL, load_counting_model
from edge.counting.tracking.detections import Detection
from edge.counting.tracking.learned_room import LearnedRoom
from edge.counting.tracking.settings import TrackerSettings
from edge.errors import RadarEdgeError
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from edge.recordings.labels import Label, read_labels
from edge.simulation import simulate_room
from tests.clips.streams import clip_ending, open_log
from tests.counting import ghost_site
from trainer.counting.data.crowds import crowds_of
from trainer.counting.data.recorded import recorded_spans
from trainer.counting.data.split import split
from trainer.counting.data.takes import Take, takes_of
from trainer.counting.learning.room import learn_room
from trainer.counting.learning.testing import lacking
from trainer.counting.learning.thresholds import with_thresholds
from trainer.counting.learning.tracking import Detected, accuracy, with_places, with_shortest_wait
from trainer.counting.workflows.calibrate import calibrate_room, effort_of

PERSON, GHOST, FAN = Detection(2.0, 0.1, 1.0), Detection(5.0, -0.4, 0.9), Detection(1.0, 0.7, 0.6)


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return ghost_site.record(tmp_path_factory.mktemp("visit"), [(0, 8)] * 3 + [(1, 12)] * 9)


def run_of(count, detections, steps=40):
    take = Take(None, (), [None] * steps, None, (), True, [count] * steps)
    return Detected(take, [detections] * steps)


def test_the_room_takes_away_its_clutter_and_a_ghost_only_while_its_source_is_there():
    room = learn_room([run_of(0, [FAN]), run_of(1, [PERSON, GHOST, FAN])], TrackerSettings())
    room = msgspec.convert(json.loads(msgspec.json.encode(room)), LearnedRoom)
    assert [each for each in room.corrected([PERSON, GHOST, FAN]) if each.score > 0.15] == [PERSON]
    assert room.corrected([GHOST]) == [GHOST]
    beyond = Detection(4.0, 0.1, 1.0)
    assert room.corrected([beyond])[0].score == 0.5


def test_a_door_is_where_a_walk_began_or_ended_beside_an_empty_label():
    walk = [[Detection(5 - 0.1 * step, 0.3, 1.0)] for step in range(30)]
    visit = run_of(0, [], 70)._replace(detections=[[]] * 20 + walk + [[]] * 20)

    def doors(counts):
        return learn_room([visit._replace(take=replace(visit.take, counts=counts))], TrackerSettings()).doors

    np.testing.assert_allclose(doors([0] * 20 + [1] * 30 + [0] * 20), [[5, 0.3], [2.1, 0.3]], atol=0.1)
    assert doors([0] * 20 + [1] * 50) == [(5, 0.3)]
    assert doors([1] * 70) == []


def test_thresholds_follow_the_site_unless_the_base_set_loses():
    ghost = GHOST._replace(score=0.62)
    settings = TrackerSettings(further_score=0.5, keep_score=0.5, ghost_score=0)
    site, base = [run_of(1, [PERSON, ghost], 200)], [run_of(2, [PERSON, ghost], 200)]
    assert accuracy(site, settings) < 0.5
    assert accuracy(site, with_thresholds(site, settings)) > 0.95
    assert with_thresholds(site, settings, base) == settings


def test_short_recordings_are_enough_for_a_test(tmp_path):
    short = read_labels(ghost_site.record(tmp_path, [(0, 5)] * 12 + [(1, 5)] * 12))
    grouped = [replace(label, group=str(index // 3)) for index, label in enumerate(short)]
    assert lacking(split(recorded_spans(grouped), seed=0)) is None


def test_places_come_from_agreeing_tracks_or_clear_detections_and_are_otherwise_unknown():
    def last_places(count, detections):
        places = with_places(run_of(count, detections), TrackerSettings()).places[-1]
        return None if places is None else places[:, 0].round(1).tolist()

    assert last_places(2, [PERSON, GHOST]) == [2, 5]
    assert last_places(1, [PERSON, GHOST]) == [2]
    assert last_places(0, [PERSON]) == []
    assert last_places(2, [PERSON]) is None
    assert last_places(1, [PERSON, PERSON._replace(azimuth=-0.7)]) is None


def test_the_wait_is_shortened_only_on_the_evidence_of_many_occupied_start_ups():
    start_up = run_of(1, [PERSON])
    late = start_up._replace(detections=[[], [], *start_up.detections[2:]])
    assert with_shortest_wait([late] * 10, TrackerSettings()).settle_s == 0.5
    assert (
        with_shortest_wait([late] * 9 + [run_of(0, [])] * 50, TrackerSettings(settle_s=4.5)).settle_s == 4.5
    )


def test_echoes_add_up_in_a_crowd_and_the_empty_room_does_not(labels):
    def power(take):
        return np.mean([np.expm1(snapshot.levels / 40).sum() for snapshot in take.snapshots])

    alone = takes_of(recorded_spans(read_labels(labels)[3:6]))
    crowds = crowds_of(alone, 3, np.random.default_rng(0))
    assert {count for crowd in crowds for count in crowd.counts} == {2, 3}
    assert all(power(each) / power(alone[0]) == pytest.approx(each.counts[0], rel=0.1) for each in crowds)
    steady = [replace(alone[0], snapshots=[alone[0].snapshots[9]] * 48, counts=[n] * 48) for n in (0, 1)]
    assert power(crowds_of(steady, 2, np.random.default_rng(0))[0]) == pytest.approx(
        power(steady[0]), rel=0.02
    )


def test_too_little_data_and_two_sensors_are_refused_with_the_cause(labels, tmp_path):
    write_recording(tmp_path / "other.mcap", simulate_room(REFERENCE_PROFILE, 0.2))
    rows, other = read_labels(labels), Label(tmp_path / "other.mcap", 0, None, None, "other")
    for some, cause in [
        (rows[3:], "0 s with count 0"),
        (rows[:4], "12 s with count 1"),
        ([*rows, other], "one sensor"),
    ]:
        with pytest.raises(RadarEdgeError, match=cause):
            calibrate_room(recorded_spans(some), SHIPPED_MODEL, tmp_path / "model", effort_of())


def test_one_walker_cures_a_mirror_for_other_walkers_and_a_gain_is_needed(radaredge, labels, tmp_path):
    out = tmp_path / "model"
    radaredge("calibrate", labels, "--out", out, "--effort", 0.04, "--jobs", 1)
    assert load_counting_model(out).card.training_data_sha256
    assert "Chosen on validation" in (out / "report.md").read_text(encoding="utf-8")
    others = ghost_site.record(tmp_path, [(1, 15), (2, 15), (2, 15)], first_seed=100)
    result = radaredge(
        "evaluate", others, "--model", "shipped", "--model", out, "--json", "--jobs", 1, cwd=tmp_path
    )
    before, after = (1 - each["reported"]["accuracy"] for each in json.loads(result.stdout)["models"])
    assert after < before / 2

    assert "--force" in radaredge("calibrate", labels, "--out", out, fails=True).stderr
    card = (out / "card.json").read_bytes()
    again = ghost_site.record(tmp_path, [(0, 6)] * 3 + [(1, 7)] * 6, "again.csv", 200, mirror=False)
    idle = effort_of(0.01, processes=1)
    idle = replace(idle, tuning=replace(idle.tuning, rounds=1, learning_rate=0, learns_room=False))
    assert not calibrate_room(recorded_spans(read_labels(again)), out, out, idle).decision.passed
    assert (out / "card.json").read_bytes() == card


def test_an_unknown_sensor_is_refused_with_the_logs_sensors(radaredge, tmp_path):
    log = open_log(tmp_path)
    clip_ending(log, 10)
    log.close()
    result = radaredge("calibrate", "--log", tmp_path, "--sensor", "hal", "--out", tmp_path / "m", fails=True)
    assert "sensors are: hall" in result.stderr
