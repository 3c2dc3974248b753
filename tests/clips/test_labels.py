import itertools
import math
import sqlite3
import time
from contextlib import closing

import pytest

from edge.clips import LabelStore, SensorLabel
from edge.clips.labelling import actions
from edge.clips.survey import Survey
from edge.errors import RadarEdgeError
from edge.times import format_utc
from tests.clips.streams import EPOCH, clip_ending
from tests.runtime.kills import killed_at, needs_fork
from trainer.counting.data.logged import logged_spans
from trainer.counting.data.spans import stretches


def span(count, start_s, end_s, sensor="hall"):
    return SensorLabel(sensor, count, EPOCH + start_s, EPOCH + end_s)


def test_adding_twice_changes_nothing_and_undo_takes_back_one_addition(tmp_path):
    store = LabelStore(tmp_path)
    first = store.add([span(1, 0, 10, "'; DROP TABLE labels; --")], "typed")
    imported = store.add([span(2, 10, 20), span(3, 20, 30)], "door.csv")
    assert store.add([span(2, 10, 20)], "door.csv") == imported[:1]
    assert store.undo() == imported
    assert store.active() == first
    with pytest.raises(RadarEdgeError, match="no label 2"):
        store.undo([1, 2])
    assert store.undo([1]) == first


@pytest.mark.parametrize(
    "bad",
    [
        span(1, 10, 10),
        span(-1, 0, 1),
        span(1.5, 0, 1),
        span(1, 0, 1e6),
        span(1, 0, math.nan),
        span(1, 0, 1, ""),
        span(1, 0, 1, "hall\n"),
        span(1, 0, 1, "hall\udcff"),
    ],
)
def test_one_bad_span_adds_none(tmp_path, bad):
    with pytest.raises(RadarEdgeError):
        LabelStore(tmp_path).add([span(1, 0, 5), bad], "test")
    assert LabelStore(tmp_path).active() == []


@pytest.mark.parametrize("name", ["room\xa01", "room\u30001", "room\u202f1"])
def test_a_name_with_any_space_is_labelled_however_it_is_typed(log, tmp_path, name):
    clip = clip_ending(log, 10, name)
    log.close()
    known = actions.known_sensors(tmp_path / "log", [])
    _, problems = actions.add(tmp_path / "log", [span(1, 0, 4, name), span(1, 4, 8, "Room 1")], "test", known)
    assert not problems and [label.sensor for label in log.labels.active()] == [name, name]
    assert Survey(tmp_path / "log").trainable(name) == [clip]


def test_a_newer_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "labels.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(RadarEdgeError, match="Upgrade"):
        LabelStore(tmp_path).add([span(1, 0, 5)], "test")


@needs_fork
def test_sigkill_at_any_line_leaves_the_labels_whole(tmp_path):
    outcomes = set()
    for line in itertools.count():
        store = LabelStore(tmp_path / str(line))

        def work(store=store):
            store.add([span(1, 0, 100), span(2, 100, 200)], "test")
            store.erase("hall", EPOCH + 10, EPOCH + 20)
            store.undo([2])

        killed = killed_at(line, work, ("clips/labels.py",))
        outcomes.add(tuple(label.end_utc_s - label.start_utc_s for label in store.active()))
        if not killed:
            break
    assert outcomes == {(), (100, 100), (10, 80, 100), (10, 80)}


def test_contradicted_labels_and_skewed_clips_are_reported_and_never_trained_on(log, tmp_path):
    valid, _, _ = clip_ending(log, 10), clip_ending(log, 110), clip_ending(log, 210, skew_s=-30)
    log.close()
    spans = [span(1, 0, 5), span(2, 5, 8), span(2, 6, 9), span(1, 100, 106), span(2, 105, 110)]
    labels = log.labels.add([*spans, span(1, 200, 210), span(1, 300, 310)], "test")
    survey = Survey(tmp_path / "log")
    statuses = ["usable"] * 3 + ["contradicted"] * 2 + ["skewed clock", "no logged frames"]
    assert list(map(survey.status, labels)) == statuses
    contradiction, empty, skew = survey.problems()
    assert (
        "Label 5" in contradiction and "Label 4" in contradiction and "Label 7" in empty and "-30.0 s" in skew
    )
    ((source, steps),) = stretches(logged_spans(survey, "hall"))
    assert source.clips == [valid]
    assert [labelled.count for _, labelled in steps] == [1] * 20 + [2] * 16
    log.labels.undo([5])
    assert len(list(stretches(logged_spans(Survey(tmp_path / "log"), "hall")))) == 2


def test_the_label_and_erase_commands(radaredge, log, tmp_path):
    clip_ending(log, 10)
    log.close()
    (tmp_path / "site.yaml").write_text("sensors:\n  hall:\n")

    def run(*arguments, **options):
        return radaredge(*arguments, cwd=tmp_path, **options)

    period = "--from", format_utc(EPOCH), "--to", format_utc(EPOCH + 5)
    assert run("label", "--sensor", "Hall", "--count", 2, *period).stdout.endswith(": 5 s logged\n")
    (tmp_path / "door.csv").write_text(
        f"time,count\n{EPOCH + 4:.0f},3\n{EPOCH + 60:.0f},0\n{time.time() - 99:.0f},1\n"
    )
    warnings = run("label", "door.csv", "--sensor", "hall").stderr
    assert "contradicts Label 1" in warnings and "has no logged frames" in warnings
    assert run("label", "--undo", "last").stdout == "Undone: 2 labels\n"
    instant = run("label", "--sensor", "hall", "--count", 1, "--from", "now", fails=True)
    assert "later --to" in instant.stderr and len(log.labels.active()) == 1
    assert run("label", "--list").stdout.splitlines()[1].endswith(",2,5,usable")
    assert "would erase 1 clips" in run("erase", "--sensor", "hall", fails=True).stderr
    assert "is empty" in run("erase", "--sensor", "", "--from", "-2d", "--force", fails=True).stderr
    assert len(log.folder.clips()) == 1
    run("erase", "--sensor", "hall", "--force")
    assert log.folder.files() == [] and log.labels.active() == []
