"""Walls and furniture: echoes that would hold still, but for drift and the shadows of people."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float64, Inexact

from edge.simulation.chirps.antennas import Antennas, phasor
from edge.simulation.chirps.propagation import Propagation
from edge.simulation.chirps.receiver import Receiver
from edge.simulation.curves import wander
from edge.simulation.floor_plan import FloorPlan
from edge.simulation.paths import Legs, Motion

_LATE_ECHOES = 30


class Clutter:
    def __init__(
        self,
        plan: FloorPlan,
        legs: Legs,
        antennas: Antennas,
        propagation: Propagation,
        receiver: Receiver,
        scene_rng: np.random.Generator,
    ) -> None:
        site = plan.site
        rng = np.random.default_rng([site.seed, 7])
        self._propagation, self._drift, self._rng = propagation, site.drift, scene_rng
        # A wall sends back the most from the point that faces the sensor.
        walls_m = (legs.anchor_m[1:7] + plan.sensor_m) / 2
        scattered_m = rng.random((_LATE_ECHOES, 3)) * plan.size_m
        points_m = np.concatenate([walls_m, legs.furniture_m, scattered_m])
        self._points_m = points_m.T[:, None]
        offsets_m = (points_m - plan.sensor_m).T.astype(np.float32)
        distance_m = np.linalg.norm(offsets_m, axis=0) + 1e-3
        directions = offsets_m / distance_m
        range_m = distance_m.copy()
        range_m[-_LATE_ECHOES:] += rng.exponential(1.5, _LATE_ECHOES)
        size = np.repeat([1.5, 0.6, 0.4], [len(walls_m), len(legs.furniture_m), _LATE_ECHOES])
        size = size * np.exp(rng.normal(0, 0.6, len(size)) + 2j * np.pi * rng.random(len(size)))
        size *= 10 ** (site.clutter_db / 20) * antennas.pattern(directions) ** 2
        size *= propagation.spreading(np.maximum(range_m, 2)) ** 1.5
        gain = antennas.steering(directions[:, None], directions[:, None])[0] * size.astype(np.complex64)
        self._shape = receiver.leakage.shape
        beats = (gain.T[:, :, None] * receiver.beat(range_m)[:, None]).reshape(len(size), -1)
        self._real = receiver.dtype == np.float32
        # For real samples, one real product with interleaved parts gives the real part alone.
        self._beats = (
            np.stack([beats.real, -beats.imag], 1).reshape(2 * len(size), -1) if self._real else beats
        )
        self._per_rad = (range_m / 3).astype(np.float32)
        self._shadow_depth = phasor(rng.normal(0, 0.6, len(size)))
        self._unsteadiness = np.exp(rng.normal(-0.7, 0.7, len(size))).astype(np.float32)
        self._wander = wander(scene_rng, np.concatenate([[20.0, 60.0], rng.uniform(3, 40, len(size))]))

    def at(
        self, times_s: Float64[np.ndarray, "look 3"], motions: Sequence[Motion]
    ) -> Inexact[np.ndarray, "look antenna 2 sample"]:
        """The static echoes at the start and end of each look."""
        ends = np.arange(times_s.size).reshape(-1, 3)[:, ::2].ravel()
        drift = self._drift * self._wander.at(times_s.ravel()[ends]).astype(np.float32)
        # The oscillator starts each frame a little off, which turns far echoes more than near ones.
        jitter = 0.05 * self._drift * self._rng.standard_normal(len(times_s), np.float32).repeat(2)
        phase_rad = (drift[:, 0] + jitter)[:, None] * self._per_rad + drift[:, 2:] * self._unsteadiness
        weights = phasor(phase_rad) * (1 + 0.5 * drift[:, 1:2])
        for motion in motions:
            if motion.outline_m is not None:
                weights *= 1 - self._shadow_depth * self._propagation.shadow(
                    motion.outline_m[ends], self._points_m
                )
        signal = (weights.view(np.float32) if self._real else weights) @ self._beats
        return signal.reshape(len(times_s), 2, *self._shape).transpose(0, 2, 1, 3)
