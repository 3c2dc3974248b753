"""Things that move and are not people. They belong to the site, so they stay put from scene to scene."""

import numpy as np
from jaxtyping import Float64

from edge.simulation.curves import wander
from edge.simulation.floor_plan import FloorPlan
from edge.simulation.paths import Legs, Motion, choose_paths

_HARMONICS = np.array([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5])
_FOLDS = 6


class Fan:
    """Turning blades echo as lines at multiples of the blade rate. The housing shakes, and some swivel."""

    def __init__(self, plan: FloorPlan, legs: Legs, index: int, scene_rng: np.random.Generator) -> None:
        rng = np.random.default_rng([plan.site.seed, 3, index])
        place = plan.free_place(rng, [complex(*plan.sensor_m[:2])])
        on_ceiling = rng.random() < 0.3
        height_m = plan.site.height_m - 0.3 if on_ceiling else rng.uniform(0.5, 1.4)
        self._hub_m = np.array([place.real, place.imag, height_m])
        self._offsets_m = rng.normal(0, 0.2 if on_ceiling else 0.05, (len(_HARMONICS) + 1, 3))
        self._swivel_m = rng.normal(0, 0.04, 3) * (not on_ceiling and rng.random() < 0.4)
        self._swivel_hz = rng.uniform(0.05, 0.12)
        self._shake_m = rng.normal(0, 3e-5, 3)
        self._phase_rad = scene_rng.uniform(0, 2 * np.pi)
        self._wobble = wander(scene_rng, np.array([2.0, 0.3]))
        blade_hz = (rng.uniform(5, 20) if on_ceiling else rng.uniform(30, 120)) * scene_rng.uniform(
            0.98, 1.02
        )
        lines = rng.rayleigh(0.7, len(_HARMONICS)) / np.abs(_HARMONICS) ** rng.uniform(0, 1)
        strength = np.append(lines, 1.0) * 10 ** (rng.uniform(-26, -6) / 20)
        other_kinds = np.random.default_rng([plan.site.seed, 12, index])
        if other_kinds.random() < 0.4:  # a small machine that hums, or a metal fan, with a few strong lines
            blade_hz = np.exp(other_kinds.uniform(np.log(3), np.log(400)))
            self._offsets_m *= other_kinds.random()
            strength *= np.exp(other_kinds.normal(0, 1, len(strength)))
        paths = choose_paths(legs, rng, strength, share=0.2)
        self.paths = paths._replace(tone_hz=np.append(_HARMONICS, 0)[paths.part] * blade_hz)

    def motion(self, times_s: Float64[np.ndarray, " time"]) -> Motion:
        swivel = np.sin(2 * np.pi * self._swivel_hz * times_s + self._phase_rad)
        wobble = self._wobble.at(times_s)
        shift_m = np.outer(swivel, self._swivel_m) + np.outer(wobble[:, 1], self._shake_m)
        points_m = self._hub_m + self._offsets_m + shift_m[:, None]
        turn_rad = swivel * self._swivel_m.any() + 0.02 * wobble[:, 0]
        return Motion(points_m, np.ones(points_m.shape[:2]), turn_rad)


class Curtain:
    """Folds of cloth along a wall, which sway in gusts."""

    def __init__(self, plan: FloorPlan, legs: Legs, index: int, scene_rng: np.random.Generator) -> None:
        rng = np.random.default_rng([plan.site.seed, 4, index])
        self._across = int(rng.random() < 0.6)
        centre_m = plan.size_m * [rng.uniform(0.2, 0.8), rng.uniform(0.5, 0.8), 0.5]
        self._folds_m = centre_m + rng.uniform(-0.6, 0.6, (_FOLDS, 3))
        far = self._across or rng.integers(2)
        self._folds_m[:, self._across] = abs(far * plan.size_m[self._across] - 0.12)
        self._sway_m = np.exp(rng.uniform(np.log(0.001), np.log(0.02)))
        self._air = wander(scene_rng, np.array([15.0, 1.5, *[1.0] * _FOLDS]))
        strength = rng.rayleigh(0.7, _FOLDS) * 10 ** (rng.uniform(-28, -14) / 20)
        self.paths = choose_paths(legs, rng, strength, share=0.08)

    def motion(self, times_s: Float64[np.ndarray, " time"]) -> Motion:
        air = self._air.at(times_s)
        points_m = np.tile(self._folds_m, (len(times_s), 1, 1))
        points_m[..., self._across] += (
            self._sway_m * np.exp(0.6 * air[:, :1]) * (air[:, 1:2] + air[:, 2:]) / 2
        )
        return Motion(points_m, np.ones(points_m.shape[:2]), 0.2 * air[:, 1])
