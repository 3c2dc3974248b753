"""The power of an RDI's cells, as a ratio to the noise at their range."""

from functools import lru_cache

import numpy as np
from jaxtyping import Float, Float32

from edge.radar import ChirpProfile, RdiFrame

_FLOOR_QUANTILE = 0.25
_WIDEST_ECHO_M = 2.0
_WALKING_SPEED_M_S = 1.5
# The share of the way to each step's level that a remembered floor goes.
_FALL, _RISE = 0.8, 0.01

Maps = Float32[np.ndarray, "antenna map part doppler range"]


class NoiseGate:
    """Subtracts the threshold that noise alone passes in `pass_share` of the cells.

    With `in_sequence` it is given one sensor's steps in order, and uses earlier ones where walkers alias.
    """

    def __init__(self, profile: ChirpProfile, pass_share: float, in_sequence: bool = False) -> None:
        from scipy.special import gammaincinv  # slow to load

        self._profile = profile
        # Noise power summed over antennas is gamma distributed.
        antennas = profile.antennas
        self._floor_rank = max(1, int(profile.chirps * _FLOOR_QUANTILE))
        self._floor_scale = antennas / gammaincinv(antennas, (self._floor_rank + 1) / (profile.chirps + 1))
        self._threshold = float(gammaincinv(antennas, 1 - pass_share) / antennas)
        self._walkers_alias = profile.max_velocity_m_s < _WALKING_SPEED_M_S
        self._remembers = in_sequence and self._walkers_alias
        self._quietest: Float[np.ndarray, " range"] | None = None
        self._echo_bins = max(1, round(_WIDEST_ECHO_M / 2 / profile.range_resolution_m))

    def excess(self, rdi: RdiFrame, range_bins: int) -> tuple[Maps, Float32[np.ndarray, "map doppler range"]]:
        """The macro and micro maps as real and imaginary parts, and each cell's power over the threshold."""
        values = rdi.values[..., :range_bins].astype(np.float32)
        maps = values.reshape(len(values), 2, 2, *values.shape[2:])
        power = np.einsum("ampdr,ampdr->mdr", maps, maps)
        floor = self._floor(power[0], rdi.macro_scale**2)
        # The scales differ by up to 1e20 when a map is all zeros.
        micro_gain = min(rdi.micro_scale / rdi.macro_scale, 1e6) ** 2
        power[0] *= 1 / floor
        power[1] *= micro_gain / _micro_noise_ratio(rdi.micro_frames, self._profile.chirps) / floor
        # Without the noise, echoes add and an empty cell is zero on any radar.
        return maps, np.maximum(power - self._threshold, 0, out=power)

    def _floor(
        self, macro: Float32[np.ndarray, "doppler range"], unit: float
    ) -> Float32[np.ndarray, " range"]:
        """A low quantile over speed, with the humps that people raise cut off along range."""
        from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

        reach = self._echo_bins
        quantile = np.sort(macro.T, axis=1)[:, self._floor_rank]
        if self._remembers:
            quantile = (self._quietest_lately((quantile + 1.0) * np.float64(unit)) / unit).astype(np.float32)
        padded = quantile.take(np.arange(-reach, len(quantile) + reach), mode="clip")
        smooth = np.exp(uniform_filter1d(np.log(padded + 1), 3))
        opened = maximum_filter1d(minimum_filter1d(smooth, 2 * reach + 1), 2 * reach + 1)
        if self._walkers_alias:
            # A walker's echoes alias into every row, at their range and all that lies behind.
            opened = np.minimum.accumulate(opened)
        return opened[reach:-reach] * np.float32(self._floor_scale)

    def _quietest_lately(self, power: Float[np.ndarray, " range"]) -> Float[np.ndarray, " range"]:
        """Otherwise the floor would rise, and every echo fade, whenever someone comes near."""
        from scipy.ndimage import uniform_filter1d

        level = uniform_filter1d(np.log(power + 1e-300), 3)
        if self._quietest is not None:
            level = self._quietest + (level - self._quietest) * np.where(level < self._quietest, _FALL, _RISE)
        self._quietest = level
        return np.exp(level)


@lru_cache(maxsize=1024)
def _micro_noise_ratio(frames: int, chirps: int) -> float:
    """The micro map's noise power over the macro map's: it sums fewer chirps, each one a mean."""
    return float(np.sum(np.hamming(max(frames, 1)) ** 2) / np.sum(np.hamming(chirps) ** 2) / chirps)
