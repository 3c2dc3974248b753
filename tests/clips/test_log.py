import errno
import math
import os
import stat
import threading
import time
import tracemalloc
from pathlib import Path

import msgspec
import pytest

from edge.clips import ClipFolder, SensorLabel
from edge.counting import HISTORY_S, Count
from edge.errors import RadarEdgeError
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.stream.packing import pack
from tests.clips.streams import EPOCH, SMALL, clip_ending, feed, metric, open_log, rdi_at


def periods(log):
    return [(c.reason, c.start_utc_s - EPOCH, c.end_utc_s - EPOCH) for c in log.folder.clips()]


def test_a_steady_confident_count_is_not_logged(log):
    feed(log, 0, 100)
    assert periods(log) == []


def test_a_change_is_logged_with_its_history_prediction_and_model(log):
    feed(log, 0, 50, count=1)
    feed(log, 50, 70, count=2, confidence=0.8)
    assert periods(log) == [("change", 45, 55)]
    clip = log.folder.read(log.folder.clips()[0].id)
    assert (clip.info.count, clip.info.confidence, clip.info.model) == (2, 0.8, "m-1")
    assert clip.info.start_utc_s - clip.info.history_utc_s == HISTORY_S
    assert [frame.count for frame in clip.frames[-41:]] == [1] * 20 + [2] * 21
    assert [rdi.number for rdi in clip.steps()] == list(range(round((45 - HISTORY_S) * 4), 221))


def test_faulty_steps_are_left_out_and_the_wires_bytes_are_kept(log):
    feed(log, 0, 1, fault="covered")
    log.observe("hall", SMALL, rdi_at(4), Count(1, 1), "m", packed=(packed := pack(rdi_at(99))))
    clip = log.folder.read(log.keep_recent("hall").result(60).id)
    assert [(frame.number, frame.data) for frame in clip.frames] == [(4, packed)]


def test_near_duplicates_are_skipped_until_the_scene_changes(log):
    feed(log, 0, 130, confidence=0.3)
    assert periods(log) == [("uncertain", 0, 5)]
    assert metric(log, "clips_skipped_total", cause="duplicate") >= 2
    feed(log, 130, 180, confidence=0.3, level=3.0)
    assert len(periods(log)) == 2


@pytest.mark.parametrize("log", [{"samples_per_hour": 3600, "clips_per_hour": 0}], indirect=True)
def test_samples_are_drawn_when_nothing_happens(log):
    feed(log, 0, 20, confidence=0.1)
    assert [reason for reason, *_ in periods(log)] == ["sample"]


@pytest.mark.parametrize("log", [{"clips_per_hour": 1}], indirect=True)
def test_a_busy_sensor_is_rate_limited(log):
    for minute in range(23):
        feed(log, 45 * minute, 45 * minute + 45, count=minute, level=2.0**minute)
    assert len(periods(log)) == 20


def test_a_correction_keeps_30_s_and_labels_10(log):
    epoch = time.time() - 70
    feed(log, 0, 70, epoch=epoch)
    label = log.correct("hall", 3)
    log.flush()
    (clip,) = log.folder.clips()
    assert (clip.reason, round(clip.end_utc_s - clip.start_utc_s)) == ("correction", 30)
    assert (label.count, label.end_utc_s - label.start_utc_s) == (3, 10)
    assert log.labels.active() == [label]
    with pytest.raises(RadarEdgeError, match="whole number"):
        log.correct("hall", -1)


def test_a_correction_with_no_frames_to_label_fails_and_stores_no_label(log):
    epoch = time.time() - 25
    feed(log, 0, 10, epoch=epoch)
    feed(log, 10, 25, epoch=epoch, fault="covered")
    for sensor in ("hall", "nobody"):
        with pytest.raises(RadarEdgeError, match="no valid recent frames"):
            log.correct(sensor, 2)
    assert not log.labels.active()


def test_a_correction_overrules_only_its_sensors_corrections_of_the_same_seconds(log):
    now = time.time()
    kept = log.labels.add([SensorLabel("hall", 5, now - 100, now - 90)], "correction")
    kept += log.labels.add([SensorLabel("hall", 7, now - 50, now + 600)], "command line")
    for sensor in ("hall", "lab"):
        feed(log, 0, 5, sensor=sensor, epoch=now - 5)
    kept.append(log.correct("lab", 2))
    log.correct("hall", 2)
    log.correct("hall", 2)
    kept += [log.correct("hall", 3), log.correct("hall", 3)]
    assert log.labels.active() == kept


def test_a_label_given_in_advance_keeps_every_frame(log):
    log.labels.add([SensorLabel("hall", 2, EPOCH + 10, EPOCH + 80)], "test")
    feed(log, 0, 1)
    log.labels.add([SensorLabel("other", 2, EPOCH + 10, EPOCH + 80)], "test")
    feed(log, 1, 90)
    assert periods(log) == [("label", 10, 40), ("label", 40.25, 70.25), ("label", 70.5, 79.75)]


def test_a_restart_does_not_mix_two_streams(log):
    feed(log, 20, 30, confidence=0.9)
    feed(log, 30, 32, confidence=0.1)
    feed(log, 0, 5, epoch=EPOCH + 40)
    log.keep_recent("hall").result(60)
    assert periods(log) == [("uncertain", 25, 31.75), ("correction", 40, 44.75)]


