import numpy as np
import pytest

from edge.counting import load_counting_model
from edge.counting.coverage import SHIPPED_POINT_MODEL
from edge.counting.tracking.detections import Detection, detect
from edge.counting.tracking.floor import Floor
from edge.counting.tracking.tracker import Tracker
from edge.counting.tracking.trunks import centre_on_points
from edge.radar import Bounds, Mount
from trainer.counting.detector.examples import target_map

SETTINGS = load_counting_model(SHIPPED_POINT_MODEL).details.tracker


def play(tracker, seconds, detections_at=lambda _: []):
    """The ids that are counted after each step."""
    ids = []
    for time_s in np.arange(0, seconds, 0.25):
        tracker.update([Detection(*each) for each in detections_at(time_s)], SETTINGS, 0.25)
        ids.append(sorted(track.id for track in tracker.counted))
    return ids


def walks_in_and_sits(tracker, others=()):
    play(tracker, 3, lambda time_s: [(6 - time_s, 0.1, 0.95), *others])
    play(tracker, 10, lambda _: [(3, 0.1, 0.95), *others])


@pytest.fixture
def tracker():
    tracker = Tracker()
    play(tracker, 10)
    return tracker


def test_each_person_on_a_map_is_one_detection():
    people = np.array([[0.6, 0.0], [3.0, -0.5], [3.1, 0.4], [7.0, 0.1]])
    found = np.array(sorted(detect(target_map(people, True))))
    np.testing.assert_allclose(found, np.column_stack([people, np.ones(4)]), atol=0.02)
    assert detect(target_map(people[:0], True)) == []


def test_two_who_share_a_peak_are_two_detections():
    near, far = sorted(detect(target_map(np.array([[3.0, 0.1], [3.25, 0.1]]), True)))
    assert min(near.score, far.score) > 0.95
    assert (near.range_m, far.range_m) == pytest.approx((3.0, 3.25), abs=0.08)


def test_a_walker_is_counted_within_2_s_and_gone_within_5_s(tracker):
    ids = play(tracker, 4, lambda time_s: [(1 + time_s, 0.2, 0.9)])
    assert ids[7:] == [[1]] * 9
    assert tracker.counted[0].speed_m_s == pytest.approx(1, abs=0.1)
    assert play(tracker, 4)[-1] == []


def test_two_who_cross_keep_their_tracks(tracker):
    ids = play(tracker, 8, lambda time_s: [(1 + time_s * 0.7, 0.1, 0.95), (7 - time_s * 0.7, 0.15, 0.95)])
    assert ids[10:] == [[1, 2]] * 22
    assert max(tracker.counted, key=lambda track: track.range_m).id == 1


def test_the_count_is_not_capped(tracker):
    crowd = [(range_m, azimuth, 0.95) for range_m in (2, 3.5, 5, 6.5) for azimuth in (-0.5, 0, 0.5)]
    assert len(play(tracker, 5, lambda _: crowd)[-1]) == 12


def test_a_sitter_who_falls_silent_stays_counted_but_not_for_ever(tracker):
    walks_in_and_sits(tracker)
    assert play(tracker, 330)[-1] == [1]
    assert play(tracker, 1800)[-1] == []


def test_a_held_sitter_who_gets_up_is_the_same_person(tracker):
    walks_in_and_sits(tracker)
    play(tracker, 60)
    assert play(tracker, 4, lambda time_s: [(4.1 + time_s, 0.1, 0.95)]) == [[1]] * 16
    assert play(tracker, 5)[-1] == []


def test_a_brief_ghost_is_not_held(tracker):
    walks_in_and_sits(tracker)
    play(tracker, 3, lambda _: [(3, 0.1, 0.95), (6, -0.4, 0.9)])
    assert play(tracker, 20, lambda _: [(3, 0.1, 0.95)])[-1] == [1]


def test_a_doubtful_spot_that_never_moves_is_not_counted(tracker):
    assert not any(play(tracker, 120, lambda _: [(4, 0.3, 0.4)]))


def confidences(tracker):
    """With one clear person, and then with an undecided map."""
    play(tracker, 10, lambda _: [(3, 0.1, 0.98)])
    sure = tracker.confidence(SETTINGS)
    play(tracker, 10, lambda _: [(3, 0.1, 0.6), (5, 0.4, 0.4), (6, -0.4, 0.4)])
    return sure, tracker.confidence(SETTINGS)


def test_confidence_is_lower_when_the_map_is_undecided(tracker):
    sure, undecided = confidences(tracker)
    assert sure > 0.8 and undecided < sure - 0.2


@pytest.mark.xfail(reason="the calibration gives it 0.7", strict=True)
def test_an_undecided_map_is_uncertain_enough_for_the_log(tracker):
    assert confidences(tracker)[1] < 0.6


@pytest.mark.parametrize(
    ("mount", "elevation", "expected_m"),
    [
        (Mount(), None, (1, 8**0.5)),
        (Mount(height_m=3, tilt_deg=20), None, (1, 2)),
        (Mount(x_m=5, y_m=1, height_m=3, facing_deg=90), None, (7, 0)),
        (Mount(height_m=3, tilt_deg=90), -2 / 3, (1, -2)),
    ],
)
def test_a_place_on_the_floor(mount, elevation, expected_m):
    assert Floor(mount).place_m(Detection(3, 1 / 3, 1), elevation) == pytest.approx(expected_m)


def test_what_lies_outside_the_bounds_is_not_in_the_room():
    floor = Floor(Mount(), Bounds(-2, 2, 0, 4))
    assert [floor.contains(Detection(*place, 1), None) for place in [(4.1, 0), (5, 0), (3, 0.9)]] == [
        True,
        False,
        False,
    ]


def test_a_visitor_does_not_take_the_track_of_someone_who_sat_down_and_faded(tracker):
    play(tracker, 3, lambda time_s: [(6 - time_s, 0.1, 0.95)])
    play(tracker, 1.5, lambda _: [(3, 0.1, 0.95)])
    play(tracker, 30)
    assert play(tracker, 3, lambda time_s: [(7 - time_s, -0.6, 0.95)])[-1] == [1, 2]


def test_a_gap_is_no_evidence():
    tracker = Tracker()
    for elapsed_s in (0.25, 4.75):
        tracker.update([], SETTINGS, elapsed_s)
    assert tracker.age_s < SETTINGS.settle_s
    play(tracker, 10)
    tracker.update([Detection(3, 0, 0.7)], SETTINGS, 5)
    assert not tracker.counted


@pytest.mark.parametrize(("doors", "held"), [([], True), ([(3.2, 0.1)], False)])
def test_someone_who_pauses_at_a_known_door_and_vanishes_has_left(tracker, doors, held):
    tracker.known_doors = doors
    play(tracker, 3, lambda time_s: [(6 - time_s, 0.1, 0.95)])
    play(tracker, 2 * SETTINGS.still_s, lambda _: [(3, 0.1, 0.95)])
    assert bool(play(tracker, 10)[-1]) == held


def test_a_person_is_placed_at_their_trunk_and_not_at_an_arm_or_a_neighbour(tracker):
    play(tracker, 8, lambda _: [(2, 0.2, 1), (2, -0.3, 1)])
    places = np.array([(2, 0.0)] * 10 + [(2, 0.3)] * 5 + [(2, -0.3)] * 30 + [(4, 0.3)] * 30)
    for _ in range(5):
        centre_on_points(tracker.counted, places)
    assert sorted(track.trunk.azimuth for track in tracker.counted) == pytest.approx([-0.3, 0], abs=0.01)
