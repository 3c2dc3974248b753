"""Range-Doppler images of a selection: cropped at both ends, and with static echoes if they are wanted."""

from dataclasses import replace

import msgspec
import numpy as np
import scipy.fft
from jaxtyping import Complex64, Float32

from edge.radar import ChirpProfile, Frame, RdiProcessor
from edge.radar.profile import MAX_SAMPLES_PER_FRAME
from edge.replay.selection import Selection

Rdi = Float32[np.ndarray, "antenna 4 doppler range"]
Map = Float32[np.ndarray, "antenna 2 doppler range"]  # real and imaginary parts

_ONE_LOOP_MICRO_FRAMES = 32


class MapMaker:
    """Makes the maps of a recording's frames, which must come in order."""

    def __init__(self, profile: ChirpProfile, selection: Selection) -> None:
        self._bins, self._mti = selection.range_bins(profile), selection.mti
        self._processor = RdiProcessor(profile, selection.max_range_m)
        self._static_response = np.fft.fftshift(np.fft.fft(np.hamming(profile.chirps)))[:, None]
        self.range_m = profile.range_axis_m[self._bins]
        self.micro_speeds_m_s = profile.micro_velocity_axis_m_s
        # One frame more than the window, whatever the jitter of the times.
        self.lead_in_s = profile.micro_window_s + profile.frame_period_s

    def rdi(self, frame: Frame) -> Rdi:
        rdi = self._processor.process(frame)[..., self._bins]
        if not self._mti:
            # The FFT is linear, so the mean chirp that was subtracted can be added back to the map.
            rdi[:, :2] += _as_map(self._static_echoes(frame)[:, None] * self._static_response)
        return rdi

    def maps(self, frame: Frame) -> tuple[Map, Map] | None:
        """The macro and micro maps, or None if this frame cannot give them."""
        return self._both_maps(frame)

    def skip(self, frame: Frame) -> None:
        self._processor.skip(frame)

    def _both_maps(self, frame: Frame) -> tuple[Map, Map]:
        rdi = self.rdi(frame)
        # An echo keeps its level while the micro window fills.
        rdi[:, 2:] *= len(self.micro_speeds_m_s) / self._processor.micro_frames
        return rdi[:, :2], rdi[:, 2:]

    def _static_echoes(self, frame: Frame) -> Complex64[np.ndarray, "antenna range"]:
        chirp, window = frame.samples.mean(axis=1), np.hamming(frame.samples.shape[-1])
        # The sidelobes of the ADC's offset would hide the room. Strong echoes would bias a plain mean.
        chirp -= np.average(chirp, axis=1, weights=window, keepdims=True)
        return scipy.fft.fft(chirp * window)[:, self._bins].astype(np.complex64)


class OneLoopMapMaker(MapMaker):
    """For one chirp a frame. The macro map has one row; subtracting the last frame removes static echoes."""

    def __init__(self, profile: ChirpProfile, selection: Selection) -> None:
        frames = min(_ONE_LOOP_MICRO_FRAMES, MAX_SAMPLES_PER_FRAME // (profile.antennas * profile.samples))
        # The micro window has as many frames as a frame has chirps, so the chirp is repeated.
        super().__init__(msgspec.structs.replace(profile, chirps=frames), replace(selection, mti=True))
        self._subtracts = selection.mti
        self._before: Complex64[np.ndarray, "antenna range"] | None = None

    def maps(self, frame: Frame) -> tuple[Map, Map] | None:
        _, micro = self._both_maps(self._repeated(frame))
        before, self._before = self._before, self._static_echoes(frame)
        if not self._subtracts:
            return _as_map(self._before[:, None]), micro
        return None if before is None else (_as_map((self._before - before)[:, None]), micro)

    def skip(self, frame: Frame) -> None:
        super().skip(self._repeated(frame))
        self._before = self._static_echoes(frame)

    def _repeated(self, frame: Frame) -> Frame:
        return replace(frame, samples=np.broadcast_to(frame.samples, self._processor.profile.frame_shape))


def power_of(values: Map) -> Float32[np.ndarray, "doppler range"]:
    """Each cell's power, summed over the antennas."""
    return np.einsum("apdr,apdr->dr", values, values)


def _as_map(values: Complex64[np.ndarray, "antenna doppler range"]) -> Map:
    return np.stack([values.real, values.imag], axis=1, dtype=np.float32)
