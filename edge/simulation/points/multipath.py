"""The points that movers give: directly, and as ghosts by way of walls, furniture and sidelobes."""

import numpy as np
from jaxtyping import Float64, Int64

from edge.simulation.floor_plan import FloorPlan
from edge.simulation.paths import CORNERS, DIRECT, FURNITURE, MIRRORS, REBOUND, legs_of
from edge.simulation.points.firmware import Echoes, FirmwareTraits
from edge.simulation.points.movers import Moves

# What each path's ghosts look like, beyond their geometry.
_TRACED, _SIDELOBE, _SCATTERED, _SHADOW, _LIT_SPOT, _TAIL = range(6)
_SHADOW_WIDTH_M = 0.28
_FLOOR_AND_CEILING = MIRRORS[2::3]
_WALLS = [int(leg) for leg in MIRRORS if leg not in _FLOOR_AND_CEILING]


class Multipath:
    """A path goes out along one leg and back along another. Its points show the direction of the first."""

    def __init__(self, plan: FloorPlan, firmware: FirmwareTraits, rng: np.random.Generator) -> None:
        self._plan, self._firmware, self._legs = plan, firmware, legs_of(plan)
        mirrors = [*MIRRORS, *CORNERS] if plan.site.corner_bounces else MIRRORS
        # Each entry: two legs, the kind, the chance that a room has the path, and its usual share of points.
        options = [
            *((leg, leg, _TRACED, 0.55, 0.2) for leg in mirrors),
            *((leg, DIRECT, _TRACED, 0.5, 0.12) for leg in mirrors),
            *((DIRECT, leg, _TRACED, 0.5, 0.12) for leg in mirrors),
            *((leg, DIRECT, _TRACED, 0.25, 0.07) for leg in FURNITURE),
            *((DIRECT, leg, _TRACED, 0.15, 0.07) for leg in FURNITURE),
            *((leg, leg, _TRACED, 0.1, 0.07) for leg in FURNITURE),
            *((leg, DIRECT, _LIT_SPOT, 0.2, 0.03) for leg in FURNITURE),
            (DIRECT, REBOUND, _TRACED, 0.4, 0.08),
            (DIRECT, DIRECT, _SIDELOBE, 0.35, 0.04),
            (DIRECT, DIRECT, _SIDELOBE, 0.2, 0.04),
            (DIRECT, DIRECT, _SCATTERED, 0.7, 0.03),
            (DIRECT, DIRECT, _SHADOW, 0.6, 0.07),
            (DIRECT, DIRECT, _TAIL, 0.6, 0.06),
        ]
        table = np.array([(DIRECT, DIRECT, _TRACED, 1, 1), *options])
        table[np.isin(table[:, :2], _FLOOR_AND_CEILING).any(axis=1), 3] *= 0.35
        by_walls = (table[:, :2] != DIRECT).any(axis=1) & np.isin(
            table[:, :2], np.array([DIRECT, *_WALLS])
        ).all(axis=1)
        table[by_walls, 3] += 0.35 * bool(firmware.wall_ghosts)
        present = rng.random(len(table)) < table[:, 3]
        table, by_walls = table[present], by_walls[present]
        self.paths = len(table)
        self._out, self._back, self._kind = table[:, :3].T.astype(int)
        self._share = np.minimum(
            table[:, 4] * np.exp(rng.normal(rng.normal(-0.9, 0.9), 0.9, self.paths)), 0.8
        )
        self._share *= rng.random(self.paths) < firmware.ghost_share
        least = firmware.wall_ghosts * rng.uniform(0.3, 1.3, self.paths)
        self._share = np.maximum(self._share, by_walls * least)
        # Of a ghost, often only the trunk is strong enough to be detected.
        self._body_share = np.minimum(rng.uniform(0.3, 1.2, self.paths), 1)
        self._bursts = 2 * rng.random(self.paths) ** 2
        self._body_share[0], self._bursts[0] = 1, 0.4
        self._fading = rng.uniform(0.3, 1.3, self.paths)
        self._threshold = rng.uniform(0.9, 1.8, self.paths)  # a ghost needs a strong source to be detected
        self._weaker = rng.uniform(0, 1.5, self.paths)
        self._blur = np.exp(rng.uniform(-4.5, -2.3, self.paths))
        self._share[0], self._fading[0], self._threshold[0] = 1, rng.uniform(0.15, 0.6), 1
        self._weaker[0] = self._blur[0] = 0
        self._fading[0] *= firmware.flicker
        self._offset = rng.uniform(0.3, 1, self.paths) * rng.choice([-1, 1], self.paths)
        # A wall is a mirror only in places, so a ghost comes and goes with where its source is.
        self._patches_rad_m = rng.normal(0, 1.0, (3, self.paths)) * (np.arange(self.paths) > 0)
        self._patches_rad = rng.uniform(0, 2 * np.pi, self.paths) * (np.arange(self.paths) > 0)
        self._level_falloff, self._beam = rng.uniform(0, 1.5), rng.uniform(0, 2.5)
        self._masking, self._flatness = rng.uniform(0, 0.8), max(0.0, rng.uniform(-0.2, 0.65))

    def echoes(
        self, moves: Moves, period_s: float, rng: np.random.Generator
    ) -> tuple[Echoes, Int64[np.ndarray, " echo"]]:
        """`moves` are stacked by mover. Returns the echoes, and the index of each one's frame."""
        legs = self._legs
        # An echo fades from frame to frame, and a ghost's, which lies near the threshold, comes in bursts.
        clumping, rates_per_s = self._firmware.clumping, self._rates_per_s(moves)
        variance = 0.01 + clumping * self._bursts
        counts = rng.poisson(rates_per_s * rng.gamma(1 / variance, variance, rates_per_s.shape) * period_s)
        mover, frame, path = (axis.repeat(counts[counts > 0]) for axis in np.nonzero(counts))
        size, shared = len(path), 0.7 * clumping
        clumps = rng.standard_normal((np.count_nonzero(counts), 3)).repeat(counts[counts > 0], axis=0)
        scatter = shared * clumps + np.sqrt(1 - shared**2) * rng.standard_normal((size, 3))
        scatter *= self._body_share[path, None]
        places_m, scatter_m = moves.centre_m[mover, frame], moves.size_m[mover, frame] * scatter
        # Only the side that faces the sensor echoes, so a body is thinner in range than it is wide.
        sight = places_m - self._plan.sensor_m
        depth = np.vecdot(scatter_m, sight) / (np.vecdot(sight, sight) + 1e-6)
        places_m = places_m + scatter_m - self._flatness * depth[:, None] * sight
        range_m, speed_m_s = np.zeros((2, size))
        for leg in (self._back[path], self._out[path]):
            offsets_m = places_m - legs.anchor_m[leg]
            distance_m = np.linalg.norm(offsets_m, axis=1) + 1e-6
            outward = offsets_m / distance_m[:, None]
            range_m += (legs.base_m[leg] + legs.trips[leg] * distance_m) / 2
            speed_m_s += legs.trips[leg] * np.vecdot(outward, moves.velocity_m_s[mover, frame]) / 2
        direction = outward * legs.flip[leg] + legs.aim[leg]
        azimuth, elevation, ahead = self._plan.axes @ direction.T
        speed_m_s += self._body_share[path] * moves.limb_speed_m_s[mover, frame] * rng.standard_t(5, size)
        level = rng.exponential(1, size) - self._weaker[path] - self._level_falloff * np.log(range_m + 0.5)
        level += 0.5 * np.log(moves.activity[mover, frame])
        azimuth += self._blur[path] * rng.standard_normal(size)

        kind, chance = self._kind[path], rng.random(size)
        azimuth = np.where(kind == _SIDELOBE, (azimuth + self._offset[path] + 1) % 2 - 1, azimuth)
        azimuth = np.where(kind == _SCATTERED, 2 * chance - 1, azimuth)
        range_m += (kind == _TAIL) * -np.log(chance) * abs(self._offset[path])
        # A body's shadow changes the echo of what stands behind it, which then passes for a slow mover.
        behind_m = np.where(kind == _SHADOW, self._to_wall_m(direction), legs.base_m[self._out[path]])
        still = (kind == _SHADOW) | (kind == _LIT_SPOT)
        direct_m = np.linalg.norm(places_m - self._plan.sensor_m, axis=1)
        ahead[still & (behind_m < direct_m)] = 0
        range_m = np.where(still, behind_m + 0.1 * chance, range_m)
        speed_m_s = np.where(still, rng.normal(0, 0.12, size), speed_m_s)
        heard = ahead > 0.1
        return np.column_stack([range_m, azimuth, elevation, speed_m_s, level, np.ones(size)])[heard], frame[
            heard
        ]

    def _rates_per_s(self, moves: Moves) -> Float64[np.ndarray, "mover time path"]:
        firmware = self._firmware
        offsets_m = moves.centre_m - self._plan.sensor_m
        range_m = np.linalg.norm(offsets_m, axis=-1)
        ahead = np.maximum(offsets_m @ self._plan.axes[2] / range_m, 0.05)
        source = moves.activity * (3.5 / (range_m + 0.5)) ** (
            firmware.range_falloff * (1 - 0.6 * (range_m < 3))
        )
        patches = np.sin(moves.centre_m @ self._patches_rad_m + self._patches_rad)
        rates = source[..., None] ** self._threshold * self._share
        rates *= np.exp(self._fading * (moves.fading - self._fading / 2) + patches)
        rates = np.minimum(rates, 1.2 * source[..., None] + 10 * (np.arange(self.paths) == 0))
        rates[..., 0] *= ahead**self._beam * self._visibility(offsets_m, range_m, source)
        return firmware.points_per_s * rates

    def _visibility(
        self,
        offsets_m: Float64[np.ndarray, "mover time 3"],
        range_m: Float64[np.ndarray, "mover time"],
        source: Float64[np.ndarray, "mover time"],
    ) -> Float64[np.ndarray, "mover time"]:
        """Nearer bodies hide a mover, and a strong echo at the same range raises the detector's threshold."""
        floor = offsets_m[..., 0] + 1j * offsets_m[..., 1]
        other = floor[None] * np.conj(floor / (abs(floor) + 1e-6))[:, None]
        between = (other.real > 0) & (other.real < abs(floor)[:, None] - 0.2)
        occlusion = 1 - (1 - self._plan.site.occlusion) ** 2
        hidden = occlusion * between * np.exp(-((other.imag / _SHADOW_WIDTH_M) ** 2))
        rival = source[None] / (source[None] + source[:, None] + 1e-9) * (1 - np.eye(len(source)))[..., None]
        masked = self._masking * rival * np.exp(-(((range_m[None] - range_m[:, None]) / 0.4) ** 2))
        return ((1 - hidden) * (1 - masked)).prod(axis=1)

    def _to_wall_m(self, direction: Float64[np.ndarray, "echo 3"]) -> Float64[np.ndarray, " echo"]:
        plan = self._plan
        walls_m = np.where(direction > 0, plan.size_m, 0) - plan.sensor_m
        return abs(walls_m / (direction + 1e-9))[:, :2].min(axis=1)
