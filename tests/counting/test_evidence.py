from dataclasses import replace

import numpy as np
import pytest

from edge.counting.evidence.from_points import POINT_RECIPE, PointEvidence
from edge.counting.evidence.from_rdis import LEVELS_PER_NEPER, RDI_RECIPE, RdiEvidence
from edge.counting.evidence.grid import AZIMUTH_AXIS, NO_ANGLE_COLUMN, RANGE_AXIS_M
from edge.counting.tracking.detections import Detection
from edge.counting.tracking.floor import elevation_near
from edge.radar import ChirpProfile, Frame, FrontEnd, PointProfile, PointStep

HALF_WAVE_M = 0.0025
ROW = [(0, 0), (1, 0), (2, 0), (3, 0)]
ARRAYS = {
    "row of 8": (ROW, [(0, 0), (4, 0)]),
    "ISK": (ROW, [(0, 0), (2, 1), (4, 0)]),
    "ODS": ([(0, 1), (0, 0), (1, 0), (1, 1)], [(0, 0), (2, 0), (2, -2)]),
    "L": ([(1, 0), (0, 1), (0, 0)], [(0, 0)]),
}


def profile_of(rx, tx, chirp_period_s=400e-6, known=True):
    places = tuple((HALF_WAVE_M * (a + c), HALF_WAVE_M * (b + d)) for a, b in tx for c, d in rx)
    return ChirpProfile(
        start_frequency_hz=59.5e9,
        bandwidth_hz=1.5e9,
        sample_rate_hz=2e6,
        samples=96,
        chirps=32,
        rx=len(rx),
        tx=len(tx),
        chirp_period_s=chirp_period_s,
        frame_period_s=0.1,
        complex_samples=True,
        antenna_positions_m=places if known else None,
    )


def rdi_of(profile, places, range_m, azimuth, elevation, speed_m_s):
    """One target, written from the radar equation and not by the simulator."""
    rng, front_end = np.random.default_rng(0), FrontEnd(profile)
    turn = np.arange(profile.antennas) // profile.rx / profile.tx
    for number in range(3):
        time_s = (np.arange(profile.chirps) + turn[:, None]) * profile.chirp_period_s + number * 0.1003
        path_m = 2 * speed_m_s * time_s - (np.array(places) @ [azimuth, elevation])[:, None]
        beat = np.arange(profile.samples) / profile.samples * range_m / profile.range_resolution_m
        samples = 100 * np.exp(2j * np.pi * (path_m[..., None] / profile.wavelength_m + beat))
        samples += 300 * np.exp(2j * np.pi * np.arange(profile.samples) * 0.7)  # a wall
        noise = rng.normal(0, 5, (*profile.frame_shape, 2)) @ [1, 1j]
        rdi = front_end.process(Frame((samples + noise).astype(np.complex64), number, 0.0))
    return rdi


def strongest(recipe, snapshot, planes):
    levels = recipe.windows([snapshot])[0, :planes]
    plane, column, cell = np.unravel_index(levels.argmax(), levels.shape)
    return recipe.planes[plane], AZIMUTH_AXIS[column], RANGE_AXIS_M[cell]


@pytest.mark.parametrize("array", ARRAYS)
@pytest.mark.parametrize(("azimuth", "speed_m_s"), [(0.47, 1.9), (-0.66, -1.4)])
def test_a_mover_lands_at_its_range_and_azimuth(array, azimuth, speed_m_s):
    profile = profile_of(*ARRAYS[array])
    rdi = rdi_of(profile, profile.antenna_positions_m, 3.0, azimuth, 0.3, speed_m_s)
    plane, found, range_m = strongest(RDI_RECIPE, RdiEvidence(profile, 96).snapshot(rdi), 3)
    assert plane == ("receding" if speed_m_s > 0 else "approaching")
    assert (found, range_m) == pytest.approx((azimuth, 3.0), abs=0.04)


def test_an_aliased_walker_keeps_their_azimuth_and_direction():
    profile = profile_of(*ARRAYS["row of 8"], chirp_period_s=1.25e-3)
    assert profile.max_velocity_m_s < 1.05
    rdi = rdi_of(profile, profile.antenna_positions_m, 3.0, 0.22, 0, 1.4)
    plane, found, _ = strongest(RDI_RECIPE, RdiEvidence(profile, 96).snapshot(rdi), 3)
    assert (plane, found) == ("receding", pytest.approx(0.22, abs=0.04))


