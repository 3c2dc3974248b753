"""A few rooms each, to catch a broken recipe or wrong weights. The benchmarks measure how good it is."""

from dataclasses import replace

import numpy as np
import pytest

import edge
from edge.counting import SensorMemory, count_frames, load_counting_model
from edge.radar import FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import ONLY_BREATHING, WALKING, random_site, simulate_room
from trainer.counting.detector.scenes import labelled_steps

MODEL = load_counting_model(None, "cpu")


def play(profile, rdis, gates=()):
    """Times, and counts with NaN for unknown."""
    memory = SensorMemory(profile, gates)
    rows = [(rdi.time_s, count_frames(MODEL, [(memory, rdi)])[0].count) for rdi in rdis]
    return np.array(rows, float).T


def simulate(seconds, seed, people, habits=None, gates=(), **site):
    site = replace(random_site(REFERENCE_PROFILE, seed), **site)
    room = simulate_room(REFERENCE_PROFILE, seconds, seed, people, habits=habits, site=site)
    return play(REFERENCE_PROFILE, (step for step, _ in labelled_steps(room)), gates)


@pytest.mark.parametrize("seed", range(4))
def test_someone_who_only_breathes_never_reads_empty(seed):
    times_s, counts = simulate(40, seed, 1, ONLY_BREATHING)
    assert not (counts == 0).any()
    assert (counts[times_s >= 5] > 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_fan_and_spikes_leave_a_room_empty(seed):
    times_s, counts = simulate(40, seed, 0, fans=1, pets=0, spikes_per_hour=600)
    assert (counts[times_s >= 5] == 0).all()


def test_it_follows_people_in_and_out():
    times_s, counts = simulate(65, 0, [(0, 0), (10, 1), (22, 2), (36, 1), (50, 0)], WALKING)
    assert [counts[times_s >= time_s][0] for time_s in (7, 13, 25, 39, 60)] == [0, 1, 2, 1, 0]


def test_a_crowd_reads_higher_than_a_few_and_tops_out_at_eight():
    few, crowd = (np.nanmedian(simulate(20, people, people)[1]) for people in (3, 12))
    many = np.nanmedian([np.nanmedian(simulate(20, seed, 7)[1]) for seed in (7, 8, 9)])
    assert (abs(few - 3) <= 1, abs(many - 7) <= 2, crowd) == (True, True, 8)


def test_people_in_an_excluded_range_are_not_counted():
    times_s, counts = simulate(10, 0, 2, WALKING, gates=[(0, 100)])
    assert (counts[times_s >= 5] == 0).all()


@pytest.mark.parametrize("name", ["busy_room", "one_walks_away", "near_still_3rx"])
def test_real_clips_read_occupied_after_their_first_second(real_data, name):
    recording = edge.open_recording(real_data / "radar/infineon" / name)
    times_s, counts = play(recording.profile, map(FrontEnd(recording.profile).process, recording))
    assert (counts[times_s >= 1] > 0).all()
    if name != "busy_room":
        assert np.mean(counts[times_s >= 1] == 1) >= 0.9
