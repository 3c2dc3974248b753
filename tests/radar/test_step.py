from dataclasses import replace

import numpy as np

from edge.radar import FrontEnd, PointFrame, PointProfile, Stepper
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import simulate_room

POINTS = PointProfile(frame_period_s=0.1)


def point_frame(number, points=1):
    return PointFrame(np.tile(np.float32([0, number, 0, 0, 1]), (points, 1)), number, number / 10)


def steps_of(profile, frames, **options):
    return list(filter(None, map(Stepper(profile, **options).feed, frames)))


def test_a_step_is_the_first_valid_frame_of_its_interval_and_has_that_frames_maps():
    frames = list(simulate_room(REFERENCE_PROFILE, 1, 1, 1))
    for number in (2, 5, 6):
        frames[number] = replace(frames[number], samples=0 * frames[number].samples)
    steps = steps_of(REFERENCE_PROFILE, frames)
    assert [(step.number, bool(step.fault)) for step in steps] == [
        (number, number == 5) for number in (0, 5, 7, 10, 15)
    ]
    every = list(map(FrontEnd(REFERENCE_PROFILE).process, frames))
    assert all(np.array_equal(step.values, every[step.number].values) for step in steps)


def test_a_point_step_has_every_point_since_the_last_and_counts_empty_frames():
    steps = steps_of(POINTS, [point_frame(number, points=number % 2) for number in range(9)])
    assert [(step.number, step.frames, step.points[:, 1].tolist()) for step in steps] == [
        (0, 1, []),
        (3, 3, [1, 3]),
        (5, 2, [5]),
        (8, 3, [7]),
    ]


def test_points_from_before_a_silence_or_a_restart_and_beyond_the_crop_are_left_out():
    steps = steps_of(POINTS, map(point_frame, (0, 1, 50, 51, 0, 1, 2, 3)), max_range_m=2.5)
    assert [(step.number, step.frames, step.points[:, 1].tolist()) for step in steps] == [
        (0, 1, [0]),
        (50, 1, []),
        (0, 1, [0]),
        (3, 3, [1, 2]),
    ]


def test_a_frame_with_a_nan_is_a_fault():
    frame = point_frame(0)
    frame.points[0, 2] = np.nan
    (step,) = steps_of(POINTS, [frame])
    assert (step.fault, len(step.points)) == ("not_finite", 0)
