"""Tells a covered antenna from an empty room: an empty room still has walls."""

import math

import numpy as np
from jaxtyping import Float32, Inexact

from edge.radar.profile import ChirpProfile

# Leakage, the cover's own echo and the window's main lobe fill the bins before these.
_NEAR_M, _NEAR_BINS = 0.9, 6
_MIN_BINS, _MIN_CHIRPS = 8, 8
# With fewer or slower speeds than this, walkers fill every row of the map and pass for noise.
_NOISE_CHIRPS, _NOISE_SPEED_M_S = 16, 1.5
# Noise alone peaks 8 to 11 dB over its mean; the walls of real rooms stand 40 dB over it or more.
_HEARD = 10 ** (15 / 10)
_FADED = 10 ** (-25 / 10)
_HYSTERESIS = 10 ** (3 / 10)
_MEMORY_S = 60.0


class CoverWatch:
    """Covered means that nothing moves beyond 0.9 m, and that the static echoes from there have sunk into
    the noise or fallen 25 dB below their usual level."""

    def __init__(self, profile: ChirpProfile) -> None:
        first = max(_NEAR_BINS, math.ceil(_NEAR_M / profile.range_resolution_m))
        bins = np.arange(first, profile.range_bins - _NEAR_BINS * profile.complex_samples)
        self._possible = len(bins) >= _MIN_BINS and profile.chirps >= _MIN_CHIRPS
        self._knows_noise = profile.chirps >= _NOISE_CHIRPS and profile.max_velocity_m_s >= _NOISE_SPEED_M_S
        self._bins = slice(first, first + len(bins))
        self._fft = np.fft.fft if profile.complex_samples else np.fft.rfft
        # Hamming's side lobes would spread the leakage over every range, where it would pass for walls.
        window = np.kaiser(profile.samples, 10)
        self._window = (window / np.linalg.norm(window)).astype(np.float32)
        self._averager = np.full(profile.chirps, 1 / math.sqrt(profile.chirps), np.float32)
        self._forgetting = min(1.0, profile.frame_period_s / _MEMORY_S)
        self._usual_power: float | None = None
        self._covered = False

    def is_covered(self, chirps: Inexact[np.ndarray, "chirp sample"], noise_bound: float) -> bool:
        """`chirps` are one antenna's. `noise_bound` is at least the noise power of any range bin."""
        if not self._possible:
            return False
        static = self._power(self._averager @ chirps)
        peak = float(static.max())
        margin = _HYSTERESIS if self._covered else 1
        faded = self._usual_power is not None and peak < self._usual_power * _FADED * margin
        if not faded and (peak > _HEARD * margin * noise_bound or not self._knows_noise):
            self._covered = False
        else:
            moving, noise = self._moving_and_noise(chirps)
            still = (moving < _HEARD * margin * noise).all()
            self._covered = bool(still and (faded or (static < _HEARD * margin * noise).all()))
        if not self._covered and peak > 0:
            usual = self._usual_power or peak
            self._usual_power = usual * (peak / usual) ** self._forgetting
        return self._covered

    def _power(self, chirp: Inexact[np.ndarray, " sample"]) -> Float32[np.ndarray, " range"]:
        return np.abs(self._fft(chirp * self._window)[self._bins]) ** 2

    def _moving_and_noise(
        self, chirps: Inexact[np.ndarray, "chirp sample"]
    ) -> tuple[Float32[np.ndarray, " range"], Float32[np.ndarray, " range"]]:
        spectra = self._fft((chirps - chirps.mean(axis=0)) * self._window)[:, self._bins]
        power = np.abs(np.fft.fft(spectra, axis=0, norm="ortho")[1:]) ** 2
        power.sort(axis=0)
        median = np.pad(power[len(power) // 2], 3, mode="reflect")
        return power[-1], np.convolve(median, np.full(7, 1 / 7 / math.log(2)), "valid")
