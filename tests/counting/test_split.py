from dataclasses import dataclass
from itertools import pairwise

import pytest

from edge.radar import PointProfile
from trainer.counting.data.spans import Setup, Span, newest, seconds_by_count
from trainer.counting.data.split import split
from trainer.counting.learning.testing import lacking


@dataclass(frozen=True)
class Source:
    name: str
    sensor: str | None = None
    setup = Setup(PointProfile(frame_period_s=0.1))

    def sha256(self, start_s, end_s):
        return [self.name]


def recordings(counts, seconds=30, sensor=None):
    names = [f"{sensor or ''}{index}" for index in range(len(counts))]
    return [Span(Source(name, sensor), 0, seconds, n, name) for name, n in zip(names, counts, strict=True)]


def groups(spans):
    return {span.group for span in spans}


@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_whole_and_each_sensor_is_tested_on_two_counts(seed):
    spans = recordings([0, 1, 2] * 4, sensor="a") + recordings([0, 3] * 3, sensor="b")
    parts = split(spans, seed)
    each = [groups(part) for part in (parts.training, parts.validation, parts.test)]
    assert sum(map(len, each)) == len(set.union(*each)) == len(spans)
    assert {span.count for span in parts.training} == {0, 1, 2, 3}
    for sensor in "ab":
        assert len({span.count for span in parts.test if span.source.sensor == sensor}) > 1
    assert not parts.cut_by_time and not lacking(parts)


def test_one_recording_is_cut_by_time_with_a_gap_as_long_as_the_history():
    source = Source("day")
    parts = split([Span(source, 0, 600, 2, "day"), Span(source, 600, 1200, 0, "day")], 0)
    every = sorted([*parts.training, *parts.validation, *parts.test], key=lambda span: span.start_s)
    assert [span in parts.test for span in every] == [False, False, True] * 2
    assert all(late.start_s - early.end_s >= 12 for early, late in pairwise(every))
    assert parts.cut_by_time and not lacking(parts)


def test_the_test_takes_nothing_that_the_model_in_use_has_seen():
    spans = recordings([0, 1] * 6)
    assert groups(split(spans, 0, list("01234567")).test) <= {"8", "9", "10", "11"}
    assert "not trained on" in lacking(split(spans, 0, list(groups(spans))))


@pytest.mark.parametrize(
    ("counts", "seconds", "need"), [([1] * 9, 60, "a second count"), ([0, 2], 20, "more")]
)
def test_too_little_data_says_what_to_record(counts, seconds, need):
    assert need in lacking(split(recordings(counts, seconds), 0))


def test_only_the_newest_time_of_each_count_is_kept():
    kept = newest(recordings([0, 1, 1, 1]), 45)
    assert (seconds_by_count(kept), groups(kept)) == ({0: 30, 1: 45}, {"0", "2", "3"})
