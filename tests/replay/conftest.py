from pathlib import Path

import numpy as np
import pytest

from edge import ChirpProfile, Recording
from edge.recordings.recording import Timeline

HALF_WAVE_M = 299_792_458.0 / 60.5e9 / 2


@pytest.fixture(scope="session")
def scene():
    """A wall at 5 m straight ahead, and a reflector at 3 m, 30° to the right, receding at 1 m/s."""

    def make(frames=12, chirps=16, numbers=None, mover=20.0):
        profile = ChirpProfile(
            start_frequency_hz=60e9,
            bandwidth_hz=1e9,
            sample_rate_hz=2e6,
            samples=64,
            chirps=chirps,
            rx=4,
            chirp_period_s=4e-4,
            frame_period_s=0.1,
            complex_samples=True,
            antenna_positions_m=tuple((index * HALF_WAVE_M, 0.0) for index in range(4)),
        )
        antenna, chirp, sample = np.indices(profile.frame_shape)

        def echo(range_m, sine, travelled_m):
            turns = range_m / profile.max_range_m * sample - antenna * sine / 2 + travelled_m / HALF_WAVE_M
            return np.exp(2j * np.pi * turns)

        def read(indices):
            for index in indices:
                noise = np.random.default_rng(index).normal(0, 10, (*profile.frame_shape, 2)) @ (1, 1j)
                moving = mover * echo(3, 0.5, chirp * 4e-4 + index * 0.1)
                yield (300 * echo(5, 0, 0) + moving + noise).astype(np.complex64)

        numbers = np.arange(frames) if numbers is None else np.array(numbers)
        return Recording(Path("scene"), profile, Timeline(numbers, numbers * 0.1), read, [])

    return make


@pytest.fixture(scope="session")
def walker_csv(tmp_path_factory):
    """One person who walks from 2 to 5 m, 1 m to the right, for 4 s."""
    rng, lines = np.random.default_rng(0), ["frame,time_s,x,y,z,doppler,intensity"]
    for frame in range(40):
        for point in rng.normal((1, 2 + 0.075 * frame, 0, 0.7, 20), (0.12, 0.12, 0.3, 0.25, 3), (25, 5)):
            lines.append(f"{frame},{frame / 10}," + ",".join(f"{value:.4f}" for value in point))
    path = tmp_path_factory.mktemp("points") / "walker.csv"
    path.write_text("\n".join(lines))
    return path
