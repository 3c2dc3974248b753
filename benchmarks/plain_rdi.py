"""The paper's preprocessing in plain float64 NumPy: the baseline for speed, and the reference for tests."""

import itertools
import json
import sys

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import median_seconds
from edge.radar import ChirpProfile, Frame, RdiProcessor


def plain_map(chirps: np.ndarray, doppler_bins: int) -> np.ndarray:
    _, count, samples = chirps.shape
    moving = chirps - chirps.mean(axis=1, keepdims=True)
    ranges = np.fft.fft(moving * np.hamming(samples), axis=2)
    if not np.iscomplexobj(chirps):
        ranges = ranges[..., : samples // 2]
    return np.fft.fftshift(np.fft.fft(ranges * np.hamming(count)[:, None], doppler_bins, axis=1), axes=1)


def plain_rdi(samples: np.ndarray, mean_chirps: list[np.ndarray]) -> np.ndarray:
    """`mean_chirps` is the history, which this extends."""
    samples = samples.astype(np.result_type(samples, np.float64))
    chirps = samples.shape[1]
    mean_chirps[:] = [*mean_chirps, samples.mean(axis=1)][-chirps:]
    macro, micro = plain_map(samples, chirps), plain_map(np.stack(mean_chirps, axis=1), chirps)
    return np.stack([macro.real, macro.imag, micro.real, micro.imag], axis=1)


def time_maps(samples: np.ndarray, profile: ChirpProfile) -> dict[str, float]:
    """Seconds a frame for both maps, with full micro windows."""
    processor, numbers, means = RdiProcessor(profile), itertools.count(), []
    frames = (Frame(one, next(numbers), 0) for one in itertools.cycle(samples))
    plain_samples = itertools.cycle(samples)
    cases = {
        "ours": lambda: processor.process(next(frames)),
        "plain": lambda: plain_rdi(next(plain_samples), means),
    }
    with threadpool_limits(1):
        median_seconds(cases, profile.chirps, rounds=1)
        return median_seconds(cases, 2**22 // samples[0].size)


if __name__ == "__main__":
    print(json.dumps(time_maps(np.load(sys.argv[1]), msgspec.json.decode(sys.argv[2], type=ChirpProfile))))
