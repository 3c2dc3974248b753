import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge.counting import STEP_S, Count
from edge.counting.classifier.tracker import CLASSES, CountTracker, CountTrackerSettings

# Those of the classifier that 0.1.0 shipped, which stores may still hold.
SETTINGS = CountTrackerSettings(evidence_s=0.5, empty_discount=4, confidence_weights=(0.309, 0.3936, -0.3658))


def sure_of(count, odds=200.0):
    return np.log(np.where(np.arange(CLASSES) == count, odds, 1.0)) - 3 * np.abs(np.arange(CLASSES) - count)


def reported(predictions):
    tracker = CountTracker()
    return [tracker.update(logits, SETTINGS).count for logits in predictions]


def test_one_stray_prediction_changes_nothing():
    assert set(reported([sure_of(2)] * 40 + [sure_of(5)] + [sure_of(2)] * 10)) == {2}
    assert set(reported([sure_of(0)] * 40 + [sure_of(1)] + [sure_of(0)] * 10)[30:]) == {0}


def test_a_lasting_change_is_followed_within_three_seconds():
    counts = reported([sure_of(1)] * 400 + [sure_of(2)] * 40)
    assert 0 < (counts.index(2) - 400) * STEP_S < 3


def test_it_is_more_often_right_than_noisy_predictions():
    random = np.random.default_rng(0)
    predictions = -0.7 * (np.arange(CLASSES) - random.normal(5, 0.8, (240, 1))) ** 2
    assert np.mean(predictions.argmax(axis=1) == 5) < 0.6
    assert np.mean(np.array(reported(predictions)) == 5) > 0.85


def test_zero_waits_for_breath_to_show_but_people_are_reported_at_once():
    counts = reported([sure_of(0)] * 24)
    assert counts[0] is None
    assert 2 <= counts.index(0) * STEP_S < 5
    assert set(counts[counts.index(0) :]) == {0}
    assert reported([sure_of(1)]) == [1]


def test_unknown_is_neither_occupied_nor_empty():
    assert [Count(count, 0.0).occupied for count in (None, 0, 1)] == [None, False, True]


@given(
    st.lists(
        st.tuples(st.lists(st.floats(-1e4, 1e4), min_size=9, max_size=9), st.integers(1, 20)), max_size=30
    )
)
def test_any_predictions_give_a_count_and_a_probability(predictions):
    tracker = CountTracker()
    for logits, steps in predictions:
        result = tracker.update(np.array(logits, np.float32), SETTINGS, steps)
        assert result.count in (None, *range(CLASSES))
        assert (result.count is None) == (result.reason is not None)
        assert 0 <= result.confidence <= 1
