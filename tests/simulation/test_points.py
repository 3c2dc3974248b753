from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from typer.testing import CliRunner

import edge
from edge.cli.app import build_app
from edge.radar import Mount, PointProfile
from edge.recordings.labels import read_labels
from edge.simulation import ONLY_BREATHING, WALKING, Habits, random_site, simulate_points
from edge.simulation.floor_plan import FloorPlan
from edge.simulation.people.traffic import Crowd

PROFILE = PointProfile(frame_period_s=0.1, mount=Mount(height_m=2, tilt_deg=15))


def room_of(seconds, seed, people, habits=WALKING, **firmware):
    room = simulate_points(PROFILE, seconds, seed, people, habits=habits)
    site = replace(room.site, fans=0, curtains=0, pets=0)
    return replace(room, site=site, firmware=replace(room.firmware, **firmware))


def test_every_pass_gives_the_same_frames():
    room = room_of(25, 1, 2)
    first, second = list(room), list(room)
    assert [frame.number for frame in first] == list(range(250))
    assert all(np.array_equal(a.points, b.points) for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_points_lie_about_the_walker_and_move_with_them(seed):
    frames = list(room_of(20, seed, 1, clutter_removal=True, points_per_s=300, max_speed_m_s=4))
    range_m = np.array([frame.places[0, 0] for frame in frames])
    near, errors_m_s = [], []
    for frame, own_m, speed_m_s in zip(frames, range_m, np.gradient(range_m, 0.1), strict=True):
        is_near = abs(np.linalg.norm(frame.points[:, :3], axis=1) - own_m) < 0.4
        near += is_near.tolist()
        errors_m_s += (frame.points[is_near, 3] - speed_m_s).tolist()
    assert 0.3 < np.mean(near) < 1
    assert np.median(np.abs(errors_m_s)) < 0.4


def test_furniture_gives_still_points_only_without_clutter_removal():
    def still_points_a_frame(removal):
        room = room_of(10, 2, 0, clutter_removal=removal, reports_zero_speed=True)
        return np.mean([np.count_nonzero(frame.points[:, 3] == 0) for frame in room])

    assert still_points_a_frame(False) > 2 > 10 * still_points_a_frame(True)


def test_a_sitter_falls_silent():
    room = room_of(600, 3, 1, ONLY_BREATHING, clutter_removal=True, silent_share=0.7, sitter_activity=0.3)
    heard_s = [
        frame.time_s
        for frame in room
        if np.count_nonzero(abs(np.linalg.norm(frame.points[:, :3], axis=1) - frame.places[0, 0]) < 0.3) > 1
    ]
    assert len(heard_s) > 20
    assert np.diff(heard_s).max() > 20


def test_walkers_keep_their_distance_and_stay_inside():
    site = replace(
        random_site(PROFILE, 4), width_m=5, depth_m=5, sensor_m=(2.5, 0.05, 2), personal_space_m=0.6
    )
    crowd = Crowd(FloorPlan(site), WALKING, [(0, 6)], np.random.default_rng(0))
    walks = [crowd.stances(person) for person in crowd.present(0, 60)]
    places = np.array([[complex(*next(walk)[:2]) for walk in walks] for _ in range(240)])
    gaps_m = np.array([abs(a - b) for a, b in combinations(places.T, 2)])
    assert np.mean(gaps_m.min(axis=0) < 0.35) < 0.02
    assert 0 < min(places.real.min(), places.imag.min()) < max(places.real.max(), places.imag.max()) < 5


def test_the_command_writes_points_with_their_counts(tmp_path):
    out = tmp_path / "room.mcap"
    arguments = ["simulate", "--points", "--out", str(out), "--seconds", "12", "--people", "0:1,6:2"]
    assert CliRunner().invoke(build_app(), arguments).exit_code == 0
    recording = edge.open_recording(out)
    assert isinstance(recording.profile, PointProfile)
    assert sum(len(frame.points) for frame in recording) > 100
    assert [label.count for label in read_labels(tmp_path / "room.labels.csv")] == [1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_someone_who_exercises_stays_in_place_and_gives_moving_points_throughout(seed):
    frames = list(
        room_of(20, seed, 1, Habits(exercise=1), points_per_s=300, speed_step_m_s=0.05, speed_spill=0)
    )
    range_m = np.array([frame.places[0, 0] for frame in frames])
    assert np.ptp(range_m) < 1
    for part in np.split(np.arange(200), 4):
        points = np.concatenate([frames[index].points for index in part])
        is_near = abs(np.linalg.norm(points[:, :3], axis=1) - range_m.mean()) < 0.6
        assert np.sum(is_near & (abs(points[:, 3]) > 0.07)) > 20


def test_without_peak_grouping_a_slow_mover_spills_into_both_neighbouring_speeds():
    def shares(speed_spill):
        room = room_of(
            20,
            1,
            1,
            ONLY_BREATHING,
            silent_share=0,
            sitter_activity=0.5,
            clutter_removal=True,
            reports_zero_speed=True,
            points_per_s=900,
            speed_step_m_s=0.35,
            speed_spill=speed_spill,
        )
        speeds_m_s = np.concatenate([frame.points[:, 3] for frame in room])
        return np.mean(speeds_m_s < 0), np.mean(speeds_m_s > 0)

    assert max(shares(0)) < 0.15 < 0.25 < min(shares(1))
