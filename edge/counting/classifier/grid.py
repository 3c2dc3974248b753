"""One frame's RDIs on a grid in physical units, relative to the noise floor, whatever the profile."""

import numpy as np
from jaxtyping import Float, Float32

from edge.counting.evidence.grid import (
    GRID_RANGE_M,
    RANGE_CELLS,
    RANGE_STEP_M,
    RangeGates,
    open_ranges,
    overlaps,
)
from edge.counting.evidence.noise import NoiseGate
from edge.radar import ChirpProfile, RdiFrame

MAP_ROWS = 16


def _mirrored(*edges: float) -> Float[np.ndarray, " edge"]:
    return np.array([*(-edge for edge in reversed(edges)), 0, *edges])


# The outermost rows also take every higher speed.
MACRO_SPEED_EDGES_M_S = _mirrored(0.15, 0.3, 0.5, 0.75, 1.0, 1.4, 2.0, 3.0)
MICRO_SPEED_EDGES_M_S = _mirrored(1, 2, 3.5, 5.5, 8, 12, 18, 25) * 1e-3

# A snapshot stacks these maps, then the macro and the micro total of each range cell.
MAPS = ("macro_speed", "micro_speed", "macro_azimuth", "micro_azimuth", "elevation")
SNAPSHOT_ROWS = len(MAPS) * MAP_ROWS + 2
# Levels are ln(1 + power over the noise floor) in this unit, which keeps them near 0 to 3.
LEVEL_UNIT = 4.0

_NOISE_PASS_SHARE = 0.02
_WIDEST_PAIR_WAVELENGTHS = 0.75

Snapshot = Float32[np.ndarray, "snapshot_row range"]


class Grid:
    """Turns the RDIs of one profile and crop into snapshots. It keeps nothing from frame to frame."""

    def __init__(self, profile: ChirpProfile, range_bins: int, excluded_ranges_m: RangeGates = ()) -> None:
        self._profile = profile
        self._bins = min(range_bins, profile.range_bins_within(GRID_RANGE_M))
        cell_edges_m = (np.arange(RANGE_CELLS + 1) - 0.5) * RANGE_STEP_M
        to_cells = overlaps(profile.range_axis_m[: self._bins], profile.range_resolution_m, cell_edges_m)
        to_cells *= open_ranges(excluded_ranges_m)[:, None]
        self.watched = np.asarray(to_cells.any(axis=1), np.float32)
        self._to_cells = np.ascontiguousarray(to_cells.T)
        self._to_speeds = np.stack(
            [
                _speed_rows(profile.velocity_axis_m_s, MACRO_SPEED_EDGES_M_S),
                _speed_rows(profile.micro_velocity_axis_m_s, MICRO_SPEED_EDGES_M_S),
            ]
        )
        self._baselines = [antenna_pairs(profile, axis) for axis in (0, 1)]
        self._gate = NoiseGate(profile, _NOISE_PASS_SHARE)

    def snapshot(self, rdi: RdiFrame) -> Snapshot:
        maps, excess = self._gate.excess(rdi, self._bins)
        rows = [
            (self._to_speeds @ excess).reshape(-1, self._bins),
            self._by_angle(maps, excess, axis=0, rows=MAP_ROWS),
            self._by_angle(maps, excess, axis=1, rows=MAP_ROWS // 2),
            excess.sum(axis=1),
        ]
        return np.log1p(np.concatenate(rows, dtype=np.float32) @ self._to_cells) * (1 / LEVEL_UNIT)

    def _by_angle(
        self,
        maps: Float32[np.ndarray, "antenna map part doppler range"],
        excess: Float32[np.ndarray, "map doppler range"],
        axis: int,
        rows: int,
    ) -> Float[np.ndarray, "map_row range"]:
        """Each cell's power, filed under the sine of its own angle."""
        pairs, spacing_m = self._baselines[axis]
        if not pairs:
            return np.zeros((2 * rows, self._bins))
        real = sum(maps[a, :, 0] * maps[b, :, 0] + maps[a, :, 1] * maps[b, :, 1] for a, b in pairs)
        imaginary = sum(maps[a, :, 0] * maps[b, :, 1] - maps[a, :, 1] * maps[b, :, 0] for a, b in pairs)
        sine = np.arctan2(imaginary, real) * (self._profile.wavelength_m / (2 * np.pi * spacing_m))
        row = np.clip((sine + 1) * (rows / 2), 0, rows - 1).astype(np.int32)
        row[1] += rows
        cell = row * self._bins + np.arange(self._bins, dtype=np.int32)
        return np.bincount(cell.ravel(), excess.ravel(), 2 * rows * self._bins).reshape(-1, self._bins)


def antenna_pairs(profile: ChirpProfile, axis: int) -> tuple[list[tuple[int, int]], float]:
    """The closest neighbours along the horizontal (0) or vertical (1) axis, and their spacing in metres.

    A pair shares a transmitter, since a target moves between one transmitter's turn and the next.
    """
    if profile.antenna_positions_m is None:
        return [], 0.0
    positions = np.array(profile.antenna_positions_m) / profile.wavelength_m
    offsets = positions[None] - positions[:, None]
    transmitter = np.arange(profile.antennas) // profile.rx
    along, across = offsets[..., axis], np.abs(offsets[..., 1 - axis])
    usable = (transmitter == transmitter[:, None]) & (across < 0.05) & (along > 0.05)
    spacing = float(along[usable].min(initial=np.inf))
    if spacing > _WIDEST_PAIR_WAVELENGTHS:
        return [], 0.0
    pairs = np.argwhere(usable & (along < spacing * 1.05))
    return [(int(a), int(b)) for a, b in pairs], spacing * profile.wavelength_m


def _speed_rows(
    speeds_m_s: Float[np.ndarray, " doppler"], edges_m_s: Float[np.ndarray, " edge"]
) -> Float32[np.ndarray, "row doppler"]:
    open_ended = np.concatenate([[-np.inf], edges_m_s[1:-1], [np.inf]])
    return overlaps(speeds_m_s, speeds_m_s[1] - speeds_m_s[0], open_ended)
