"""The direction that each range-Doppler cell's echo comes from."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Complex64, Float, Int64

from edge.counting.evidence.grid import AZIMUTH_AXIS, AZIMUTH_CELLS, NO_ANGLE_COLUMN
from edge.radar import ChirpProfile

_SAME_PLACE_WAVELENGTHS = 0.05
# Antennas farther apart than this see several directions as one.
_WIDEST_GAP_WAVELENGTHS = 0.75
_FASTEST_WALKER_M_S = 2.2
# An aliased speed must fit the array this much better than the measured one.
_ALIAS_PENALTY = 0.9


class Directions(NamedTuple):
    """`coherence` is 1 for one plane wave, and less for a mixture. An `aliased` speed is out of range."""

    column: Int64[np.ndarray, " cell"]
    coherence: Float[np.ndarray, " cell"]
    aliased: np.ndarray


class Beamformer:
    """Steers each row of the virtual array in azimuth, and adds the rows' powers.

    Adding powers makes the azimuth independent of the elevation. `aperture` is the longest row's length in
    half wavelengths, and 0 if the sensor measures no azimuth.
    """

    def __init__(self, profile: ChirpProfile) -> None:
        self._transmitter = np.arange(profile.antennas) // profile.rx
        self._turn = self._transmitter / profile.tx
        known = profile.antenna_positions_m or np.zeros((profile.antennas, 2))
        self._positions = np.array(known) / profile.wavelength_m
        across, up = self._positions.T
        heights = np.rint(up / (4 * _SAME_PLACE_WAVELENGTHS))
        rows = [np.flatnonzero(heights == height) for height in np.unique(heights)]
        self._rows = [row for row in rows if np.ptp(across[row]) > _SAME_PLACE_WAVELENGTHS]
        if not self._neighbours(axis=0)[0].size:
            self._rows = []
        self.aperture = max((2 * float(np.ptp(across[row])) for row in self._rows), default=0.0)
        self._steering = np.exp(2j * np.pi * np.outer(across, AZIMUTH_AXIS)).astype(np.complex64)
        # Transmitters take turns, so a mover's phase advances between them.
        doppler_turns = (np.arange(profile.chirps) - profile.chirps // 2) / profile.chirps
        self._undo_motion = np.exp(-2j * np.pi * np.outer(doppler_turns, self._turn)).astype(np.complex64)
        self._undo_alias = np.exp(2j * np.pi * np.outer(np.sign(doppler_turns), self._turn)).astype(
            np.complex64
        )
        spans_transmitters = any(np.ptp(self._transmitter[row]) for row in self._rows)
        self._may_alias = spans_transmitters and profile.max_velocity_m_s < _FASTEST_WALKER_M_S

    def of_macro(
        self, echoes: Complex64[np.ndarray, "cell antenna"], doppler: Int64[np.ndarray, " cell"]
    ) -> Directions:
        echoes = echoes * self._undo_motion[doppler]
        measured = self.of_micro(echoes)
        if not self._may_alias:
            return measured
        faster = self.of_micro(echoes * self._undo_alias[doppler])
        aliased = _ALIAS_PENALTY * faster.coherence > measured.coherence
        return Directions(
            np.where(aliased, faster.column, measured.column),
            np.where(aliased, faster.coherence, measured.coherence),
            aliased,
        )

    def of_micro(self, echoes: Complex64[np.ndarray, "cell antenna"]) -> Directions:
        """For echoes too slow to move between one transmitter's turn and the next."""
        cells = len(echoes)
        if not self._rows:
            return Directions(np.full(cells, NO_ANGLE_COLUMN), np.ones(cells), np.zeros(cells, bool))
        spectrum, most = np.zeros((cells, AZIMUTH_CELLS), np.float32), np.full(cells, 1e-9, np.float32)
        for row in self._rows:
            own = echoes[:, row]
            beams = own @ self._steering[row]
            spectrum += np.square(beams.real)
            spectrum += np.square(beams.imag)
            most += len(row) * np.vecdot(own, own).real
        column = spectrum.argmax(axis=1)
        return Directions(column, spectrum[np.arange(cells), column] / most, np.zeros(cells, bool))

    def elevation(self, echoes: Complex64[np.ndarray, "cell antenna"]) -> Float[np.ndarray, " cell"] | None:
        """Sines, from antennas that share a transmitter, or None if no two lie one above the other."""
        lower, upper, gap = self._neighbours(axis=1)
        if not lower.size:
            return None
        return np.angle(np.vecdot(echoes[:, upper], echoes[:, lower])) / (2 * np.pi * gap)

    def _neighbours(self, axis: int) -> tuple[Int64[np.ndarray, " pair"], Int64[np.ndarray, " pair"], float]:
        """The closest pairs along the horizontal (0) or vertical (1) axis, and their gap in wavelengths."""
        offsets = self._positions[None] - self._positions[:, None]
        along, aside = offsets[..., axis], abs(offsets[..., 1 - axis])
        usable = (aside < _SAME_PLACE_WAVELENGTHS) & (along > _SAME_PLACE_WAVELENGTHS)
        usable &= (along < _WIDEST_GAP_WAVELENGTHS) & (self._transmitter == self._transmitter[:, None])
        gap = float(along[usable].min(initial=np.inf))
        first, second = np.nonzero(usable & (along < gap * 1.05))
        return first, second, gap
