"""The direction that each range-Doppler cell's echo comes from."""

from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex64, Float, Float32, Int64

from edge.counting.evidence.grid import AZIMUTH_AXIS, AZIMUTH_CELLS, NO_ANGLE_COLUMN
from edge.radar import ChirpProfile

_SAME_PLACE_WAVELENGTHS = 0.05
# Antennas farther apart than this see several directions as one.
_WIDEST_GAP_WAVELENGTHS = 0.75
_FASTEST_WALKER_M_S = 2.2
# An aliased speed must fit the array this much better than the measured one.
_ALIAS_PENALTY = 0.9
_CELLS_AT_ONCE = 1024  # whose beams fit the CPU's cache
_COUNTDOWN = np.arange(AZIMUTH_CELLS, 0, -1, dtype=np.uint8)[:, None]

Echoes = Float32[np.ndarray, "antenna part cell"]  # real and imaginary parts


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
        self._vertical_pairs = self._neighbours(axis=1)
        self.aperture = max((2 * float(np.ptp(across[row])) for row in self._rows), default=0.0)
        self._steering = [_steering(across[row]) for row in self._rows]
        # Transmitters take turns, so a mover's phase advances between them.
        doppler_turns = (np.arange(profile.chirps) - profile.chirps // 2) / profile.chirps
        self._undo_motion = np.exp(-2j * np.pi * np.outer(self._turn, doppler_turns)).astype(np.complex64)
        self._undo_alias = np.exp(2j * np.pi * np.outer(self._turn, np.sign(doppler_turns))).astype(
            np.complex64
        )
        spans_transmitters = any(np.ptp(self._transmitter[row]) for row in self._rows)
        self._may_alias = spans_transmitters and profile.max_velocity_m_s < _FASTEST_WALKER_M_S

    def of_macro(self, echoes: Echoes, doppler: Int64[np.ndarray, " cell"]) -> Directions:
        if self._turn.any():
            echoes = _times(echoes, self._undo_motion.take(doppler, axis=1))
        measured = self.of_micro(echoes)
        if not self._may_alias:
            return measured
        faster = self.of_micro(_times(echoes, self._undo_alias.take(doppler, axis=1)))
        aliased = _ALIAS_PENALTY * faster.coherence > measured.coherence
        return Directions(
            np.where(aliased, faster.column, measured.column),
            np.where(aliased, faster.coherence, measured.coherence),
            aliased,
        )

    def of_micro(self, echoes: Echoes) -> Directions:
        """For echoes too slow to move between one transmitter's turn and the next."""
        cells = echoes.shape[-1]
        if not self._rows:
            return Directions(np.full(cells, NO_ANGLE_COLUMN), np.ones(cells), np.zeros(cells, bool))
        peak, most = np.empty(cells, np.float32), np.full(cells, 1e-9, np.float32)
        column, rows = (
            np.empty(cells, np.int64),
            [echoes[row].reshape(2 * len(row), cells) for row in self._rows],
        )
        for parts in rows:
            most += len(parts) // 2 * np.einsum("pc,pc->c", parts, parts)
        for start in range(0, cells, _CELLS_AT_ONCE):
            some = slice(start, start + _CELLS_AT_ONCE)
            beams = (steering @ parts[:, some] for steering, parts in zip(self._steering, rows, strict=True))
            spectrum = reduce(iadd, (np.einsum("pac,pac->ac", each, each) for each in beams))
            peak[some] = spectrum.max(axis=0)
            # The first strongest column, as `argmax` would give it at several times the cost.
            column[some] = AZIMUTH_CELLS - ((spectrum == peak[some]) * _COUNTDOWN).max(axis=0)
        return Directions(column, peak / most, np.zeros(cells, bool))

    def elevation(self, echoes: Echoes) -> Float[np.ndarray, " cell"] | None:
        """Sines, from antennas that share a transmitter, or None if no two lie one above the other."""
        lower, upper, gap = self._vertical_pairs
        if not lower.size:
            return None
        below, above = echoes[lower], echoes[upper]
        real = np.einsum("apc,apc->c", above, below)
        imaginary = (above[:, 0] * below[:, 1] - above[:, 1] * below[:, 0]).sum(axis=0)
        return np.arctan2(imaginary, real) / (2 * np.pi * gap)

    def _neighbours(self, axis: int) -> tuple[Int64[np.ndarray, " pair"], Int64[np.ndarray, " pair"], float]:
        """The closest pairs along the horizontal (0) or vertical (1) axis, and their gap in wavelengths."""
        offsets = self._positions[None] - self._positions[:, None]
        along, aside = offsets[..., axis], abs(offsets[..., 1 - axis])
        usable = (aside < _SAME_PLACE_WAVELENGTHS) & (along > _SAME_PLACE_WAVELENGTHS)
        usable &= (along < _WIDEST_GAP_WAVELENGTHS) & (self._transmitter == self._transmitter[:, None])
        gap = float(along[usable].min(initial=np.inf))
        first, second = np.nonzero(usable & (along < gap * 1.05))
        return first, second, gap


def _steering(across: Float[np.ndarray, " antenna"]) -> Float32[np.ndarray, "part azimuth antenna_part"]:
    """Turns one row's echoes into its beams. It is real, since real matrices multiply faster."""
    weights = np.exp(2j * np.pi * np.outer(AZIMUTH_AXIS, across)).astype(np.complex64)
    return np.stack([weights.conj(), 1j * weights.conj()]).view(np.float32)


def _times(echoes: Echoes, factors: Complex64[np.ndarray, "antenna cell"]) -> Echoes:
    product = (echoes[:, 0] + 1j * echoes[:, 1]) * factors
    return np.stack([product.real, product.imag], axis=1)
