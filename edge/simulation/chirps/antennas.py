"""How the antennas see a direction: their pattern, their positions and their errors."""

import numpy as np
from jaxtyping import Complex64, Float, Float32

from edge.radar import ChirpProfile
from edge.simulation.floor_plan import FloorPlan

_BACK_LOBE = 0.04


def phasor(phase_rad: Float[np.ndarray, "..."]) -> Complex64[np.ndarray, "..."]:
    """exp(j phase), several times faster than NumPy's complex exponential."""
    phase_rad = phase_rad.astype(np.float32, copy=False)
    result = np.empty(phase_rad.shape, np.complex64)
    result.real, result.imag = np.cos(phase_rad), np.sin(phase_rad)
    return result


class Antennas:
    """Directions are unit vectors in the room, with their three components on the first axis."""

    def __init__(self, profile: ChirpProfile, plan: FloorPlan) -> None:
        rng = np.random.default_rng([plan.site.seed, 5])
        self._axes = plan.axes.astype(np.float32)
        self._sharpness = (np.log(2) / 2 / np.sin(np.array(plan.site.beamwidth_rad) / 2) ** 2).astype(
            np.float32
        )
        if profile.antenna_positions_m:
            positions = np.array(profile.antenna_positions_m) / profile.wavelength_m
        else:  # some layout that a model cannot come to rely on
            tx, rx = rng.integers(0, 3, (profile.tx, 1, 2)), rng.normal(0, 0.4, (profile.rx, 2))
            positions = (tx + rx).reshape(-1, 2)
        by_tx = (-2 * np.pi * positions).astype(np.float32).reshape(profile.tx, profile.rx, 2)
        self._rx_rad, self._tx_rad = by_tx[0], by_tx[:, 0] - by_tx[0, 0]
        errors = plan.site.antenna_error * (rng.normal(0, [0.4, 1], (profile.antennas, 2)) @ [1, 1j])
        self._errors = np.exp(errors).astype(np.complex64)[:, None]

    def pattern(self, directions: Float32[np.ndarray, "3 ..."]) -> Float32[np.ndarray, "..."]:
        """The one-way gain in amplitude."""
        right, up, ahead = np.tensordot(self._axes, directions, 1)
        lobe = np.exp(-self._sharpness[0] * right**2 - self._sharpness[1] * up**2)
        return lobe * np.clip(3 * ahead + 0.3, 0, 1) + _BACK_LOBE

    def steering(
        self, out: Float32[np.ndarray, "3 time path"], back: Float32[np.ndarray, "3 time path"]
    ) -> Complex64[np.ndarray, "time antenna path"]:
        """A path is travelled both ways round, and the two arrive from different directions."""
        sines = np.moveaxis(np.tensordot(self._axes[:2], np.stack([out, back], axis=1), 1), 0, 2)
        rx = phasor(self._rx_rad @ sines)
        if len(self._tx_rad) == 1:
            return (rx[0] + rx[1]) * (self._errors / 2)
        tx = phasor(self._tx_rad @ sines)
        both = tx[0][:, :, None] * rx[1][:, None] + tx[1][:, :, None] * rx[0][:, None]
        return both.reshape(len(both), len(self._errors), -1) * (self._errors / 2)
