import tracemalloc
from dataclasses import replace
from itertools import islice

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, FrontEnd, RdiProcessor
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import ONLY_BREATHING, WALKING, Fault, Habits, Traffic, random_site, simulate_room

ONE_RX = msgspec.structs.replace(REFERENCE_PROFILE, rx=1, antenna_positions_m=None, frame_period_s=0.1)
TDM = ChirpProfile(
    start_frequency_hz=77e9,
    bandwidth_hz=1e9,
    sample_rate_hz=4e6,
    samples=63,
    chirps=32,
    rx=2,
    tx=2,
    chirp_period_s=2e-4,
    frame_period_s=0.1,
    complex_samples=True,
    antenna_positions_m=tuple((index * 0.00193, 0.0) for index in range(4)),
)
IMPULSE = msgspec.structs.replace(
    ONE_RX, start_frequency_hz=5.8e9, bandwidth_hz=2e9, chirps=8, chirp_period_s=0.025, frame_period_s=0.2
)


def quiet_site(profile, seed=1, **changes):
    calm = {"fans": 0, "curtains": 0, "pets": 0, "spikes_per_hour": 0, "lost_frame_share": 0, "drift": 0.002}
    wall = {"sensor_m": (2.5, 0.05, 1.4), "yaw_rad": 0, "tilt_rad": 0, "width_m": 5, "depth_m": 5}
    return replace(random_site(profile, seed), **{**calm, **wall, "snr_db": 45, "noise_codes": 3, **changes})


def free_space(profile):
    bounces = ["wall_reflection", "furniture_reflection", "reverberation", "ringing"]
    return quiet_site(profile, clutter_db=-30, **dict.fromkeys(bounces, 0))


def power(room):
    """(frame, macro or micro, doppler, range)"""
    processor = RdiProcessor(room.profile)
    squares = np.array([(processor.process(frame) ** 2).mean(axis=0) for frame in room])
    return squares[:, 0::2] + squares[:, 1::2]


def test_a_seed_fixes_the_frames_however_long_the_scene():
    room = simulate_room(ONE_RX, 4, seed=3)
    first, again, longer = list(room), list(room), simulate_room(ONE_RX, None, seed=3)
    for frames in zip(first, again, longer, strict=False):
        assert all(np.array_equal(frames[0].samples, frame.samples) for frame in frames)
    other = next(iter(simulate_room(ONE_RX, 4, seed=4, site=room.site)))
    assert not np.array_equal(first[0].samples, other.samples)


@pytest.mark.parametrize("profile", [REFERENCE_PROFILE, TDM, IMPULSE])
def test_a_walker_shows_at_their_range(profile):
    room = simulate_room(profile, 8, 2, 1, site=free_space(profile), habits=WALKING)
    found_m = profile.range_axis_m[power(room)[:, 0, :, 2:].sum(axis=1).argmax(axis=1) + 2]
    assert np.median(np.abs(found_m - [frame.places[0, 0] for frame in room])) < 0.2


@pytest.mark.parametrize("profile", [REFERENCE_PROFILE, TDM])
def test_a_walker_shows_at_their_speed_and_angle(profile):
    room = simulate_room(profile, 20, 2, 1, site=free_space(profile), habits=WALKING)
    processor, speeds, sines = RdiProcessor(profile), [], []
    right, left = (0, 2) if profile.tx == 1 else (1, 0)
    for frame in room:
        maps = processor.macro(frame)[..., 2:]
        weight = (np.abs(maps) ** 2).sum(axis=(0, 2))
        speeds.append(weight @ profile.velocity_axis_m_s / weight.sum())
        sines.append(np.vdot(maps[right], maps[left]))
    range_m, azimuth_rad = np.array([frame.places[0] for frame in room]).T
    slope = np.polyfit(np.gradient(range_m, profile.frame_period_s), speeds, 1)[0]
    assert slope == pytest.approx(1, abs=0.2)
    agreement = np.mean(np.exp(1j * (np.angle(sines) - np.pi * np.sin(azimuth_rad))))
    assert abs(agreement) > 0.9


def test_breathing_shows_in_the_micro_map_and_an_empty_room_is_dark():
    site = quiet_site(ONE_RX)
    breathing = simulate_room(ONE_RX, 8, 1, 1, site=site, habits=ONLY_BREATHING)
    places = np.array([frame.places[0] for frame in breathing])
    assert np.ptp(places[:, 0]) < 0.02
    cell = round(places[0, 0] / ONE_RX.range_resolution_m)
    near = slice(cell - 1, cell + 2)
    empty = power(simulate_room(ONE_RX, 8, 1, 0, site=site))[-1, 1, :, near].max()
    assert power(breathing)[-1, 1, :, near].max() > 300 * empty


@pytest.mark.parametrize(
    ("change", "which"), [({"fans": 2}, 0), ({"curtains": 2}, 1), ({"pets": 1}, 1), ({"drift": 0.06}, 1)]
)
def test_nuisances_show_in_an_empty_room(change, which):
    def level(**changes):
        maps = power(simulate_room(ONE_RX, 7, 1, 0, site=quiet_site(ONE_RX, reach_m=4, **changes)))
        return maps[-5:, which, :, 3:].mean(axis=0).max()

    assert level(**change) > 5 * level()


