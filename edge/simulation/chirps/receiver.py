"""The sensor's electronics: mixer, IF filters, leakage, noise and ADC."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Complex64, Float, Float32, Inexact, Num

from edge.radar import ChirpProfile
from edge.simulation.chirps.antennas import phasor
from edge.simulation.chirps.propagation import Echoes
from edge.simulation.site import Site

_LONGEST_LOOK_S = 0.04
_NOISE_BANK_SAMPLES = 2**18
_ADC_NOISE_CODES = 0.85
_HAMMING_LOSS = 1.36
# Echoes this far below the macro map's noise are lost even in the micro map's.
_FAINTEST_DB = -16.0
# How far the macro map's peak for a walking body lies above that of one chest-sized scatterer.
_WALKER_PEAK_DB = 2.0


class Scattering(Protocol):
    """Echoes or Tails."""

    @property
    def range_m(self) -> Float32[np.ndarray, "look echo"]: ...
    @property
    def sweep_rad(self) -> Float32[np.ndarray, "look 2 path"]: ...

    def weights(
        self, doppler: Complex64[np.ndarray, "look chirp path"]
    ) -> Complex64[np.ndarray, "look antenna chirp echo"]: ...


class Receiver:
    """A frame's chirps are split into `looks`; `look_times_s` has the start, middle and end of each."""

    def __init__(self, profile: ChirpProfile, site: Site, rng: np.random.Generator) -> None:
        self._profile, self._site, self._rng = profile, site, rng
        self.dtype = np.complex64 if profile.complex_samples else np.float32
        self.low, self.high = profile.adc_range or (-(2**15), 2**15 - 1)
        period_s = profile.chirp_period_s
        self.looks = min(profile.chirps, math.ceil(profile.chirps * period_s / _LONGEST_LOOK_S))
        per_look = math.ceil(profile.chirps / self.looks)
        self.looks = math.ceil(profile.chirps / per_look)
        self.look_times_s = (np.arange(self.looks)[:, None] + [0, 0.5, 1]) * per_look * period_s
        time = (np.arange(per_look, dtype=np.float32) + 0.5) * 2 / per_look - 1
        self._parabola = np.column_stack([time, time**2])
        self._line = np.column_stack([1 - time, 1 + time]).astype(self.dtype) / 2
        fired = np.arange(self.looks * per_look).reshape(self.looks, 1, per_look) < profile.chirps
        self._averager = (fired / profile.chirps).astype(np.float32)
        firing = np.repeat(np.arange(profile.tx) - (profile.tx - 1) / 2, profile.rx)
        self._firing_time = (firing / profile.tx * 2 / per_look).astype(np.float32)[:, None]

        parts = np.random.default_rng([site.seed, 6])
        ramp = (np.arange(profile.samples) - (profile.samples - 1) / 2) / profile.samples
        ramp += parts.normal(0, 0.002) * np.sin(2 * np.pi * ramp)  # no sweep is quite straight
        self._beat_rad_per_m = (2 * np.pi * ramp / profile.range_resolution_m).astype(np.float32)
        gain = profile.chirps * profile.samples / _HAMMING_LOSS**2 / (1 if profile.complex_samples else 4)
        self._unit_noise_codes = site.noise_codes / math.sqrt(gain)
        self._chest_codes = self._unit_noise_codes * 10 ** ((site.snr_db - _WALKER_PEAK_DB) / 20)
        self._noise = self._noise_bank()
        self.leakage = self._leakage(parts)
        # Real-sample boards rest somewhat below the middle of their ADC.
        sag = 0 if profile.complex_samples else parts.uniform(0.01, 0.18)
        self.rest_codes = round((self.low + self.high) / 2 - sag * (self.high - self.low))

    def response(self, range_m: Float32[np.ndarray, "..."]) -> Float32[np.ndarray, "..."]:
        """ADC codes for an echo of gain 1. What passes the low-pass from beyond the last bin aliases."""
        high_pass = range_m / np.sqrt(range_m**2 + self._site.high_pass_m**2)
        return self._chest_codes * high_pass * self._low_pass(range_m)

    def beat(self, range_m: Float32[np.ndarray, " path"]) -> Complex64[np.ndarray, "path sample"]:
        return phasor(np.outer(range_m, self._beat_rad_per_m)) * self.response(range_m)[:, None]

    def amplify(self, echoes: Echoes) -> Echoes:
        """Gains in ADC codes, without the paths that are too faint to matter."""
        gain = echoes.gain * self.response(echoes.range_m)[:, None]
        heard = np.abs(gain[:, 0]).max(axis=0) > self._unit_noise_codes * 10 ** (_FAINTEST_DB / 20)
        range_m, sweep_rad, gain = echoes._replace(gain=gain).only(heard)
        if self._profile.tx > 1:  # transmitters take turns, so a mover's phase advances between them
            gain *= phasor(self._firing_time * sweep_rad[:, :1])
        return Echoes(range_m, sweep_rad, gain)

    def mix(
        self, moving: Sequence[Scattering], static: Inexact[np.ndarray, "look antenna 2 sample"]
    ) -> Inexact[np.ndarray, "antenna chirp sample"]:
        """One frame's beat signal. `static` is the clutter at the start and end of each look."""
        signal = self._line @ static
        self._add_moving(signal, moving, phasor)
        # The oscillator's noise changes each chirp a little, which draws a strong echo out over every speed.
        jitter = self._site.chirp_jitter * self._rng.standard_normal(signal.shape[2], np.float32)
        signal *= 1 + jitter[:, None]
        by_antenna = signal.transpose(1, 0, 2, 3).reshape(self._profile.antennas, -1, self._profile.samples)
        return by_antenna[:, : self._profile.chirps]

    def mix_mean(
        self, moving: Sequence[Scattering], static: Inexact[np.ndarray, "look antenna 2 sample"]
    ) -> Inexact[np.ndarray, "antenna 1 sample"]:
        """The mean of the chirps that `mix` would give, at a fraction of its cost."""
        signal = (self._averager @ self._line)[:, None] @ static
        self._add_moving(
            signal, moving, lambda rad: self._averager @ np.cos(rad) + 1j * (self._averager @ np.sin(rad))
        )
        return signal.sum(axis=0)

    def noise(self, chirps: int) -> Inexact[np.ndarray, "antenna chirp sample"]:
        """Each chirp is the difference of two from a bank, which costs a tenth of fresh random numbers."""
        size = len(self._noise)
        first, step = self._rng.integers(1, size, (2, self._profile.antennas, chirps))
        noise = self._noise.take(first, axis=0)
        noise -= self._noise.take((first + step) % size, axis=0)
        return noise

    def digitise(self, signal: Inexact[np.ndarray, "antenna chirp sample"]) -> Num[np.ndarray, "..."]:
        codes = np.ascontiguousarray(signal).view(np.float32)
        np.clip(np.rint(codes, out=codes), self.low, self.high, out=codes)
        if self._profile.complex_samples:
            return codes.view(np.complex64)
        return codes.astype(np.int16 if max(-self.low - 1, self.high) < 2**15 else np.int32)

    def _add_moving(
        self,
        signal: Inexact[np.ndarray, "look antenna chirp sample"],
        moving: Sequence[Scattering],
        doppler: Callable[[Float32[np.ndarray, "look chirp path"]], Complex64[np.ndarray, "look row path"]],
    ) -> None:
        """The beat's cosine is even about mid-chirp and its sine odd, so half the samples give them all."""
        if not moving:
            return
        middle = self._profile.samples // 2
        range_m = np.concatenate([some.range_m for some in moving], axis=1)
        beat_rad = range_m[..., None] * self._beat_rad_per_m[middle:]
        cosine, sine = np.cos(beat_rad), np.sin(beat_rad)
        rows = signal.reshape(self.looks, -1, self._profile.samples)
        weights = [some.weights(doppler(self._parabola @ some.sweep_rad)) for some in moving]
        shape = (*rows.shape[:2], range_m.shape[1])
        real = np.concatenate([some.real for some in weights], axis=-1).reshape(shape)
        imaginary = np.concatenate([some.imag for some in weights], axis=-1).reshape(shape)
        halves = [(rows.real, real @ cosine, -(imaginary @ sine))]
        if self._profile.complex_samples:
            halves.append((rows.imag, imaginary @ cosine, real @ sine))
        for target, even, odd in halves:
            target[..., middle:] += even + odd
            target[..., :middle] += (even - odd)[..., ::-1][..., :middle]

    def _low_pass(self, range_m: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
        order = 12 if self._profile.complex_samples else 4
        return 1 / np.sqrt(1 + np.minimum(range_m / self._site.low_pass_m, 10) ** (2 * order))

    def _noise_bank(self) -> Inexact[np.ndarray, "chirp sample"]:
        import scipy.fft

        profile, site = self._profile, self._site
        # Coloured in long runs and then cut, so that a chirp's ends do not join up.
        length = 8 * profile.samples
        cycles = np.fft.fftfreq(length) if profile.complex_samples else np.fft.rfftfreq(length)
        bins = np.abs(cycles) * profile.samples
        range_m = (cycles % 1) * profile.samples * profile.range_resolution_m
        thermal = self._low_pass(range_m) ** 2 * (1 + 0.8 / (1 + (range_m / 2) ** 2)) / 1.4
        flicker = 10 ** (site.flicker_db / 10) / (1 + (bins / 0.7) ** 3)
        codes = np.sqrt((site.noise_codes**2 * (thermal + flicker) + _ADC_NOISE_CODES**2) / 2)
        runs = max(_NOISE_BANK_SAMPLES // length, 64)
        white = self._rng.standard_normal((runs, 2 * len(codes)), np.float32).view(np.complex64)
        white *= (codes / math.sqrt(2)).astype(np.float32)
        inverse = scipy.fft.ifft if profile.complex_samples else scipy.fft.irfft
        return inverse(white, length, norm="ortho").reshape(-1, profile.samples)

    def _leakage(self, rng: np.random.Generator) -> Inexact[np.ndarray, "antenna sample"]:
        """The transmitter's own signal, and the high-pass filter settling after each ramp."""
        profile = self._profile
        time = np.linspace(0, 1, profile.samples)
        shapes = np.array([np.exp(-time / rng.uniform(0.02, 0.08)), time - 0.5, np.cos(4 * time + 1) / 2])
        weights = rng.normal(0, 0.7, (profile.antennas, 2 * len(shapes))).view(complex).clip(-1, 1)
        leakage = weights @ shapes * self._site.leakage * 4096 * 2
        return (leakage if profile.complex_samples else leakage.real).astype(self.dtype)
