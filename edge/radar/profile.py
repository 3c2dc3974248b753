"""What a radar transmits and samples, and the physical axes that follow from it."""

import math

import msgspec
import numpy as np
from jaxtyping import Float64

from edge.errors import RadarEdgeError

SPEED_OF_LIGHT_M_S = 299_792_458.0
MAX_SAMPLES_PER_FRAME = 2**22


class ProfileError(RadarEdgeError, ValueError):
    """Also a ValueError, which msgspec reports as invalid data when it decodes a profile."""


class ChirpProfile(msgspec.Struct, frozen=True, kw_only=True):
    """Start frequency and bandwidth are those of the sampled part of the ramp.

    `chirps` and `chirp_period_s` are per transmitter. `adc_range` is the lowest and highest code of a sample.

    `antenna_positions_m` has (right, up) for each virtual antenna, TX-major, when the board is known.
    A target with direction sines (u, w) gives each a range-FFT phase of -2π (right u + up w) / λ.
    """

    start_frequency_hz: float
    bandwidth_hz: float
    sample_rate_hz: float
    samples: int
    chirps: int
    rx: int
    tx: int = 1
    chirp_period_s: float
    frame_period_s: float
    complex_samples: bool = False
    adc_range: tuple[int, int] | None = None
    antenna_positions_m: tuple[tuple[float, float], ...] | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise ProfileError(
                    f"The profile's {name} is {value}, outside {low:g} to {high:g}. Check it and its unit."
                )
        if (size := math.prod(self.frame_shape)) > MAX_SAMPLES_PER_FRAME:
            raise ProfileError(
                f"A frame of this profile has {size:,} samples; the limit is {MAX_SAMPLES_PER_FRAME:,}. "
                "Use fewer chirps or samples."
            )
        if (positions_m := self.antenna_positions_m) is not None:
            finite = math.isfinite(sum(x + y for x, y in positions_m))
            if len(positions_m) != self.antennas or not finite:
                raise ProfileError(
                    f"The profile needs a finite position for each of {self.antennas} antennas."
                )

    @property
    def antennas(self) -> int:
        return self.tx * self.rx

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.antennas, self.chirps, self.samples

    @property
    def wavelength_m(self) -> float:
        return SPEED_OF_LIGHT_M_S / (self.start_frequency_hz + self.bandwidth_hz / 2)

    @property
    def range_bins(self) -> int:
        return self.samples if self.complex_samples else self.samples // 2

    @property
    def range_resolution_m(self) -> float:
        return SPEED_OF_LIGHT_M_S / (2 * self.bandwidth_hz)

    @property
    def max_range_m(self) -> float:
        return self.range_bins * self.range_resolution_m

    @property
    def max_velocity_m_s(self) -> float:
        return self.wavelength_m / (4 * self.chirp_period_s)

    @property
    def micro_window_s(self) -> float:
        return self.chirps * self.frame_period_s

    @property
    def range_axis_m(self) -> Float64[np.ndarray, " range"]:
        return np.arange(self.range_bins) * self.range_resolution_m

    @property
    def velocity_axis_m_s(self) -> Float64[np.ndarray, " doppler"]:
        """Speeds of the macro map's rows; positive is away from the radar."""
        return self._speeds_m_s(self.chirp_period_s)

    @property
    def micro_velocity_axis_m_s(self) -> Float64[np.ndarray, " doppler"]:
        return self._speeds_m_s(self.frame_period_s)

    def range_bins_within(self, max_range_m: float | None) -> int:
        if max_range_m is None or max_range_m >= self.max_range_m:
            return self.range_bins
        return max(1, math.ceil(max_range_m / self.range_resolution_m))

    def describe(self) -> str:
        low_ghz = self.start_frequency_hz / 1e9
        return (
            f"{low_ghz:.4g}–{low_ghz + self.bandwidth_hz / 1e9:.4g} GHz, {self.tx} TX × {self.rx} RX × "
            f"{self.chirps} chirps × {self.samples} samples, {self.frame_period_s * 1e3:.4g} ms frames"
        )

    def _speeds_m_s(self, period_s: float) -> Float64[np.ndarray, " doppler"]:
        return (np.arange(self.chirps) - self.chirps // 2) * self.wavelength_m / (2 * self.chirps * period_s)


_LIMITS = {
    "start_frequency_hz": (1e8, 1e12),
    "bandwidth_hz": (1e6, 1e11),
    "sample_rate_hz": (1e3, 1e11),
    "samples": (2, 16384),
    "chirps": (1, 4096),
    "rx": (1, 256),
    "tx": (1, 64),
    "chirp_period_s": (1e-7, 60),
    "frame_period_s": (1e-4, 3600),
}