@pytest.mark.parametrize("array", ["ODS", "L"])
def test_elevation_is_measured_where_the_board_has_it(array):
    profile = profile_of(*ARRAYS[array])
    rdi = rdi_of(profile, profile.antenna_positions_m, 3.0, 0.2, -0.4, 0.004)
    snapshot = RdiEvidence(profile, 96, with_elevation=True).snapshot(rdi)
    assert elevation_near(Detection(3.0, 0.2, 1), snapshot.elevation) == pytest.approx(-0.4, abs=0.03)


def test_unknown_antennas_fill_one_column():
    places = profile_of(*ARRAYS["row of 8"]).antenna_positions_m
    profile = profile_of(*ARRAYS["row of 8"], known=False)
    evidence = RdiEvidence(profile, 96)
    levels = RDI_RECIPE.windows([evidence.snapshot(rdi_of(profile, places, 3.0, 0.5, 0, 1.0))])[0]
    assert not evidence.has_angle
    assert np.flatnonzero(levels.any(axis=(0, 2))).tolist() == [NO_ANGLE_COLUMN]


def point_levels(points, frames=2, **options):
    evidence = PointEvidence(PointProfile(frame_period_s=0.1), **options)
    step = PointStep(np.array(points, np.float32).reshape(-1, 5), frames, 0, 0.0)
    return POINT_RECIPE.windows([evidence.snapshot(step)])[0]


@pytest.mark.parametrize(
    ("speed_m_s", "plane"), [(-1, "approaching"), (0.1, "slow"), (1, "receding"), (0, "still")]
)
def test_a_point_lands_at_its_slant_range(speed_m_s, plane):
    levels = point_levels([[1.0, 2.0, 2.0, speed_m_s, 7]])[:4]
    ((index, column, cell),) = np.argwhere(levels)
    assert POINT_RECIPE.planes[index] == plane
    assert (AZIMUTH_AXIS[column], RANGE_AXIS_M[cell]) == pytest.approx((1 / 3, 3.0), abs=0.04)


def test_the_unit_of_intensity_and_the_frames_in_a_step_do_not_matter():
    points = np.random.default_rng(0).uniform([-2, 1, -1, -1, 1], [2, 5, 1, 1, 90], (40, 5))
    in_decibels = np.column_stack([points[:, :4], 10 * np.log10(points[:, 4])])
    np.testing.assert_array_equal(point_levels(points), point_levels(in_decibels))
    np.testing.assert_array_equal(point_levels(points), point_levels([points, points], frames=4))


def test_points_that_are_gated_too_far_or_at_the_sensor_leave_no_trace():
    points = [[0, 3, 0, 1, 1], [0, 1e6, 0, 1, 1], [0, 0, 0, 0, 1]]
    assert not point_levels(points, excluded_ranges_m=[(2.5, 3.5)]).any()
    assert not point_levels([]).any()


def test_strong_walls_do_not_make_a_walker_look_faint():
    walker = [[0, 3, 0, 1, intensity] for intensity in (5, 6, 7)]
    walls = [[2, 5, 0, 0, 900]] * 20
    near = np.s_[..., :25]
    np.testing.assert_array_equal(point_levels(walker + walls)[near], point_levels(walker)[near])


def test_the_floor_of_a_slow_profile_does_not_rise_when_a_walker_fills_every_row():
    profile = profile_of(ROW, [(0, 0)], chirp_period_s=2e-3)
    rdi = rdi_of(profile, profile.antenna_positions_m, 3.0, 0.0, 0.0, 0.3)
    filled = replace(rdi, macro_scale=10 * rdi.macro_scale, micro_scale=10 * rdi.micro_scale)
    evidence = RdiEvidence(profile, profile.range_bins)
    before, after = (int(evidence.snapshot(each).levels.max()) for each in (rdi, filled))
    assert (after - before) / LEVELS_PER_NEPER == pytest.approx(np.log(100), abs=0.3)
