"""The dense tail of a room's echoes: too many bounces to trace, in every range bin behind a mover."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Complex64, Float32, Int64

from edge.radar import ChirpProfile
from edge.simulation.chirps.propagation import Echoes
from edge.simulation.chirps.receiver import Receiver
from edge.simulation.paths import PATTERNS
from edge.simulation.site import Site

_FARTHEST_M = 12.0
_MAX_TAPS = 128
_ONSET_M = 0.6
_REFERENCE_SPACING_M = 0.15


class Tails(NamedTuple):
    """Like Echoes, but each path is smeared over taps at fixed ranges."""

    range_m: Float32[np.ndarray, "look tap"]
    sweep_rad: Float32[np.ndarray, "look 2 path"]
    gain: Complex64[np.ndarray, "look antenna path tap"]

    def weights(
        self, doppler: Complex64[np.ndarray, "look chirp path"]
    ) -> Complex64[np.ndarray, "look antenna chirp tap"]:
        return doppler[:, None] @ self.gain


class Reverberation:
    def __init__(self, profile: ChirpProfile, site: Site, receiver: Receiver) -> None:
        rng = np.random.default_rng([site.seed, 8])
        farthest_m = min(_FARTHEST_M, 1.3 * site.low_pass_m + 2)
        spacing_m = max(0.9 * profile.range_resolution_m, farthest_m / _MAX_TAPS)
        steps = np.arange(max(1, int(farthest_m / spacing_m)))
        self._range_m = ((steps + rng.random(len(steps))) * spacing_m).astype(np.float32)
        self._decay_m = site.reverberation_m
        # Some ranges ring more than others, whoever moves: that is where the walls are.
        texture = np.exp(0.5 * np.interp(self._range_m, np.arange(0, 13, 0.5), rng.standard_normal(26)))
        size = receiver.response(self._range_m) * texture * np.sqrt(spacing_m / _REFERENCE_SPACING_M / 2)
        speckle = rng.standard_normal((profile.antennas, PATTERNS, 2 * len(steps)), np.float32)
        self._speckle = speckle.view(np.complex64) * size.astype(np.float32)

    def smear(self, echoes: Echoes, patterns: Int64[np.ndarray, " path"]) -> Tails:
        behind_m = np.maximum(self._range_m - echoes.range_m[..., None], 0)
        envelope = np.minimum(behind_m / _ONSET_M, 1) * np.exp(behind_m / -self._decay_m)
        gain = (echoes.gain[:, 0, :, None] * envelope)[:, None] * self._speckle[:, patterns]
        return Tails(np.tile(self._range_m, (len(gain), 1)), echoes.sweep_rad, gain)
