"""The paper's preprocessing in plain float64 NumPy: the baseline for speed, and the reference for tests."""

import numpy as np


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
