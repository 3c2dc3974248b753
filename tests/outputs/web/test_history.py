import pytest

from edge.counting import Count
from edge.outputs.result import Result
from edge.outputs.web.health import health_of
from edge.outputs.web.history import DAY_S, POINTS, SPANS_S, RecentCounts
from edge.server.sensor import REASONS


def status(count, name="a", reason=None, connected=True):
    return Result(name, Count(count, 0.9, reason), "m", connected)


def recorded(counts_by_second):
    now = [0]
    history = RecentCounts(lambda: now[0])
    for now[0], count in counts_by_second.items():
        history.record([status(count)])
    return history


def test_unknown_and_unsampled_seconds_are_gaps_and_zero_is_not():
    (trace,) = recorded({0: 2, 1: 0, 2: None, 4: 1}).traces(300).sensors
    assert trace.counts == [None] * (POINTS - 5) + [2, 0, None, None, 1]
    assert trace.partial == []


def test_a_long_step_shows_its_peak_and_owns_up_to_a_gap_within_it():
    seconds = dict.fromkeys(range(40), 0) | {5: 3, 15: None} | dict.fromkeys(range(24, 36))
    traces = recorded(seconds).traces(3600)
    assert traces.step_s == 12
    assert traces.sensors[0].counts[-4:] == [3, 0, None, 0]
    assert traces.sensors[0].partial == [POINTS - 3]
    assert traces.recorded_since_utc_s - traces.start_utc_s == pytest.approx(3600 - 48)


@pytest.mark.parametrize("span_s", SPANS_S)
@pytest.mark.parametrize("later_s", [DAY_S, DAY_S + 7, 40 * DAY_S + 3])
def test_yesterday_does_not_come_round_again(span_s, later_s):
    (trace,) = recorded({0: 5, 1: 5, 2: 5, 20: 5, 20 + later_s: 1}).traces(span_s).sensors
    assert trace.counts == [None] * (POINTS - 1) + [1]


def test_a_crowd_does_not_wrap_to_a_small_count():
    assert recorded({0: 255, 1: 1000}).traces(300).sensors[0].counts[-2:] == [254, 254]


def test_a_removed_sensor_is_forgotten():
    history = recorded({0: 1})
    history.record([status(2, "b")])
    assert [trace.name for trace in history.traces(300).sensors] == ["b"]


def test_every_reason_has_its_own_words():
    states = [status(None, reason=reason, connected=False) for reason in REASONS]
    healths = [health_of(state, has_key=True) for state in [*states, status(None, reason="stale")]]
    assert len({health.title for health in healths}) == len(healths)
    assert all(health.advice and health.level != "ok" for health in healths)
    assert health_of(status(0), has_key=True).level == "ok"
