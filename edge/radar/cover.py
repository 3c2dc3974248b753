"""Tells a covered antenna from an empty room, whose walls still give echoes."""

import math

import numpy as np
from jaxtyping import Float32, Inexact

from edge.radar.profile import ChirpProfile

# Leakage, the cover's own echo and the window's main lobe fill the bins before these.
_NEAR_M, _NEAR_BINS = 0.9, 6
_MIN_BINS, _MIN_CHIRPS = 8, 4
# Noise alone peaks 8 to 11 dB over its mean.
_MOVING = 10 ** (15 / 10)
# The walls of real rooms stand 30 dB over the noise or more.
_WALLS = 10 ** (20 / 10)
_FADED = 10 ** (-25 / 10)
_HYSTERESIS = 10 ** (3 / 10)
_MEMORY_S = 60.0
NOISE_COLOUR = 4.0  # how far the IF filters can lift one range bin's noise above the others'


class CoverWatch:
    """Covered means that nothing moves beyond 0.9 m, and that the static echoes from there are near the
    noise, 25 dB below their usual level, or hidden by a near echo that clips the ADC."""

    def __init__(self, profile: ChirpProfile) -> None:
        first = max(_NEAR_BINS, math.ceil(_NEAR_M / profile.range_resolution_m))
        bins = np.arange(first, profile.range_bins - _NEAR_BINS * profile.complex_samples)
        self._possible = len(bins) >= _MIN_BINS and profile.chirps >= _MIN_CHIRPS
        self._far = slice(first, first + len(bins))
        self._fft = np.fft.fft if profile.complex_samples else np.fft.rfft
        # Hamming's side lobes would spread the leakage over every range, where it would look like walls.
        window = np.kaiser(profile.samples, 10)
        self._window = (window / np.linalg.norm(window)).astype(np.float32)
        self._averager = np.full(profile.chirps, 1 / math.sqrt(profile.chirps), np.float32)
        self._forgetting = min(1.0, profile.frame_period_s / _MEMORY_S)
        self._usual_power: float | None = None
        self._covered = False

    def is_covered(
        self, chirps: Inexact[np.ndarray, "chirp sample"], noise_bound: float, clipped: bool
    ) -> bool:
        """`chirps` are one antenna's. `noise_bound` is at least the noise power of any range bin.

        `clipped` says that a static echo reaches the ADC's limits.
        """
        if not self._possible:
            return False
        static = np.abs(self._fft(self._averager @ chirps * self._window)) ** 2
        far, peak = static[self._far], float(static[self._far].max())
        margin = _HYSTERESIS if self._covered else 1
        faded = self._usual_power is not None and peak < self._usual_power * _FADED * margin
        # Metal on the antenna can clip the ADC, and the harmonics of that look like walls.
        distorted = clipped and static[2 : self._far.start].max() > peak
        if faded or distorted or peak < margin * _WALLS * noise_bound:
            moving, noise = self._moving_and_noise(chirps)
            still = (moving < margin * _MOVING * noise).all()
            self._covered = bool(still and (faded or distorted or (far < margin * _WALLS * noise).all()))
        else:
            self._covered = False
        if not self._covered and peak > 0:
            usual = self._usual_power or peak
            self._usual_power = usual * (peak / usual) ** self._forgetting
        return self._covered

    def _moving_and_noise(
        self, chirps: Inexact[np.ndarray, "chirp sample"]
    ) -> tuple[Float32[np.ndarray, " range"], Float32[np.ndarray, " range"]]:
        """The power of each range bin's strongest Doppler bin, and of its noise."""
        spectra = self._fft((chirps - chirps.mean(axis=0)) * self._window)[:, self._far]
        power = np.abs(np.fft.fft(spectra, axis=0, norm="ortho")[1:]) ** 2
        power.sort(axis=0)
        median = np.pad(power[len(power) // 2], 3, mode="reflect")
        noise = np.convolve(median, np.full(7, 1 / 7 / math.log(2)), "valid")
        # With few or slow chirps, walkers fill every Doppler bin. Unlike noise, only at some ranges.
        return power[-1], np.minimum(noise, NOISE_COLOUR * np.median(noise))
