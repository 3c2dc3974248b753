"""Points from a macro map, as a board's firmware would detect them."""

import numpy as np
from jaxtyping import Bool, Float, Float32
from scipy.ndimage import maximum_filter, median_filter
from scipy.special import gammaincinv

from edge.counting.evidence.beamformer import Beamformer
from edge.counting.evidence.grid import AZIMUTH_AXIS
from edge.counting.evidence.noise import NoiseGate
from edge.radar import ChirpProfile, RdiFrame
from edge.radar.points import Points
from edge.replay.maps import Map

Power = Float32[np.ndarray, "doppler range"]

_FALSE_ALARMS_A_FRAME = 0.05
_NOISE_MARGIN = 1.3  # the noise is only estimated, and at some ranges too low
_SIDELOBE_RATIO = 1e-4  # the Hamming window's are 43 dB down
_ONE_LOOP_TRAINING_BINS = 65
_PEAK_POWER = 1e12  # NoiseGate expects the large numbers of a quantised map


class Cfar:
    """A constant false alarm rate (CFAR) detector. A point's intensity is its signal-to-noise ratio."""

    def __init__(self, profile: ChirpProfile, range_m: Float[np.ndarray, " range"], mti: bool) -> None:
        self._profile, self._range_m, self._mti = profile, range_m, mti
        pass_share = _FALSE_ALARMS_A_FRAME / (profile.chirps * profile.range_bins)
        # Noise power summed over antennas is gamma distributed.
        levels = gammaincinv(profile.antennas, [0.5, 1 - pass_share]) / profile.antennas
        self._median_noise, self._threshold = levels.tolist()
        self._gate, self._beamformer = NoiseGate(profile, pass_share), Beamformer(profile)
        self.has_angle = self._beamformer.aperture > 0

    def points(self, macro: Map, power: Power) -> Points:
        """A point for each peak of the map. Without an angle, they lie straight ahead."""
        if not power.any():
            return np.zeros((0, 5), np.float32)
        snr = self._snr(macro, power) if len(power) > 1 else self._snr_along_range(power)
        doppler, bins = np.nonzero((snr > _NOISE_MARGIN * self._threshold) & self._are_peaks(power))
        echoes = macro[:, :, doppler, bins]
        directions = self._beamformer.of_macro(echoes, doppler)
        speed_m_s = self._profile.velocity_axis_m_s[doppler]
        speed_m_s -= directions.aliased * np.copysign(2 * self._profile.max_velocity_m_s, speed_m_s)
        right = AZIMUTH_AXIS[directions.column] * self.has_angle
        elevation = self._beamformer.elevation(echoes)
        steepest = np.sqrt(1 - right**2)
        up = np.zeros_like(right) if elevation is None else elevation.clip(-steepest, steepest)
        ahead = np.sqrt(np.maximum(steepest**2 - up**2, 0))
        place_m = np.array([right, ahead, up]) * self._range_m[bins]
        points = np.column_stack([*place_m, speed_m_s, snr[doppler, bins]]).astype(np.float32)
        return points[self._range_m[bins] > 0]  # bin 0 holds the ADC's drift, not an echo

    def _are_peaks(self, power: Power) -> Bool[np.ndarray, "doppler range"]:
        strongest_at_range = power.max(axis=0)
        sidelobes = _SIDELOBE_RATIO * np.maximum(strongest_at_range, power.max(axis=1, keepdims=True))
        peaks = (power == maximum_filter(power, 3, mode=("wrap", "nearest"))) & (power > sidelobes)
        if self._mti:
            # Subtracting the mean chirp leaves a weak copy of each mover at zero speed.
            peaks[len(power) // 2] &= power[len(power) // 2] == strongest_at_range
        return peaks

    def _snr(self, macro: Map, power: Power) -> Power:
        """No lower than the threshold."""
        values = np.zeros((len(macro), 4, *power.shape), np.float32)
        np.multiply(macro, (_PEAK_POWER / float(power.max())) ** 0.5, out=values[:, :2])
        _, excess = self._gate.excess(RdiFrame(values, 1.0, 1.0, 1, 0, 0.0), power.shape[1])
        return excess[0] + self._threshold

    def _snr_along_range(self, power: Power) -> Power:
        """With one loop there are no other speeds to learn the noise from, so other ranges stand in."""
        median = median_filter(power, (1, _ONE_LOOP_TRAINING_BINS), mode="mirror")
        return power / np.maximum(median, power.max() / _PEAK_POWER) * self._median_noise
