import msgspec
import numpy as np
import pytest

from benchmarks.plain_rdi import plain_map, plain_rdi
from edge import Frame, RadarEdgeError, RdiProcessor, open_recording
from edge.radar import FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE


def variant(**changes):
    return msgspec.structs.replace(
        REFERENCE_PROFILE, antenna_positions_m=None, **{"bandwidth_hz": 1e9} | changes
    )


PROFILES = [
    variant(),
    variant(complex_samples=True, tx=2, rx=4, chirps=32),
    variant(rx=1, chirps=15, samples=99),
]


def echo(profile, number, range_at_m):
    times_s = number * profile.frame_period_s + np.arange(profile.chirps) * profile.chirp_period_s
    range_m = range_at_m(times_s)[:, None]
    ramp = np.linspace(-0.5, 0.5, profile.samples, endpoint=False)
    signal = 100 * np.exp(
        2j * np.pi * range_m * (2 / profile.wavelength_m + ramp / profile.range_resolution_m)
    )
    samples = signal if profile.complex_samples else signal.real + 2000
    return Frame(np.broadcast_to(samples, profile.frame_shape), number, times_s[0])


def power(rdi, channel):
    return (rdi[:, channel] ** 2 + rdi[:, channel + 1] ** 2).sum(axis=0)


def peak(rdi, channel):
    image = power(rdi, channel)
    return np.unravel_index(image.argmax(), image.shape)


def assert_matches(actual, expected):
    for part in (slice(0, 2), slice(2, 4)):
        assert np.abs(actual - expected)[:, part].max() <= 1e-4 * np.abs(expected[:, part]).max()


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("speed_m_s", [-1.2, 0.9])
def test_point_target_lands_at_its_range_and_speed(profile, speed_m_s):
    row, column = peak(RdiProcessor(profile).process(echo(profile, 0, lambda t: 3 + speed_m_s * t)), 0)
    assert column == 20
    assert profile.range_axis_m[column] == pytest.approx(3, abs=0.01)
    assert abs(profile.velocity_axis_m_s[row] - speed_m_s) <= profile.max_velocity_m_s / profile.chirps
    assert (row > profile.chirps // 2) == (speed_m_s > 0)


def test_breathing_shows_in_the_micro_map_and_a_wall_does_not():
    processor = RdiProcessor(REFERENCE_PROFILE)
    for number in range(80):
        chest = echo(REFERENCE_PROFILE, number, lambda t: 1.5 + 0.002 * np.sin(2 * np.pi * 0.25 * t))
        wall = echo(REFERENCE_PROFILE, number, lambda t: 6 + 0 * t)
        rdi = processor.process(Frame(chest.samples + 10 * wall.samples, number, 0))
    assert peak(rdi, 2)[1] == 10
    assert power(rdi, 2).max() > 100 * power(rdi, 0).max()
    assert power(rdi, 2)[:, 40].max() < 1e-3 * power(rdi, 2).max()


def test_a_slow_retreat_has_positive_micro_speed():
    processor = RdiProcessor(REFERENCE_PROFILE)
    for number in range(70):
        rdi = processor.process(echo(REFERENCE_PROFILE, number, lambda t: 3 + 0.01 * t))
    assert REFERENCE_PROFILE.micro_velocity_axis_m_s[peak(rdi, 2)[0]] == pytest.approx(0.01, abs=4e-4)


@pytest.mark.parametrize("profile", PROFILES)
def test_matches_plain_float64_while_the_window_fills_and_wraps(profile):
    random, processor, means = np.random.default_rng(0), RdiProcessor(profile), []
    for number in range(profile.chirps + 9):
        samples = random.integers(1900, 2100, profile.frame_shape)
        if profile.complex_samples:
            samples = samples + 1j * random.integers(-100, 100, profile.frame_shape)
        assert_matches(processor.process(Frame(samples, number, 0)), plain_rdi(samples, means))


def test_matches_plain_float64_on_a_real_recording(real_data):
    recording = open_recording(real_data / "radar/infineon/busy_room")
    processor, means = RdiProcessor(recording.profile), []
    for frame in recording:
        assert_matches(processor.process(frame), plain_rdi(frame.samples, means))


@pytest.mark.parametrize("profile", PROFILES)
def test_macro_alone_and_cropping_agree_with_the_full_image(profile):
    frame = echo(profile, 0, lambda t: 2 + t)
    expected = plain_map(frame.samples, profile.chirps)[..., :21]
    actual = RdiProcessor(profile, max_range_m=3.1).macro(frame)
    assert np.abs(actual - expected).max() < 1e-4 * np.abs(expected).max()


def test_a_short_gap_keeps_the_micro_spacing_and_a_long_one_restarts_it():
    frames = [echo(REFERENCE_PROFILE, n, lambda t: 3 + 0.002 * t) for n in range(100)]
    whole, gapped = RdiProcessor(REFERENCE_PROFILE), RdiProcessor(REFERENCE_PROFILE)
    expected = [whole.process(frame) for frame in frames[:70]][-1]
    actual = [gapped.process(frame) for frame in frames[:40] + frames[42:70]][-1]
    assert np.abs(actual - expected)[:, 2:].max() < 0.01 * np.abs(expected[:, 2:]).max()
    gapped.process(frames[99])
    assert gapped.micro_frames == 1


def test_quantisation_loses_at_most_half_a_step_of_each_map():
    front_end, processor = FrontEnd(REFERENCE_PROFILE), RdiProcessor(REFERENCE_PROFILE)
    for number in range(5):
        frame = echo(REFERENCE_PROFILE, number, lambda t: 3 + 0.004 * t)
        quantised, exact = front_end.process(frame), processor.process(frame)
    error = np.abs(quantised.to_float() - exact)
    assert error[:, :2].max() <= 0.51 * quantised.macro_scale
    assert error[:, 2:].max() <= 0.51 * quantised.micro_scale
    assert np.abs(quantised.values).max() == 32767


def test_a_frame_of_another_shape_is_refused():
    with pytest.raises(RadarEdgeError, match="profile describes"):
        RdiProcessor(REFERENCE_PROFILE).process(Frame(np.zeros((1, 64, 128)), 0, 0))


@pytest.mark.parametrize(
    "changes", [{"bandwidth_hz": -1e9}, {"frame_period_s": float("nan")}, {"chirps": 4096, "samples": 4096}]
)
def test_impossible_profiles_are_refused(changes):
    with pytest.raises(RadarEdgeError, match="profile"):
        variant(**changes)
