"""Tells frames that can be counted from those that cannot, and repairs glitched chirps."""

from collections import deque

import numpy as np
from jaxtyping import Bool, Float32, Num

from edge.radar.cover import NOISE_COLOUR, CoverWatch
from edge.radar.glitch import find_glitches, repair
from edge.radar.profile import ChirpProfile

FAULTS = ("not_finite", "constant", "repeated", "saturated", "interference", "covered")

MAX_CLIPPED_SHARE = 0.05
MAX_REPAIRED_SHARE = 1 / 16
# Another radar's sweeps arrive as short bursts. They are a fault once they lift a frame's noise by this much.
MAX_BURST_RISE_DB = 10.0
_MAX_NORMAL_KURTOSIS = 4.0  # noise and echoes give about 3, so most frames skip the slow median
_GAUSSIAN_MEDIAN_POWER = 0.455
_REMEMBERED_FRAMES = 2  # a stuck double buffer alternates between two
_LARGEST_ENERGY = 1e17  # beyond this, its square overflows


class FrameHealth:
    """Checks one sensor's frames, which must come in order."""

    def __init__(self, profile: ChirpProfile) -> None:
        self._profile = profile
        self.chirps = np.empty(profile.frame_shape, np.complex64 if profile.complex_samples else np.float32)
        self._floats = self.chirps.view(np.float32)
        self._steps = np.empty_like(self._floats[:, 1:])
        self._rails = profile.adc_range or (-(2**15), 2**15 - 1)
        self._recent: deque[bytes] = deque(maxlen=_REMEMBERED_FRAMES)
        self._cover = CoverWatch(profile)

    def inspect(self, samples: Num[np.ndarray, "antenna chirp sample"]) -> str | None:
        """One of FAULTS, or None with the frame in `chirps`, glitches repaired."""
        with np.errstate(invalid="ignore", over="ignore"):
            self.chirps[...] = samples
            energy = self._step_energy()
            by_step = energy.sum(axis=0)
            if not by_step.sum() < _LARGEST_ENERGY:
                return "not_finite"
        repeated = self._is_repeat(by_step)
        glitches = find_glitches(by_step)
        repairable = len(glitches) <= max(1, self._profile.chirps * MAX_REPAIRED_SHARE)
        if len(glitches) and repairable:
            repair(self.chirps, glitches)
            energy = self._step_energy()
        by_antenna = energy.sum(axis=1).tolist()
        clipped = self._clipped_samples()
        if clipped is not None and np.count_nonzero(clipped) > MAX_CLIPPED_SHARE * clipped.size:
            return "saturated"
        if not all(by_antenna):
            return "constant"
        if repeated:
            return "repeated"
        if self._has_bursts():
            return "interference"
        noise_bound = NOISE_COLOUR * by_antenna[0] / 2 / self.chirps[0].size
        covered = self._cover.is_covered(self.chirps[0], noise_bound, _clips_in_every_chirp(clipped))
        return "covered" if covered else None

    def _step_energy(self) -> Float32[np.ndarray, "antenna step"]:
        if self._profile.chirps == 1:  # nothing to compare a chirp with but its own mean
            return self._floats.var(axis=2)
        np.subtract(self._floats[:, 1:], self._floats[:, :-1], out=self._steps)
        return np.vecdot(self._steps, self._steps)

    def _is_repeat(self, by_step: Float32[np.ndarray, " step"]) -> bool:
        fingerprint = by_step.tobytes() + self._floats[0, 0].tobytes()
        repeated = fingerprint in self._recent
        self._recent.append(fingerprint)
        return repeated

    def _clipped_samples(self) -> Bool[np.ndarray, "antenna chirp sample"] | None:
        """None if no sample is at the ADC's limits, which is quicker to find."""
        low, high = self._rails
        if low < self._floats.min() and self._floats.max() < high:
            return None
        return (self._floats == low) | (self._floats == high)

    def _has_bursts(self) -> bool:
        """Looks at differences between chirps and then between samples, which remove near people's echoes."""
        if self._profile.chirps == 1:
            return False
        steps = self._steps[0].view(self.chirps.dtype)
        differences = (steps[:, 1:] - steps[:, :-1]).view(np.float32).ravel()
        power = np.multiply(differences, differences, out=differences)
        mean = float(power.sum()) / power.size
        if float(power @ power) <= _MAX_NORMAL_KURTOSIS * mean**2 * power.size:
            return False
        background = max(float(np.median(power)), 1.0) / _GAUSSIAN_MEDIAN_POWER  # at least one ADC code
        return mean > background * 10 ** (MAX_BURST_RISE_DB / 10)


def _clips_in_every_chirp(clipped: Bool[np.ndarray, "antenna chirp sample"] | None) -> bool:
    """Leaves out a chirp's ends, where leakage can clip in an open room and the window hides it."""
    if clipped is None:
        return False
    end = clipped.shape[-1] // 8
    return bool(clipped[0, :, end : -end or None].all(axis=0).any())
