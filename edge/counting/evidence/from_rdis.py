"""Evidence from range-Doppler images: each cell's power over the noise, filed under its own azimuth."""

import math

import numpy as np
from jaxtyping import Float, Int64

from edge.counting.evidence.beamformer import Beamformer, Echoes
from edge.counting.evidence.grid import (
    AZIMUTH_CELLS,
    GRID_RANGE_M,
    RANGE_CELLS,
    RANGE_STEP_M,
    RangeGates,
    Snapshot,
    open_ranges,
    overlaps,
    snapshot_of,
)
from edge.counting.evidence.history import Recipe
from edge.counting.evidence.noise import NoiseGate
from edge.radar import ChirpProfile, RdiFrame

# The mixed planes hold the power that one plane wave does not explain, as multipath leaves.
RDI_RECIPE = Recipe(
    name="located-rdis-1",
    planes=("approaching", "slow", "receding", "speed", "mixed", "micro_slow", "micro_fast", "micro_mixed"),
    window_edges=(0, 1, 2, 4, 8, 14, 24),
)
LEVELS_PER_NEPER = 12.0

_NOISE_PASS_SHARE = 0.003
_LEAST_POWER = 0.3
_SLOW_M_S = 0.25
_MICRO_SLOW_M_S = 0.002


class RdiEvidence:
    """Turns the RDIs of one profile and crop into snapshots. The steps must come in order."""

    recipe = RDI_RECIPE

    def __init__(
        self,
        profile: ChirpProfile,
        range_bins: int,
        excluded_ranges_m: RangeGates = (),
        with_elevation: bool = False,
    ) -> None:
        self._profile, self._with_elevation = profile, with_elevation
        self._bins = min(range_bins, profile.range_bins_within(GRID_RANGE_M))
        edges_m = (np.arange(RANGE_CELLS + 1) - 0.5) * RANGE_STEP_M
        to_cells = overlaps(profile.range_axis_m[: self._bins], profile.range_resolution_m, edges_m)
        self._to_cells = np.ascontiguousarray(to_cells.T) * open_ranges(excluded_ranges_m)
        self._gate, self._beamformer = (
            NoiseGate(profile, _NOISE_PASS_SHARE, in_sequence=True),
            Beamformer(profile),
        )
        self._speeds_m_s = profile.velocity_axis_m_s
        micro_m_s = abs(profile.micro_velocity_axis_m_s)
        self._micro_is_fast = micro_m_s > max(_MICRO_SLOW_M_S, 1.5 * micro_m_s[profile.chirps // 2 - 1])
        self.watched = self._to_cells.any(axis=0).astype(np.float32)
        self.has_angle = self._beamformer.aperture > 0
        self.resolution = (
            math.log1p(self._beamformer.aperture) / 2,
            math.log(2 * profile.max_velocity_m_s / profile.chirps / 0.1) / 2,
            math.log(profile.range_resolution_m / RANGE_STEP_M) / 2,
            math.log(profile.micro_window_s / 3.2) / 2,
        )

    def snapshot(self, rdi: RdiFrame) -> Snapshot:
        maps, excess = self._gate.excess(rdi, self._bins)
        plane_size = AZIMUTH_CELLS * self._bins

        doppler, bins, power, echoes = _cells_above_noise(maps[:, 0], excess[0])
        macro = self._beamformer.of_macro(echoes, doppler)
        speed_m_s = self._speeds_m_s[doppler]
        speed_m_s -= macro.aliased * np.copysign(2 * self._profile.max_velocity_m_s, speed_m_s)
        place = macro.column * self._bins + bins
        motion = (speed_m_s > -_SLOW_M_S).astype(int) + (speed_m_s > _SLOW_M_S)

        micro_doppler, bins, micro_power, micro_echoes = _cells_above_noise(maps[:, 1], excess[1])
        micro = self._beamformer.of_micro(micro_echoes)
        micro_place = micro.column * self._bins + bins

        sums = [
            np.bincount(place + motion * plane_size, power, 3 * plane_size),
            np.bincount(place, power * speed_m_s**2, plane_size),
            np.bincount(place, power * (1 - macro.coherence), plane_size),
            np.bincount(
                micro_place + self._micro_is_fast[micro_doppler] * plane_size, micro_power, 2 * plane_size
            ),
            np.bincount(micro_place, micro_power * (1 - micro.coherence), plane_size),
        ]
        snapshot = snapshot_of(self._on_grid(sums), LEVELS_PER_NEPER, _LEAST_POWER)
        if self._with_elevation and (sines := self._beamformer.elevation(micro_echoes)) is not None:
            sums = [
                np.bincount(micro_place, weight, plane_size) for weight in (micro_power, micro_power * sines)
            ]
            return snapshot._replace(elevation=self._on_grid(sums))
        return snapshot

    def _on_grid(self, sums: list[np.ndarray]) -> Float[np.ndarray, "plane azimuth range"]:
        by_bin = np.concatenate(sums, dtype=np.float32).reshape(-1, self._bins)
        return (by_bin @ self._to_cells).reshape(-1, AZIMUTH_CELLS, RANGE_CELLS)


def _cells_above_noise(
    parts: Float[np.ndarray, "antenna part doppler range"], excess: Float[np.ndarray, "doppler range"]
) -> tuple[Int64[np.ndarray, " cell"], Int64[np.ndarray, " cell"], Float[np.ndarray, " cell"], Echoes]:
    """Their Doppler and range bins, their power, and their value at each antenna."""
    cells = np.flatnonzero(excess > 0)
    doppler = cells // excess.shape[1]
    echoes = parts.reshape(len(parts), 2, -1).take(cells, axis=2)
    return doppler, cells - doppler * excess.shape[1], excess.take(cells), echoes