def test_reviewing_a_clip_labels_all_of_it(log):
    older, newer = clip_ending(log, 10), clip_ending(log, 100)
    assert log.review_queue() == [newer, older]
    label = log.label_clip(newer.id, 4)
    assert label.start_utc_s == newer.start_utc_s and label.end_utc_s > newer.end_utc_s
    assert log.review_queue() == [older]
    log.labels.undo([label.id])
    assert (log.review_queue("hall"), log.review_queue("lab")) == ([newer, older], [])
    with pytest.raises(RadarEdgeError, match="no such clip"):
        log.label_clip("../labels", 1)


@pytest.mark.skipif(os.name == "nt", reason="POSIX modes")
def test_everything_is_owner_only(log, tmp_path):
    log.label_clip(clip_ending(log, 10).id, 1)
    paths = [tmp_path / "log", *(tmp_path / "log").rglob("*")]
    assert len(paths) >= 4
    assert not [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077]


@pytest.mark.parametrize("log", [{"budget_mb": 0.05}], indirect=True)  # three clips
def test_the_budget_evicts_the_busiest_sensors_oldest_and_never_a_labelled_clip(log):
    quiet, labelled = clip_ending(log, 10, "lab"), clip_ending(log, 20)
    log.label_clip(labelled.id, 1)
    size = log.folder.path(quiet.id).stat().st_size
    log.folder.budget_bytes = 4.5 * size
    later = [clip_ending(log, end_s) for end_s in (100, 200, 300, 400)]
    assert log.folder.clips() == [quiet, labelled, *later[2:]]
    assert not metric(log, "full")
    for clip in (quiet, *later[2:]):
        log.label_clip(clip.id, 1)
    assert clip_ending(log, 500) is None
    assert len(log.folder.clips()) == 4
    assert (metric(log, "full"), metric(log, "clips_skipped_total", cause="budget")) == (1, 1)
    assert metric(log, "bytes", kind="labelled") == sum(file.size for file in log.folder.files())


def test_unlabelled_clips_expire(log, tmp_path):
    old, labelled, new = (clip_ending(log, end_s) for end_s in (10, 100, 200))
    log.label_clip(labelled.id, 1)
    for clip in (old, labelled):
        os.utime(log.folder.path(clip.id), (0, time.time() - 15 * 86400))
    restarted = open_log(tmp_path / "log")
    restarted.close()
    assert restarted.folder.clips() == [labelled, new]
    log.labels.undo()
    log.folder.tidy()
    assert log.folder.clips() == [labelled, new]  # it waits for the corrected label


def test_nothing_is_evicted_while_the_labels_cannot_be_read(log):
    clip = clip_ending(log, 10)
    log.labels.path.write_bytes(b"not a database" * 100)
    log.folder.budget_bytes = 1
    assert clip_ending(log, 100) is None
    assert log.folder.clips() == [clip] and metric(log, "failing")


def test_a_full_disk_is_reported_and_the_log_resumes(log, monkeypatch):
    def no_space(path, data):
        path.write_text("part")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", no_space)
        assert clip_ending(log, 10) is None
    assert (metric(log, "failing"), metric(log, "clips_skipped_total", cause="disk")) == (1, 1)
    clip = clip_ending(log, 100)
    assert list(log.folder.path(clip.id).parent.iterdir()) == [log.folder.path(clip.id)]
    assert not metric(log, "failing")


def test_a_hung_disk_sheds_frames_and_never_blocks_counting(log, monkeypatch):
    hanging, release = threading.Event(), threading.Event()
    monkeypatch.setattr(ClipFolder, "save", lambda *_: hanging.set() or release.wait(120) / 0)
    feed(log, 0, 5)
    kept = log.keep_recent("hall")
    assert hanging.wait(60)
    for number in range(0, 500, 5):
        log.observe("hall", REFERENCE_PROFILE, rdi_at(number, REFERENCE_PROFILE), Count(1, 1), "m")
    assert metric(log, "frames_shed_total") > 70 and not kept.done()
    release.set()
    assert isinstance(kept.exception(60), ZeroDivisionError)


def test_large_frames_are_thinned_to_fit_in_15_mb(log):
    large = msgspec.structs.replace(SMALL, rx=8, chirps=64, samples=256)  # 0.5 MB a frame
    feed(log, 0, 0.25, profile=large)
    tracemalloc.start()
    for second in range(70):
        feed(log, second + 0.25, second + 1.25, profile=large)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held + 3e6 < 15e6  # what may wait for the log's thread comes on top
    info = log.folder.read(log.keep_recent("hall").result(60).id).info
    assert info.end_utc_s - info.history_utc_s > 29 + HISTORY_S


def test_erasing_removes_a_period_even_from_memory(log):
    early, other, late = clip_ending(log, 10), clip_ending(log, 100, "lab"), clip_ending(log, 100)
    log.labels.add([SensorLabel("hall", 1, EPOCH, EPOCH + 200)], "test")
    assert late and log.folder.erase("hall", EPOCH + 95, EPOCH + 120) == (1, 1)
    assert "erased" in str(log.keep_recent("hall").exception(60))
    assert log.folder.clips() == [early, other]
    assert [(s.start_utc_s - EPOCH, s.end_utc_s - EPOCH) for s in log.labels.active()] == [
        (0, 95),
        (120, 200),
    ]
    log.folder.erase("lab", 0, math.inf)
    assert clip_ending(log, 10, "lab", epoch=time.time())  # what comes later is logged again


def test_the_manual_names_every_metric_and_label_value(log):
    manual = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    samples = [sample for family in log.collect() for sample in family.samples]
    words = {word for s in samples for word in (s.name.removeprefix("radaredge_"), *s.labels.values())}
    assert not [word for word in words if f"`{word}`" not in manual]
