"""Ten times the labels and clips cost at most twelve times the work: lines run and SQLite steps."""

import itertools
import sqlite3
import sys

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.clips import ClipFolder, SensorLabel, StoredLabel
from edge.clips import folder as folder_module
from edge.clips.labelling import actions
from edge.clips.survey import contradictions
from tests.clips.streams import EPOCH, clip_ending

SHAPES = {
    "apart": lambda i, n: SensorLabel("hall", i % 3, EPOCH + 20 * i + 12, EPOCH + 20 * i + 18),
    "all overlap and agree": lambda i, n: SensorLabel("hall", 1, EPOCH + i, EPOCH + 20 * n),
    "all contradict": lambda i, n: SensorLabel("hall", i % 3, EPOCH + i, EPOCH + 20 * n + i),
}


def work_of(job, monkeypatch):
    ticks, connect = itertools.count(), sqlite3.connect

    def counting_connect(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_progress_handler(lambda: next(ticks) < 0, 5)
        return database

    def count_lines(*_):
        next(ticks)
        return count_lines

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", counting_connect)
        previous = sys.gettrace()
        sys.settrace(count_lines)
        try:
            job()
        finally:
            sys.settrace(previous)
    return next(ticks)


@pytest.mark.parametrize("shape", SHAPES)
def test_importing_and_tidying_grow_linearly(log, tmp_path, monkeypatch, shape):
    example = clip_ending(log, 10)
    log.close()

    def read_info(path):
        start_utc_s = EPOCH + 20 * int(path.stem)
        return msgspec.structs.replace(
            example, id=path.stem, start_utc_s=start_utc_s, end_utc_s=start_utc_s + 10
        )

    monkeypatch.setattr(folder_module, "read_info", read_info)

    def work(n):
        folder = ClipFolder(tmp_path / str(n))
        folder.tidy(), folder.create()
        for number in range(n):
            (tmp_path / str(n) / "clips" / f"{number:016}.clip").touch()
        spans = [SHAPES[shape](i, n) for i in range(n)]
        importing = work_of(lambda: actions.add(tmp_path / str(n), spans, "test", {"hall"}), monkeypatch)
        assert len(folder.labels.active()) == len(folder.clips()) == n
        return importing, work_of(folder.tidy, monkeypatch)

    for small, large in zip(work(60), work(600), strict=True):
        assert large <= 12 * small


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2), st.integers(0, 12), st.integers(1, 8))))
def test_contradictions_name_exactly_the_labels_that_comparing_every_pair_does(rows):
    labels = [StoredLabel(sensor, n, at, at + length, i) for i, (sensor, n, at, length) in enumerate(rows)]
    every = {
        (a, b)
        for a, b in itertools.permutations(labels, 2)
        if a.sensor == b.sensor and a.count != b.count and a.start_utc_s <= b.start_utc_s < a.end_utc_s
    }
    found = contradictions(labels)
    assert set(found) <= every and len(found) == len(set(found)) <= 2 * len(labels)
    assert set(itertools.chain(*found)) == set(itertools.chain(*every))
