from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge.errors import RadarEdgeError
from edge.radar import FAULTS, Frame, FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import open_recording, read_profile
from edge.simulation import ONLY_BREATHING, WALKING, Fault, random_site, simulate_room

PROFILES = pytest.mark.parametrize(
    "profile", [REFERENCE_PROFILE, read_profile("firmware_cfg/iwr6843_room.cfg")], ids=["real", "complex"]
)


def rdis(profile, frames):
    front_end = FrontEnd(profile)
    return [front_end.process(frame) for frame in frames]


def faults(profile, frames):
    return [rdi.fault for rdi in rdis(profile, frames)]


def room(profile, seconds, people, seed=1, **options):
    site = replace(random_site(profile, seed), lost_frame_share=0, spikes_per_hour=0)
    return simulate_room(profile, seconds, seed, people, site=site, **options)


@PROFILES
@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize("people", [0, 2])
def test_each_fault_is_named_for_as_long_as_it_lasts(profile, kind, people):
    frames = room(profile, 0.6, people, faults=[Fault(kind, 0.19, 0.39)])
    assert faults(profile, frames) == [None] * 4 + [kind] * 4 + [None] * 4


SHORT_OR_SLOW = [
    msgspec.structs.replace(REFERENCE_PROFILE, **change)
    for change in ({"chirps": 4}, {"chirps": 8}, {"chirps": 16, "chirp_period_s": 3e-3}, {"samples": 64})
]


@pytest.mark.parametrize("profile", [*PROFILES.args[1], *SHORT_OR_SLOW], ids=lambda p: p.describe())
@pytest.mark.parametrize("echo", [0, 10, 1500], ids=["absorber", "hand", "metal"])
def test_a_cover_is_seen_from_start_up(monkeypatch, profile, echo):
    monkeypatch.setattr("edge.simulation.chirps.faults._COVER_ECHO", echo)
    for seed in range(5):
        found = set(faults(profile, room(profile, 0.2, 1, seed, faults=[Fault("covered")])))
        assert found == {"covered"} or (echo > 10 and found <= {"covered", "saturated"}), seed


@pytest.mark.parametrize("profile", SHORT_OR_SLOW, ids=lambda p: p.describe())
def test_a_crowd_that_fills_every_doppler_bin_is_no_cover(profile):
    for seed in range(6):
        assert set(faults(profile, room(profile, 0.2, 8, seed, habits=WALKING))) == {None}, seed


def test_a_cover_that_only_dims_the_walls_is_seen_against_their_usual_level():
    site = replace(random_site(REFERENCE_PROFILE, 1), fans=0, curtains=0, pets=0, snr_db=55, noise_codes=2)
    bright, dim = (
        list(simulate_room(REFERENCE_PROFILE, 0.3, 1, 0, site=replace(site, clutter_db=level)))
        for level in (10, -20)
    )
    assert set(faults(REFERENCE_PROFILE, dim)) == {None}
    assert set(faults(REFERENCE_PROFILE, bright + dim)[len(bright) :]) == {"covered"}


@PROFILES
def test_ordinary_rooms_have_no_fault(profile):
    for seed in range(24):
        assert set(faults(profile, room(profile, 0.8, [0, 0, 1, 8][seed % 4], seed))) == {None}, seed


def test_someone_right_at_the_sensor_is_no_cover():
    near = 0
    for seed in range(25):
        site = replace(random_site(REFERENCE_PROFILE, seed), sensor_m=(1.5, 0.3, 0.9), tilt_rad=0, yaw_rad=0)
        frames = list(simulate_room(REFERENCE_PROFILE, 0.3, seed, 1, site=site, habits=ONLY_BREATHING))
        near += frames[0].places[0, 0] < 0.65
        assert set(faults(REFERENCE_PROFILE, frames)) == {None}
    assert near >= 2


def test_real_recordings_have_no_fault(real_data):
    paths = [*(real_data / "radar/infineon").iterdir(), *(real_data / "radar/counted").glob("run*")]
    assert len(paths) > 90
    for recording in map(open_recording, paths):
        assert set(faults(recording.profile, recording)) == {None}, recording.path


@PROFILES
@pytest.mark.parametrize("chirp", [0, 1, 31, 63])
@pytest.mark.parametrize("people", [0, 3])
def test_a_glitched_chirp_leaves_both_maps_as_they_were(profile, chirp, people):
    # Loud enough that the people, and not the noise, fill the maps.
    site = replace(random_site(profile, 1), lost_frame_share=0, spikes_per_hour=0, snr_db=42)
    *before, last = simulate_room(profile, 0.5, 1, people, site=site, habits=WALKING)
    samples = last.samples.copy()
    samples[:, chirp] = np.random.default_rng(0).integers(0, 4096, samples[:, chirp].shape)
    kept = samples.copy()
    clean, repaired = (
        rdis(profile, [*before, frame])[-1] for frame in (last, replace(last, samples=samples))
    )
    assert repaired.fault is None
    assert np.array_equal(samples, kept)
    for channels in (slice(2), slice(2, 4)):
        wanted, found = clean.to_float()[:, channels], repaired.to_float()[:, channels]
        # The lost chirp's own noise cannot be rebuilt: in an empty room, that is all the difference.
        assert np.std(found - wanted) < (0.15 if people else 0.3) * np.std(wanted)


@pytest.mark.parametrize("kind", FAULTS)
def test_the_micro_window_takes_a_faulty_frame_as_lost(kind):
    frames = list(room(REFERENCE_PROFILE, 0.6, 1, faults=[Fault(kind, 0.29, 0.34)]))
    seen, without = rdis(REFERENCE_PROFILE, frames), rdis(REFERENCE_PROFILE, frames[:6] + frames[7:])
    assert seen[6].fault == kind
    assert not seen[6].values.any()
    assert np.array_equal(seen[-1].to_float(), without[-1].to_float())


def test_a_dead_antenna_a_stuck_double_buffer_and_huge_values_are_faults():
    first, second = room(REFERENCE_PROFILE, 0.1, 1)
    assert faults(REFERENCE_PROFILE, [first, second] * 2) == [None, None, "repeated", "repeated"]
    dead = first.samples.copy()
    dead[1] = 2048
    damaged = [Frame(samples, 0, 0) for samples in (dead, first.samples * 1e300, first.samples * np.inf)]
    assert faults(REFERENCE_PROFILE, damaged) == ["constant", "not_finite", "not_finite"]


@pytest.mark.parametrize("chirps", [1, 2, 5, 8])
def test_short_frames_are_judged_too(chirps):
    profile = msgspec.structs.replace(REFERENCE_PROFILE, chirps=chirps)
    frames = room(profile, 0.2, 1, faults=[Fault("constant", 0.09)])
    assert faults(profile, frames) == [None, None, "constant", "constant"]


def test_a_frame_of_another_profile_is_an_error():
    with pytest.raises(RadarEdgeError, match="profile"):
        FrontEnd(REFERENCE_PROFILE).process(Frame(np.zeros((1, 64, 128)), 0, 0))
