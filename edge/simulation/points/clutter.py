"""Points that nobody causes: walls and furniture, fans, curtains, leakage and false alarms."""

import numpy as np
from jaxtyping import Float64, Int64

from edge.simulation.curves import wander
from edge.simulation.floor_plan import FloorPlan
from edge.simulation.points.firmware import AZIMUTH, RANGE_M, Echoes, FirmwareTraits

# The columns of a spot, after those of an echo's centre and of its spread.
_RATE, _GUSTS = 10, 11


class PointClutter:
    """Spots that give points at a steady or slowly changing rate. They belong to the site."""

    def __init__(self, plan: FloorPlan, firmware: FirmwareTraits, scene_rng: np.random.Generator) -> None:
        site, rng = plan.site, np.random.default_rng([plan.site.seed, 9])
        self._rng = scene_rng

        def spread(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        def spot(
            size_m: float, speed_m_s: float, speed_spread_m_s: float, rate_per_s: float, gusts: float
        ) -> list[float]:
            place = plan.free_place(rng, [])
            centre_m = np.array([place.real, place.imag, rng.uniform(0.3, 2.2)])
            if rng.random() < 0.5:
                side = int(rng.random() < 0.6)
                centre_m[side] = plan.size_m[side] * (side or rng.integers(2))
            range_m = float(np.linalg.norm(centre_m - plan.sensor_m)) + 0.01
            azimuth, elevation, _ = plan.axes @ (centre_m - plan.sensor_m) / range_m
            centre = [range_m, azimuth, elevation, speed_m_s, rng.normal(0, 1) - np.log(range_m)]
            return [*centre, size_m, size_m / range_m, 0.02, speed_spread_m_s, 0.3, rate_per_s, gusts]

        # False alarms anywhere, and leakage at any angle in the first bins.
        far_m, fast_m_s = firmware.max_range_m, firmware.max_speed_m_s
        spots = [
            [far_m / 2, 0, 0, 0, -2, far_m / 3, 0.5, 0.3, spread(0.1, fast_m_s), 0.3, spread(0.02, 15), 0.3],
            [
                rng.uniform(0.1, 0.35),
                0,
                0,
                0,
                -1,
                0.02,
                0.5,
                0.5,
                spread(0.02, 3),
                0.3,
                spread(0.1, 30) * rng.integers(2),
                0.3,
            ],
        ]
        for _ in range(site.fans):
            blades_m_s, rate_per_s = rng.uniform(0.3, 1) * fast_m_s, spread(3, 150)
            if rng.random() < 0.6:
                spots.append(spot(spread(0.02, 0.2), 0, blades_m_s, rate_per_s, 0.2))
            else:  # two lines in the spectrum
                spots.append(spot(spread(0.02, 0.1), blades_m_s, 0.05, rate_per_s / 2, 0.2))
                spots.append([*spots[-1][:3], -blades_m_s, *spots[-1][4:]])
        spots += [spot(spread(0.03, 0.25), 0, 0.06, spread(0.1, 2.5), 1.0) for _ in range(site.curtains)]
        moving = len(spots)
        if not firmware.clutter_removal:
            # A strong reflector also leaks into the speeds beside zero.
            leak_m_s = firmware.speed_step_m_s * rng.uniform(0, 0.3)
            density = spread(3, 20)
            spots += [
                spot(spread(0.005, 0.12), 0, leak_m_s, density * spread(0.2, 4), spread(0.05, 0.8))
                for _ in range(int(spread(3, 60)))
            ]
        self._spots = np.array(spots)
        # A strong reflector that stands still gives the very same point in every frame.
        is_steady = (np.arange(len(spots)) >= moving) & (rng.random(len(spots)) < rng.uniform(0.2, 1.3))
        self._jitter = np.where(is_steady, rng.uniform(0, 0.3, len(spots)), 1)
        self._steady = 0.0 if firmware.clutter_removal else rng.random()
        self._wander = wander(scene_rng, rng.uniform(1, 15, len(spots)))

    def echoes(
        self, times_s: Float64[np.ndarray, " time"], period_s: float
    ) -> tuple[Echoes, Int64[np.ndarray, " echo"]]:
        """The echoes, and the index of each one's frame."""
        rng, spots = self._rng, self._spots
        expected = spots[:, _RATE] * np.exp(spots[:, _GUSTS] * self._wander.at(times_s)) * period_s
        counts = rng.poisson(expected * (1 - self._steady)) + (
            expected * self._steady + rng.random(expected.shape)
        ).astype(int)
        frame, spot = (axis.repeat(counts[counts > 0]) for axis in np.nonzero(counts))
        jitter = self._jitter[spot, None]
        echoes = np.hstack(
            [spots[spot, :5] + jitter * spots[spot, 5:10] * rng.standard_normal((len(spot), 5)), jitter]
        )
        echoes[:, RANGE_M] = abs(echoes[:, RANGE_M])
        echoes[:, AZIMUTH] = (echoes[:, AZIMUTH] + 1) % 2 - 1
        return echoes, frame
