import pytest

from trainer.counting.evaluate.scoring import GroupTally, Tally, energy_baseline, scores_of


def tally(*frames):
    result = Tally()
    for frame in frames:
        result.add(*frame)
    return result


def test_scores_worked_out_by_hand():
    scores = scores_of([("a", tally((2, 2, 0.9), (2, 3, 0.9), (2, 5, 0.3), (0, None, 0.0), (3, None, 0.0)))])
    assert (scores.frames, scores.accuracy, scores.within_one, scores.unknown) == (5, 0.2, 0.4, 0.4)
    assert scores.mae == pytest.approx((0 + 1 + 3 + 1 + 3) / 5)
    assert scores.calibration_error == pytest.approx((abs(1 - 1.8) + 0.3) / 3)
    assert scores.intervals == {}


def test_intervals_resample_groups_not_frames():
    right, wrong = tally((1, 1, 1.0, 1000)), tally((1, 2, 1.0, 1000))
    assert scores_of([("a", right), ("b", wrong)]).intervals["accuracy"] == (0, 1)
    halves = [(group, each) for group in "ab" for each in (right, wrong)]
    assert scores_of(halves).intervals["accuracy"] == (0.5, 0.5)


def test_the_energy_baseline_never_learns_from_the_group_that_it_scores():
    def group(count, level_db):
        return GroupTally([], [], {level_db: [10 * (count == each) for each in range(9)]})

    pairs = [
        ("a", group(0, 30)),
        ("b", group(0, 31)),
        ("c", group(1, 60)),
        ("d", group(1, 62)),
        ("e", group(2, 90)),
    ]
    assert energy_baseline(pairs).accuracy == 0.8
    assert energy_baseline(pairs[:1]) is None


def test_counts_above_eight_are_told_apart():
    scores = scores_of([("a", tally((3, None, 0.0), (12, 12, 1.0), (12, 9, 1.0))), ("b", tally((1, 1, 1.0)))])
    assert (scores.accuracy, scores.unknown, scores.mae) == (0.5, 0.25, 1.5)
