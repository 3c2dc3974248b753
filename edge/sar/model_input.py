"""Normalises amplitude for the model, so that the sensor's gain and the number format do not matter."""

import numpy as np
from jaxtyping import Float32

Amplitude = Float32[np.ndarray, "row column"]

# Training scenes saturate at 8 bits, so brighter returns would be new to a network.
MAX_RELATIVE_AMPLITUDE = 100.0
INPUT_GAIN = 2.0
_MAX_OVER_MEDIAN = 1000
_MEDIAN_SAMPLES = 10**6


def level_of(amplitude: Amplitude) -> float:
    """The mean of the pixels that hold data. Blank pixels are zero."""
    return capped_sum(amplitude) / max(1, int(np.count_nonzero(amplitude))) or 1.0


def capped_sum(amplitude: Amplitude) -> float:
    """The sum, with outliers capped so that a few cannot set the level. No 8-bit scene reaches the cap."""
    sample = amplitude.ravel()[:: 1 + amplitude.size // _MEDIAN_SAMPLES]
    cap = _MAX_OVER_MEDIAN * np.median(sample[sample > 0]) if sample.any() else np.inf
    return float(np.minimum(amplitude, cap).sum(dtype=np.float64))


def chip_level(amplitude: Amplitude, window_px: int) -> float:
    """The level of a chip's centre only, because a chip's size can leak its class."""
    return level_of(centre_crop(amplitude, 2 * window_px))


def centre_crop(amplitude: Amplitude, size_px: int) -> Amplitude:
    top, left = (max(0, (side - size_px) // 2) for side in amplitude.shape)
    return amplitude[top : top + size_px, left : left + size_px]


def relative_amplitude(amplitude: Amplitude, level: float) -> Amplitude:
    return np.minimum(amplitude * np.float32(1 / level), np.float32(MAX_RELATIVE_AMPLITUDE))


def model_input(amplitude: Amplitude, level: float) -> Float32[np.ndarray, "row column"]:
    """Blank pixels stay zero, like the padding beyond a scene's edge."""
    return np.log1p(INPUT_GAIN * relative_amplitude(amplitude, level))
