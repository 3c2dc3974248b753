import msgspec
import numpy as np
import pytest

from edge.counting.classifier.grid import (
    MACRO_SPEED_EDGES_M_S,
    MAP_ROWS,
    MAPS,
    MICRO_SPEED_EDGES_M_S,
    Grid,
    antenna_pairs,
)
from edge.counting.evidence.grid import RANGE_AXIS_M
from edge.radar import Frame, FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, read_profile

REFERENCE = msgspec.structs.replace(REFERENCE_PROFILE, adc_range=None, bandwidth_hz=1e9)
FINE = msgspec.structs.replace(REFERENCE, bandwidth_hz=3e9, samples=256, chirps=32, chirp_period_s=5e-4)
TI = read_profile(FIRMWARE_CFG / "awr1843_room.cfg")


def last_rdi(profile, range_m=3.0, speed_m_s=0.85, sine=0.0, amplitude=3.0, gain=10.0, frames=1):
    """A point target in white noise, written out from the radar equation's phase alone."""
    random = np.random.default_rng(0)
    front_end = FrontEnd(profile)
    beat = range_m / profile.range_resolution_m * np.arange(profile.samples) / profile.samples
    steering = np.array(profile.antenna_positions_m)[:, 0, None, None] * sine / profile.wavelength_m
    for number in range(frames):
        times_s = (
            number * profile.frame_period_s + np.arange(profile.chirps)[:, None] * profile.chirp_period_s
        )
        echo = amplitude * np.exp(
            2j * np.pi * (beat + 2 * speed_m_s * times_s / profile.wavelength_m + steering)
        )
        samples = gain * (echo + random.normal(size=echo.shape) + 1j * random.normal(size=echo.shape))
        rdi = front_end.process(Frame(samples if profile.complex_samples else samples.real, number, 0.0))
    assert rdi.fault is None
    return rdi


def snapshot(profile, gates=(), **target):
    return Grid(profile, profile.range_bins, gates).snapshot(last_rdi(profile, **target))


def peak(snapshot, name):
    start = MAPS.index(name) * MAP_ROWS
    plane = snapshot[start : start + MAP_ROWS]
    return np.unravel_index(plane.argmax(), plane.shape)


@pytest.mark.parametrize("profile", [REFERENCE, FINE, TI])
@pytest.mark.parametrize("speed_m_s", [0.85, -1.7])
def test_a_target_lands_at_its_range_and_speed_on_any_profile(profile, speed_m_s):
    row, cell = peak(snapshot(profile, speed_m_s=speed_m_s), "macro_speed")
    assert RANGE_AXIS_M[cell] == pytest.approx(3.0)
    assert MACRO_SPEED_EDGES_M_S[row] < speed_m_s < MACRO_SPEED_EDGES_M_S[row + 1]


def test_a_creeping_target_lands_in_the_micro_map():
    row, cell = peak(snapshot(REFERENCE, speed_m_s=0.0065, frames=64), "micro_speed")
    assert RANGE_AXIS_M[cell] == pytest.approx(3.0)
    assert MICRO_SPEED_EDGES_M_S[row] < 0.0065 < MICRO_SPEED_EDGES_M_S[row + 1]


@pytest.mark.parametrize("profile", [REFERENCE, TI])
@pytest.mark.parametrize(("sine", "row"), [(-0.56, 3), (0.31, 10)])
def test_azimuth_rows_are_eighths_of_the_sine(profile, sine, row):
    assert peak(snapshot(profile, sine=sine), "macro_azimuth") == (row, 20)


def test_without_antenna_positions_no_angle_is_used():
    blind = msgspec.structs.replace(REFERENCE, antenna_positions_m=None)
    result = Grid(blind, blind.range_bins).snapshot(last_rdi(REFERENCE))
    assert not result[2 * MAP_ROWS : -2].any()
    assert result[:MAP_ROWS].max() > 1


def test_angles_never_pair_two_transmitters():
    pairs, _ = antenna_pairs(TI, 0)
    assert pairs == [(1, 0), (2, 1), (3, 2), (5, 4), (6, 5), (7, 6)]


def test_gain_does_not_matter():
    np.testing.assert_allclose(
        snapshot(REFERENCE, gain=2, frames=8), snapshot(REFERENCE, gain=900, frames=8), atol=0.01
    )


@pytest.mark.parametrize("frames", [3, 20, 64])
def test_noise_alone_leaves_both_maps_nearly_empty_while_the_micro_window_fills(frames):
    result = snapshot(REFERENCE, speed_m_s=0, frames=frames)
    assert result[: 2 * MAP_ROWS].mean() < 0.02


def test_a_range_gate_hides_what_lies_in_it():
    gated = snapshot(REFERENCE, gates=[(2.5, 3.5)])
    inside = (RANGE_AXIS_M >= 2.5) & (RANGE_AXIS_M <= 3.5)
    assert not gated[:, inside].any()
    np.testing.assert_array_equal(gated[:, RANGE_AXIS_M > 3.7], snapshot(REFERENCE)[:, RANGE_AXIS_M > 3.7])


@pytest.mark.parametrize("bins", [1, 2, 30])
def test_a_cropped_rdi_watches_only_its_own_range(bins):
    grid = Grid(REFERENCE, bins)
    assert grid.watched.sum() == bins
    assert np.isfinite(grid.snapshot(last_rdi(REFERENCE))).all()
