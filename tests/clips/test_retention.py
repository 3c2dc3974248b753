"""What the log may delete, and what it must."""

import os
import shutil
import time
from contextlib import suppress

import pytest

from edge.clips import ClipFolder, FrameLogSettings, SensorLabel
from edge.clips.retention import FormerLogs
from edge.clips.survey import Survey
from edge.errors import RadarEdgeError
from tests.clips.streams import clip_ending, open_log

DAY_S = 86400


def age(path, days=15):
    os.utime(path, (0, time.time() - days * DAY_S))


@pytest.fixture
def old(log):
    """The files of a labelled and an unlabelled clip, both past the 14 days, in a closed log."""
    labelled, unlabelled = clip_ending(log, 10), clip_ending(log, 100)
    log.label_clip(labelled.id, 1)
    log.close()
    paths = [log.folder.path(clip.id) for clip in (labelled, unlabelled)]
    for path in paths:
        age(path)
    return paths


def exist(paths):
    return [path.exists() for path in paths]


@pytest.mark.parametrize("lose", [os.unlink, lambda path: os.truncate(path, 0)], ids=["removed", "emptied"])
@pytest.mark.parametrize("first", ["serve", "label", "running serve"])
def test_clips_outlast_lost_labels_until_those_are_restored(log, old, tmp_path, lose, first, caplog):
    folder, labels = tmp_path / "log", log.labels.path
    shutil.copy(labels, tmp_path / "backup")
    lose(labels)
    if first == "label":
        log.labels.add([SensorLabel("lab", 1, 1, 2)], "test")
    elif first == "running serve":
        log.folder.tidy()
    for _ in range(2):
        open_log(folder, budget_mb=0.001).close()
    assert exist(old) == [True, True]
    assert "2 older clips may have lost their labels" in caplog.text
    assert "2 older clips may have lost their labels" in Survey(folder).problems()[0]

    restarted = open_log(folder)
    later = restarted.folder.path(clip_ending(restarted, 200).id)
    restarted.close()
    age(later)
    open_log(folder).close()
    assert not later.exists()

    shutil.copy(tmp_path / "backup", labels)
    restarted.folder.tidy()
    assert exist(old) == [True, False]


def test_no_cut_or_blanked_page_of_the_labels_costs_a_labelled_clip(log, old, tmp_path):
    whole = log.labels.path.read_bytes()
    cut = [whole[:size] for size in (1, 50, 100, *range(1024, len(whole), 1024), len(whole) - 1)]
    blanked = [whole[:at] + bytes(4096) + whole[at + 4096 :] for at in range(0, len(whole), 4096)]
    for damaged in cut + blanked:
        log.labels.path.write_bytes(damaged)
        with suppress(RadarEdgeError):
            ClipFolder(tmp_path / "log", keep_s=DAY_S).tidy()
        assert exist(old) == [True, True]


@pytest.mark.parametrize("at", [0, 60], ids=["magic", "header"])
def test_a_damaged_clip_expires_unless_a_label_may_cover_it(log, old, tmp_path, at):
    recent = old[1].with_name("0" * 16 + ".clip")
    for path in (*old, recent):
        whole = old[0].read_bytes()
        path.write_bytes(whole[:at] + b"\xff" * 8 + whole[at + 8 :])
    age(old[0], 20), age(old[1], 15), age(recent, 13)
    log.labels.add(
        [SensorLabel("hall", 1, time.time() - 20 * DAY_S - 30, time.time() - 20 * DAY_S - 20)], "test"
    )
    open_log(tmp_path / "log").close()
    assert exist([*old, recent]) == [True, False, True]


def test_a_newer_releases_clip_and_one_that_cannot_be_opened_stay(old, tmp_path):
    whole = old[0].read_bytes()
    old[0].write_bytes(whole[:8] + (999).to_bytes(2, "little") + whole[10:])
    (unopenable := old[0].with_name("0" * 16 + ".clip")).mkdir()
    age(old[0]), age(unopenable)
    open_log(tmp_path / "log").close()
    assert exist([*old, unopenable]) == [True, False, True]


def test_the_usual_log_expires_with_the_log_off(old, tmp_path):
    FormerLogs(tmp_path / "site.yaml", None).expire()
    assert exist(old) == [True, False]


@pytest.mark.parametrize("moved", [False, True], ids=["off", "moved"])
def test_a_former_log_expires_after_its_own_keep_days(old, tmp_path, moved):
    site = tmp_path / "etc" / "site.yaml"
    site.parent.mkdir()
    FormerLogs(site, FrameLogSettings(folder=tmp_path / "log", keep_days=30))
    former = FormerLogs(site, FrameLogSettings(folder=tmp_path / "new", keep_days=1) if moved else None)
    former.expire()
    assert exist(old) == [True, True]
    age(old[0], 31), age(old[1], 31)
    former.expire()
    assert exist(old) == [True, False]


def test_nothing_expires_while_keep_days_is_unreadable(old, tmp_path, caplog):
    (tmp_path / "log" / "keep_days").write_text("")
    FormerLogs(tmp_path / "site.yaml", None).expire()
    assert exist(old) == [True, True] and "No clips expire" in caplog.text


def test_the_log_off_makes_no_files(tmp_path):
    FormerLogs(tmp_path / "site.yaml", None).expire()
    assert not list(tmp_path.iterdir())
