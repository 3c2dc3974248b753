"""The shipped weights, in rooms whose mechanisms training never saw. The benchmarks measure more."""

from dataclasses import replace

import numpy as np
import pytest

import edge
from benchmarks.counted_steps import Played, count_steps, numbers, shipped
from edge.counting import SensorMemory, count_frames
from edge.radar import PointProfile
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, read_profile
from edge.recordings.labels import read_labels
from edge.replay.playback import replay
from edge.simulation import ONLY_BREATHING, WALKING, random_site, simulate_points, simulate_room
from edge.stream.packing import received_steps
from trainer.counting.detector.scenes import labelled_steps, with_unseen_mechanisms

TI = read_profile(FIRMWARE_CFG / "iwr6843_room.cfg")
POINTS = PointProfile(frame_period_s=0.1)
SENSORS = pytest.mark.parametrize(
    "profile", [REFERENCE_PROFILE, TI, POINTS], ids=["Infineon", "TI", "points"]
)


def room_of(profile, seconds, seed, people, habits=WALKING, **changes):
    """A room of 6 by 6 m with the sensor on a wall, and nothing else that moves unless `changes` say so."""
    wall = {
        "width_m": 6,
        "depth_m": 6,
        "sensor_m": (3, 0.05, 1.8),
        "yaw_rad": 0,
        "tilt_rad": 0.2,
        "table": False,
    }
    site = with_unseen_mechanisms(random_site(profile, seed))
    site = replace(site, **{**wall, "fans": 0, "curtains": 0, "pets": 0, **changes})
    simulate = simulate_points if profile is POINTS else simulate_room
    return simulate(profile, seconds, seed, people, site=site, habits=habits)


@pytest.mark.parametrize("seed", range(4))
def test_someone_who_only_breathes_never_reads_empty(seed):
    played = Played.of(room_of(REFERENCE_PROFILE, 30, seed, 1, ONLY_BREATHING))
    assert not (played.reported == 0).any()
    assert (played.after(5).reported > 0).all()


@SENSORS
def test_a_fan_and_spikes_leave_a_room_empty(profile):
    for seed in range(3):
        room = room_of(profile, 20, seed, 0, fans=1, spikes_per_hour=600)
        assert (Played.of(room).after(5).reported == 0).all()


def missed(*values, because):
    """A case that the shipped weights get wrong. Strict, so that better weights must remove the mark."""
    return pytest.param(*values, marks=pytest.mark.xfail(reason=because, strict=True))


@pytest.mark.parametrize(
    "profile",
    [
        missed(REFERENCE_PROFILE, because="the second person is counted late"),
        TI,
        missed(POINTS, because="someone who left is held"),
    ],
    ids=["Infineon", "TI", "points"],
)
def test_it_follows_people_in_and_out(profile):
    played = Played.of(room_of(profile, 50, 0, [(0, 0), (8, 1), (18, 2), (28, 1), (40, 0)]))
    for start_s, end_s, people in [(5, 7, 0), (10, 17, 1), (21, 27, 2), (36, 39, 1), (45, 50, 0)]:
        span = (played.times_s >= start_s) & (played.times_s < end_s)
        assert np.mean(played.reported[span] == people) >= 0.9


@pytest.mark.parametrize("profile", [TI, POINTS], ids=["TI", "points"])
def test_people_are_reported_where_they_are(profile):
    played = Played.of(room_of(profile, 20, 1, 3)).after(5)
    assert all(len(count.people) == count.count for count in played.counts)
    assert np.mean(played.reported == 3) >= 0.8
    assert np.median(played.errors_m()) < 0.25


def test_a_crowd_is_counted_to_within_one():
    for seed, people in enumerate([5, 7]):
        assert abs(np.median(Played.of(room_of(TI, 20, seed, people)).after(5).reported) - people) <= 1


def test_a_range_gate_hides_the_person_inside_it_and_no_other():
    room = room_of(TI, 15, 2, 2, ONLY_BREATHING)
    steps, places = zip(*labelled_steps(room), strict=True)
    near_m, far_m = np.sort(places[-1][:, 0])
    assert far_m - near_m > 1

    def ranges_m(gates):
        memory = SensorMemory(TI, gates)
        return sorted(
            person.range_m
            for person in count_frames(shipped(), [(memory, step) for step in steps])[-1].people
        )

    assert ranges_m([]) == pytest.approx([near_m, far_m], abs=0.3)
    assert ranges_m([(far_m - 0.5, 100)]) == pytest.approx([near_m], abs=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_walls_and_furniture_that_give_points_leave_a_room_empty(seed):
    room = room_of(POINTS, 40, seed, 0)
    room = replace(room, firmware=replace(room.firmware, clutter_removal=False, reports_zero_speed=True))
    assert (Played.of(room).after(3).reported == 0).all()


@pytest.mark.parametrize("name", ["busy_room", "one_walks_away", "near_still_3rx"])
def test_real_clips_read_occupied_after_their_first_second(real_data, name):
    recording = edge.open_recording(real_data / "radar/infineon" / name)
    steps = list(received_steps(recording.profile, recording))
    counts = numbers(count_steps(recording.profile, steps))[[step.time_s >= 1 for step in steps]]
    assert (counts > 0).all()
    if name != "busy_room":
        assert np.mean(counts == 1) >= 0.9


@pytest.mark.parametrize("name", ["60ghz_002.csv", "77ghz_042.csv", "sits_with_wall_ghost"])
def test_one_real_person_among_ghosts_reads_as_one(real_data, name):
    (label,) = (
        each for each in read_labels(real_data / "radar/points/labels.csv") if each.recording.name == name
    )
    recording = edge.open_recording(label.recording)
    counts = numbers(result.count for result in replay(recording, shipped()))
    assert (
        np.mean(
            counts[(recording.timestamps_s >= label.start_s) & (recording.timestamps_s < label.end_s)] == 1
        )
        >= 0.98
    )
