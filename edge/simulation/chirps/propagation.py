"""From moving things to echoes: how long each path is, how that changes, and how much comes back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex64, Float, Float32, Float64

from edge.radar import ChirpProfile
from edge.simulation.chirps.antennas import Antennas, phasor
from edge.simulation.floor_plan import FloorPlan
from edge.simulation.paths import DIRECT, Legs, Motion, Paths

# A body close by is no point: the beam lights less of it, so its echo stops growing.
_BODY_SIZE_M = 0.35
_REFERENCE_RANGE_M = 2.0
_SHADOW_WIDTH_M = 0.24
_FORWARD_SCATTER = 2.5


class Echoes(NamedTuple):
    """A look is a run of chirps so short that range holds still and phase follows a parabola.

    `sweep_rad` has that parabola's two terms, over a time that runs from -1 to 1 across the look.
    A `gain` of 1 is a chest 2 m straight ahead.
    """

    range_m: Float32[np.ndarray, "look path"]
    sweep_rad: Float32[np.ndarray, "look 2 path"]
    gain: Complex64[np.ndarray, "look antenna path"]

    def weights(
        self, doppler: Complex64[np.ndarray, "look chirp path"]
    ) -> Complex64[np.ndarray, "look antenna chirp path"]:
        return self.gain[:, :, None] * doppler[:, None]

    def only(self, chosen: Bool[np.ndarray, " path"]) -> "Echoes":
        return Echoes(*(np.compress(chosen, array, axis=-1) for array in self))


class Propagation:
    def __init__(self, profile: ChirpProfile, plan: FloorPlan, legs: Legs, antennas: Antennas) -> None:
        self._profile, self._plan, self._legs, self._antennas = profile, plan, legs, antennas

    def echoes(
        self, paths: Sequence[Paths], motions: Sequence[Motion], times_s: Float64[np.ndarray, "look 3"]
    ) -> Echoes:
        """`motions` are sampled at `times_s`: the start, middle and end of each look."""
        legs, profile = self._legs, self._profile
        sizes = [motion.points_m.shape[1] for motion in motions]
        owner = np.repeat(np.arange(len(paths)), [len(some.part) for some in paths])
        every = Paths(*map(np.concatenate, zip(*paths, strict=True)))
        part, pairs = every.part + np.cumsum([0, *sizes])[owner], every.legs.T
        points_m = np.concatenate([motion.points_m.transpose(2, 0, 1) for motion in motions], axis=2)

        # Many paths share a leg to the same part, above all the direct one: work each out once.
        keys, ray_of = np.unique(part * len(legs.gain) + pairs, return_inverse=True)
        ray_part, ray_leg = np.divmod(keys, len(legs.gain))
        out, back = ray_of.reshape(pairs.shape)
        offsets_m = points_m.take(ray_part, axis=2) - legs.anchor_m.T[:, None, ray_leg]
        distance_m = np.sqrt(np.einsum("itr,itr->tr", offsets_m, offsets_m))
        ray_m = distance_m * legs.trips[ray_leg] + legs.base_m[ray_leg]
        length_m = ray_m.take(out, axis=1) + ray_m.take(back, axis=1)
        turns = length_m.reshape(*times_s.shape, -1) / profile.wavelength_m
        if every.tone_hz.any():
            turns += times_s[..., None] * every.tone_hz
        start, middle, end = turns.transpose(1, 0, 2)
        sweep_rad = (np.pi * np.stack([end - start, end + start - 2 * middle], axis=1)).astype(np.float32)

        distance_m = distance_m[1::3].astype(np.float32) + 1e-6
        directions = offsets_m[:, 1::3].astype(np.float32) / distance_m
        directions *= legs.flip.T[:, None, ray_leg].astype(np.float32)
        directions += legs.aim.T[:, None, ray_leg].astype(np.float32)
        one_way = self._antennas.pattern(directions) * self.spreading(
            distance_m + legs.haze_m[ray_leg].astype(np.float32)
        )
        direct = np.flatnonzero(ray_leg == DIRECT)
        one_way[:, direct] *= self._visibility(motions, sizes, points_m[:, 1::3])[:, ray_part[direct]]

        strength = np.concatenate([motion.strength[1::3] for motion in motions], axis=1, dtype=np.float32)
        turn_rad = np.stack([motion.turn_rad[1::3] for motion in motions], axis=1)[:, owner]
        glint = np.sin((turn_rad * every.glint[:, 0] + every.glint[:, 1]).astype(np.float32))
        size = one_way[:, out] * one_way[:, back] * strength[:, part] * np.exp(self._plan.site.glint * glint)
        # A body right between the sensor and a piece of furniture throws a strong lobe on to it.
        detour_m = distance_m[:, out] + distance_m[:, back] - legs.base_m[pairs[1]].astype(np.float32)
        size *= 1 + _FORWARD_SCATTER * (legs.base_m[pairs[1]] > 0) / (1 + (detour_m / 0.12) ** 2)

        weight = phasor(2 * np.pi * (middle - np.rint(middle))) * size * every.gain.astype(np.complex64)
        gain = self._antennas.steering(directions[..., out], directions[..., back]) * weight[:, None]
        return Echoes((length_m[1::3] / 2).astype(np.float32), sweep_rad, gain)

    def spreading(self, distance_m: Float32[np.ndarray, "..."]) -> Float32[np.ndarray, "..."]:
        ratio = (_REFERENCE_RANGE_M**2 + _BODY_SIZE_M**2) / (distance_m**2 + _BODY_SIZE_M**2)
        return ratio ** (self._plan.site.spreading / 2)

    def shadow(
        self, outline_m: Float[np.ndarray, "time 3"], points_m: Float[np.ndarray, "3 #time point"]
    ) -> Float32[np.ndarray, "time point"]:
        """How much of each point a body hides from the sensor, from 0 to the site's `occlusion`."""
        sensor_m = self._plan.sensor_m
        x, y, z = (points_m - sensor_m[:, None, None]).astype(np.float32)
        body_x, body_y, top = (outline_m - sensor_m).T[..., None].astype(np.float32)
        far_m = np.sqrt(x * x + y * y) + 1e-6
        along_m, aside_m = (body_x * x + body_y * y) / far_m, (body_x * y - body_y * x) / far_m
        between = np.clip(np.minimum(far_m - along_m - 0.1, along_m) / 0.25, 0, 1)
        below = np.clip((top - z * along_m / far_m) / 0.3 + 0.3, 0, 1)
        across = np.exp(-np.minimum((aside_m / _SHADOW_WIDTH_M) ** 2, 30))
        return self._plan.site.occlusion * between * below * across

    def _visibility(
        self, motions: Sequence[Motion], sizes: Sequence[int], points_m: Float64[np.ndarray, "3 look part"]
    ) -> Float32[np.ndarray, "look part"]:
        visible = np.ones(points_m.shape[1:], np.float32)
        for motion, end, size in zip(motions, np.cumsum(sizes), sizes, strict=True):
            if motion.outline_m is not None and len(motions) > 1:
                hidden = self.shadow(motion.outline_m[1::3], points_m)
                hidden[:, end - size : end] = 0
                visible *= 1 - hidden
        # Each leg takes the root, so that the way there and back loses `occlusion` of its amplitude.
        return np.sqrt(visible)
