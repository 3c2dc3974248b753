"""Finds chirps that differ sharply from both neighbours, and interpolates them from the rest."""

import numpy as np
from jaxtyping import Float32, Inexact, Int64

# A chirp is a glitch when it differs from both neighbours by this many times the usual energy.
GLITCH_RATIO = 5.0
_MIN_CHIRPS = 6
_REFINEMENTS = 4


def find_glitches(step_energy: Float32[np.ndarray, " step"]) -> Int64[np.ndarray, " glitch"]:
    """`step_energy` is that of the difference between each chirp and the next."""
    ordered = np.sort(step_energy)
    limit = GLITCH_RATIO * ordered[len(ordered) // 2]
    if ordered[-1] <= limit or len(ordered) + 1 < _MIN_CHIRPS:
        return np.empty(0, np.int64)
    large = step_energy > limit
    # The first and last chirps have one neighbour, which must itself be valid.
    both_sides = np.concatenate([[large[0] > large[1]], large[:-1] & large[1:], [large[-1] > large[-2]]])
    return np.flatnonzero(both_sides)


def repair(
    chirps: Inexact[np.ndarray, "antenna chirp sample"], glitches: Int64[np.ndarray, " glitch"]
) -> None:
    """In each range bin, fill in the values that best fit the other chirps' Doppler spectrum.

    The mean of the two neighbours would do for slow targets, but leaves a streak behind a fast walker.
    """
    count, samples = chirps.shape[1:]
    valid = np.setdiff1d(np.arange(count), glitches)
    mean = chirps[:, valid].mean(axis=1, keepdims=True)
    chirps[:, glitches] = mean
    forward, inverse = (np.fft.fft, np.fft.ifft) if np.iscomplexobj(chirps) else (np.fft.rfft, np.fft.irfft)
    spectra = forward(chirps - mean)
    window = np.hamming(count).astype(np.float32)[:, None]
    for _ in range(_REFINEMENTS):
        for glitch in glitches:
            doppler = np.fft.fft(spectra * window, axis=1)
            power = (np.abs(doppler) ** 2).mean(axis=0)
            weight = 1 / (power + np.roll(power, 1, axis=0) + np.roll(power, -1, axis=0) + 1e-12)
            turn = np.exp(2j * np.pi * glitch * np.arange(count) / count).astype(np.complex64)[:, None]
            error = (doppler * (weight * turn)).sum(axis=1) / weight.sum(axis=0)
            spectra[:, glitch] -= error / window[glitch]
    chirps[:, glitches] = mean + inverse(spectra[:, glitches], samples)
