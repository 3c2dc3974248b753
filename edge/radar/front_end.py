"""From ADC frames to range-Doppler images (RDIs): checked for faults, then quantised to int16."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32, Inexact, Int16

from edge.radar.frame import Frame
from edge.radar.health import FrameHealth
from edge.radar.profile import ChirpProfile
from edge.radar.rdi import RdiProcessor

_FULL_SCALE = 32767


@dataclass(frozen=True, slots=True)
class RdiFrame:
    """`values` times a map's scale is the RDI. `fault` says why the frame cannot be counted, if it cannot."""

    values: Int16[np.ndarray, "antenna 4 doppler range"]
    macro_scale: float
    micro_scale: float
    micro_frames: int
    number: int
    time_s: float
    utc_s: float | None = None
    fault: str | None = None

    def to_float(self) -> Float32[np.ndarray, "antenna 4 doppler range"]:
        scales = np.array([self.macro_scale, self.micro_scale], np.float32).repeat(2)
        return self.values * scales[:, None, None]


class FrontEnd:
    """Feed it one sensor's frames, in order."""

    def __init__(self, profile: ChirpProfile, max_range_m: float | None = None) -> None:
        self.profile = profile
        self._processor = RdiProcessor(profile, max_range_m)
        self._health = FrameHealth(profile)
        self._shape = (profile.antennas, 4, profile.chirps, self._processor.range_bins)

    def process(self, frame: Frame) -> RdiFrame:
        """A faulty frame gives maps of zeros, and the micro window treats it as lost."""
        return self.faulty(frame, fault) if (fault := self.inspect(frame)) else self.finish(frame)

    def skip(self, frame: Frame) -> None:
        """Stand in for `process` on a frame whose maps are not needed. Later frames get the same maps."""
        if not self.inspect(frame):
            self.remember(frame)

    def inspect(self, frame: Frame) -> str | None:
        """The frame's fault. If it has none, call `finish` or `remember` next."""
        self._processor.check_shape(frame)
        return self._health.inspect(frame.samples)

    def faulty(self, frame: Frame, fault: str) -> RdiFrame:
        maps = np.zeros(self._shape, np.int16), 1.0, 1.0
        return RdiFrame(*maps, self._processor.micro_frames, frame.number, frame.time_s, frame.utc_s, fault)

    def finish(self, frame: Frame) -> RdiFrame:
        """Make the maps of the frame that was just inspected."""
        maps = quantise(self._processor.process(Frame(self._health.chirps, frame.number, frame.time_s)))
        return RdiFrame(*maps, self._processor.micro_frames, frame.number, frame.time_s, frame.utc_s)

    def remember(self, frame: Frame) -> None:
        """Add the frame that was just inspected to the micro window, and make no maps."""
        self._processor.skip(Frame(self._health.chirps, frame.number, frame.time_s))

    def advance(self, mean_chirp: Inexact[np.ndarray, "antenna sample"], number: int) -> None:
        """`skip` for a frame that is known to be valid, from its mean chirp alone."""
        self._processor.advance(mean_chirp, number)


def quantise(
    rdi: Float32[np.ndarray, "antenna 4 doppler range"],
) -> tuple[Int16[np.ndarray, "antenna 4 doppler range"], float, float]:
    """The values and the macro and micro scales. `rdi` is used as scratch space."""
    maps = rdi.reshape(len(rdi), 2, -1)
    peaks = np.maximum(maps.max(axis=(0, 2)), -maps.min(axis=(0, 2)))
    scales = np.maximum(peaks, 1e-20) / _FULL_SCALE
    maps *= (1 / scales)[:, None]
    values = np.rint(maps, out=maps).astype(np.int16).reshape(rdi.shape)
    return values, float(scales[0]), float(scales[1])