def test_bounces_and_occlusion_do_what_their_knobs_say():
    def by_range(site, people):
        return power(simulate_room(ONE_RX, 6, 5, people, site=site, habits=WALKING))[:, 0].sum(axis=(0, 1))

    bare = free_space(ONE_RX)
    for knob in ("wall_reflection", "reverberation", "ringing"):
        assert by_range(replace(bare, **{knob: 0.5}), 1)[38:44].sum() > 2 * by_range(bare, 1)[38:44].sum()
    hidden, clear = (by_range(replace(bare, occlusion=share), 8) for share in (0.9, 0))
    assert hidden[22:32].sum() < 0.8 * clear[22:32].sum()


def test_the_count_flips_as_people_pass_the_door():
    schedule = [(0, 0), (3, 1), (9, 2), (20, 1), (28, 0)]
    frames = list(simulate_room(ONE_RX, 32, 7, schedule, site=quiet_site(ONE_RX)))
    assert [frame.count for frame in frames] == [0] * 30 + [1] * 60 + [2] * 110 + [1] * 80 + [0] * 40
    assert frames[279].places[0] == pytest.approx(frames[30].places[0], abs=0.3)
    alone_m = np.array([frame.places[0, 0] for frame in frames[200:280]])
    assert np.abs(np.diff(alone_m)).max() < 2.0 * ONE_RX.frame_period_s


def test_traffic_changes_by_one_within_its_limit():
    tiny = msgspec.structs.replace(ONE_RX, chirps=4, samples=32, frame_period_s=0.25)
    counts = [frame.count for frame in simulate_room(tiny, 200, 1, Traffic(start=2, most=3, mean_stay_s=6))]
    assert counts[0] == 2
    assert set(counts) == {0, 1, 2, 3}
    assert np.abs(np.diff(counts)).max() == 1


def test_lost_frames_leave_gaps_in_the_numbers():
    frames = list(simulate_room(ONE_RX, 20, 1, 0, site=quiet_site(ONE_RX, lost_frame_share=0.2)))
    assert 140 < len(frames) < 180
    assert all(frame.time_s == pytest.approx(frame.number * 0.1) for frame in frames)


def test_an_endless_room_keeps_to_constant_memory():
    tiny = msgspec.structs.replace(ONE_RX, chirps=4, samples=32, frame_period_s=0.25)
    frames = iter(simulate_room(tiny, None, 1, Traffic(most=2, mean_stay_s=3)))
    sum(1 for _ in islice(frames, 64))
    tracemalloc.start()
    sum(1 for _ in islice(frames, 1600))
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 1e6


@pytest.mark.parametrize("profile", [ONE_RX, TDM, IMPULSE])
def test_the_fast_path_gives_the_maps_of_the_whole_one(profile):
    site = quiet_site(profile, snr_db=62, noise_codes=1.2, lost_frame_share=0.05)
    room = simulate_room(profile, 40 * profile.frame_period_s, 1, 3, site=site)
    front_end = FrontEnd(profile)
    whole = {frame.number: front_end.process(frame) for frame in room}
    kept = list(room.rdi_frames(lambda number: number % 5 == 0))
    assert [rdi.number for rdi, _ in kept] == [number for number in whole if number % 5 == 0]
    fast, slow = kept[-1][0].to_float(), whole[kept[-1][0].number].to_float()
    assert np.std((fast - slow)[:, 2:]) < 0.05 * np.std(slow[:, 2:])


@settings(max_examples=30)
@given(
    samples=st.integers(2, 70),
    chirps=st.integers(1, 13),
    tx=st.integers(1, 3),
    complex_samples=st.booleans(),
    bandwidth_hz=st.sampled_from([1e8, 1e9, 5.5e9]),
    chirp_period_s=st.sampled_from([1e-4, 0.013]),
    frame_period_s=st.sampled_from([0.005, 0.2, 7.0]),
    seed=st.integers(0, 1000),
)
def test_any_profile_gives_valid_codes(seed, **fields):
    profile = msgspec.structs.replace(ONE_RX, **fields)
    for frame in simulate_room(profile, 3 * profile.frame_period_s, seed, 2):
        assert frame.samples.shape == profile.frame_shape
        assert np.iscomplexobj(frame.samples) == profile.complex_samples
        assert 0 <= frame.samples.real.min() <= frame.samples.real.max() <= 4095
        assert frame.count == 2


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: simulate_room(ONE_RX, 0), "cannot last"),
        (lambda: simulate_room(ONE_RX, float("nan")), "cannot last"),
        (lambda: simulate_room(ONE_RX, 1, -1), "seed"),
        (lambda: simulate_room(ONE_RX, 1, people=33), "0 to 32 people"),
        (lambda: simulate_room(ONE_RX, 1, people=-1), "0 to 32 people"),
        (lambda: simulate_room(ONE_RX, 1, people=[(0, 5), (1, -1)]), "not -1"),
        (lambda: simulate_room(ONE_RX, 1, people=[(1, 1)]), "start at 0"),
        (lambda: simulate_room(ONE_RX, 1, people=[(0, 1), (5, 2), (5, 3)]), "must rise"),
        (lambda: Habits(), "share above 0"),
        (lambda: Fault("rain"), "covered"),
        (lambda: Fault("covered", 3, 2), "before it ends"),
    ],
)
def test_bad_requests_name_the_cause(make, cause):
    with pytest.raises(RadarEdgeError, match=cause):
        make()
