import pytest
from scipy.stats import binom

from edge.counting.tracking.count_filter import CountFilter, chances_of_counts
from edge.counting.tracking.settings import TrackerSettings


def counts(count_filter, chances, seconds):
    result = []
    for _ in range(seconds * 4):
        count_filter.update(chances, TrackerSettings(), 0.25, age_s=100)
        result.append(count_filter.count)
    return result


def test_equal_chances_give_the_binomial_distribution():
    assert chances_of_counts([0.3] * 5) == pytest.approx(binom.pmf(range(6), 5, 0.3))


def test_a_sure_change_is_quick_and_a_doubtful_one_is_not_made():
    count_filter = CountFilter()
    assert counts(count_filter, [0.99], 1)[-1] == 1
    assert set(counts(count_filter, [0.99, 0.55], 60)) == {1}
    assert counts(count_filter, [0.99, 0.99], 3)[-1] == 2
    assert set(counts(count_filter, [0.99, 0.1], 1) + counts(count_filter, [0.99, 0.99], 5)) == {2}


def test_one_person_who_may_be_either_of_two_tracks_is_counted_once():
    count_filter = CountFilter()
    counts(count_filter, [0.99], 1)
    assert set(counts(count_filter, [0.5, 0.5], 20)) == {1}
