"""Macro and micro range-Doppler images."""

from functools import lru_cache

import numpy as np
from jaxtyping import Complex64, Float32, Inexact

from edge.errors import RadarEdgeError
from edge.radar.frame import Frame
from edge.radar.profile import ChirpProfile

# A gap of up to this share of the micro window is interpolated; a longer one restarts the window.
MAX_GAP_SHARE = 0.25


class RdiProcessor:
    """Turns one sensor's frames, in order, into range-Doppler images cropped to `max_range_m`."""

    def __init__(self, profile: ChirpProfile, max_range_m: float | None = None) -> None:
        import scipy.fft  # slow to load, and commands that only read a profile do without it

        self.profile = profile
        self.range_bins = profile.range_bins_within(max_range_m)
        self._fft = scipy.fft.fft
        self._range_fft = scipy.fft.fft if profile.complex_samples else scipy.fft.rfft
        sample_type = np.complex64 if profile.complex_samples else np.float32
        self._range_window = np.hamming(profile.samples).astype(np.float32)
        window = _doppler_window(profile.chirps, profile.chirps) * self._range_window
        # Complex samples are weighted as pairs of floats, which halves the multiplications.
        self._window = window.repeat(2, axis=1) if profile.complex_samples else window
        self._averager = np.full(profile.chirps, 1 / profile.chirps, np.float32)
        self._chirps = np.empty(profile.frame_shape, sample_type)
        self._spectra = np.empty((profile.antennas, 2, profile.chirps, self.range_bins), np.complex64)
        self._history = _MicroHistory(profile.antennas, profile.chirps, self.range_bins)
        self._background: Inexact[np.ndarray, "antenna sample"] | None = None

    @property
    def micro_frames(self) -> int:
        """How many frames the latest micro map spans, at most `profile.chirps`."""
        return self._history.filled

    def process(self, frame: Frame) -> Float32[np.ndarray, "antenna 4 doppler range"]:
        """Macro real, macro imaginary, micro real, micro imaginary; zero speed is row chirps // 2."""
        mean_chirp = self._remove_static(frame)
        self._spectra[:, 0] = self._range_spectra(self._chirps)
        self.advance(mean_chirp, frame.number)
        self._stack_micro(self._spectra[:, 1].view(np.float32))
        maps = self._doppler_spectra(self._spectra)
        rdi = np.empty((maps.shape[0], 4, *maps.shape[2:]), np.float32)
        rdi[:, 0::2] = maps.real
        rdi[:, 1::2] = maps.imag
        return rdi

    def advance(self, mean_chirp: Inexact[np.ndarray, "antenna sample"], number: int) -> None:
        """Move the micro window on by one frame."""
        if self._history.restarts_at(number) or self._background is None:
            self._background = mean_chirp
        # The offset cancels in the map; without it, static clutter would use up float32's precision.
        self._history.push(self._range_spectra((mean_chirp - self._background) * self._range_window), number)

    def skip(self, frame: Frame) -> None:
        """Like `process`, for a frame whose own maps are not needed."""
        self.advance((self._averager @ self._as_floats(frame)).view(self._chirps.dtype), frame.number)

    def macro(self, frame: Frame) -> Complex64[np.ndarray, "antenna doppler range"]:
        """The macro map alone. It leaves the micro window as it was."""
        self._remove_static(frame)
        maps = self._doppler_spectra(self._range_spectra(self._chirps))
        return maps.copy() if np.may_share_memory(maps, self._chirps) else maps

    def check_shape(self, frame: Frame) -> None:
        samples = frame.samples
        if samples.shape != self._chirps.shape or np.iscomplexobj(samples) != self.profile.complex_samples:
            raise RadarEdgeError(
                f"Frame {frame.number} is {samples.dtype} {samples.shape}, but the profile describes "
                f"{'complex' if self.profile.complex_samples else 'real'} {self._chirps.shape}. "
                "Use the profile that it was recorded with."
            )

    def _as_floats(self, frame: Frame) -> Float32[np.ndarray, "antenna chirp float"]:
        self.check_shape(frame)
        return np.ascontiguousarray(frame.samples, self._chirps.dtype).view(np.float32)

    def _remove_static(self, frame: Frame) -> Inexact[np.ndarray, "antenna sample"]:
        """Leave the windowed moving part in `_chirps`, and return the mean chirp."""
        chirps = self._as_floats(frame)
        mean = self._averager @ chirps
        floats = np.subtract(chirps, mean[:, None], out=self._chirps.view(np.float32))
        floats *= self._window
        return mean.view(self._chirps.dtype)

    def _stack_micro(self, out: Float32[np.ndarray, "antenna chirp 2*range"]) -> None:
        history, filled = self._history.window.view(np.float32), self.micro_frames
        averager, window = _micro_weights(filled, self.profile.chirps, out.shape[-1])
        np.subtract(history, (averager @ history)[:, None], out=out[:, :filled])
        out[:, :filled] *= window
        out[:, filled:] = 0

    def _range_spectra(self, chirps: Inexact[np.ndarray, "... sample"]) -> Complex64[np.ndarray, "... range"]:
        return self._range_fft(chirps, overwrite_x=True)[..., : self.range_bins]

    def _doppler_spectra(
        self, spectra: Complex64[np.ndarray, "... chirp range"]
    ) -> Complex64[np.ndarray, "... doppler range"]:
        maps = self._fft(spectra, axis=-2, overwrite_x=True)
        return np.fft.fftshift(maps, axes=-2) if self.profile.chirps % 2 else maps


class _MicroHistory:
    """The range spectra of the latest mean chirps, evenly spaced by frame number."""

    def __init__(self, antennas: int, length: int, range_bins: int) -> None:
        self.filled = 0
        self._length = length
        self._next = 0
        self._last_number = 0
        # Each entry is stored twice, so that any window is one slice, oldest first.
        self._ring = np.zeros((antennas, 2 * length, range_bins), np.complex64)

    def restarts_at(self, number: int) -> bool:
        lost = number - self._last_number - 1
        return not self.filled or not 0 <= lost <= self._length * MAX_GAP_SHARE

    def push(self, spectrum: Complex64[np.ndarray, "antenna range"], number: int) -> None:
        if self.restarts_at(number):
            self.filled = 0
        elif (steps := number - self._last_number) > 1:
            last = self._ring[:, self._next - 1].copy()
            for step in range(1, steps):
                self._append(last + (spectrum - last) * (step / steps))
        self._append(spectrum)
        self._last_number = number

    @property
    def window(self) -> Complex64[np.ndarray, "antenna frame range"]:
        end = self._next + self._length
        return self._ring[:, end - self.filled : end]

    def _append(self, spectrum: Complex64[np.ndarray, "antenna range"]) -> None:
        self._ring[:, self._next :: self._length] = spectrum[:, None]
        self._next = (self._next + 1) % self._length
        self.filled = min(self.filled + 1, self._length)


def _doppler_window(length: int, chirps: int) -> Float32[np.ndarray, "length 1"]:
    window = np.hamming(length).astype(np.float32)
    if chirps % 2 == 0:
        window[1::2] *= -1  # moves zero speed to the middle row, as fftshift would
    return window[:, None]


@lru_cache(maxsize=8)
def _micro_weights(
    filled: int, chirps: int, columns: int
) -> tuple[Float32[np.ndarray, " frame"], Float32[np.ndarray, "frame column"]]:
    # The window is written out in full: NumPy multiplies whole blocks faster than it broadcasts rows.
    return np.full(filled, 1 / filled, np.float32), _doppler_window(filled, chirps).repeat(columns, axis=1)
