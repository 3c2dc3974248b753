"""What goes wrong with a sensor: scripted faults, and the one-frame spikes of an ordinary day."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Inexact, Num

from edge.errors import RadarEdgeError
from edge.radar import FAULTS, ChirpProfile
from edge.simulation.chirps.antennas import phasor
from edge.simulation.chirps.receiver import Receiver
from edge.simulation.site import Site

FAULT_KINDS = (*FAULTS, "glitch")
_COVER_LOSS_DB = 50.0  # there and back through a hand, foil or a wet cloth
_COVER_ECHO = 10.0  # the cover's own, relative to a chest's

Signal = Inexact[np.ndarray, "antenna chirp sample"]


@dataclass(frozen=True)
class Fault:
    """`kind` is one of FAULT_KINDS. A "glitch" spoils one chirp of each frame."""

    kind: str
    start_s: float = 0.0
    end_s: float = math.inf

    def __post_init__(self) -> None:
        if self.kind not in FAULT_KINDS:
            raise RadarEdgeError(f"There is no fault {self.kind!r}. Choose from {', '.join(FAULT_KINDS)}.")
        if not self.start_s < self.end_s:
            raise RadarEdgeError(f"The {self.kind} fault must start before it ends.")


class Sampler:
    """Adds leakage, noise and trouble to the room's echoes, and digitises them."""

    def __init__(
        self,
        profile: ChirpProfile,
        site: Site,
        receiver: Receiver,
        faults: Sequence[Fault],
        rng: np.random.Generator,
    ) -> None:
        self._profile, self._site, self._receiver, self._faults, self._rng = (
            profile,
            site,
            receiver,
            faults,
            rng,
        )
        self._offset = (receiver.leakage + receiver.rest_codes)[:, None]
        self._spike_chance = site.spikes_per_hour * profile.frame_period_s / 3600
        self._previous: Num[np.ndarray, "antenna chirp sample"] | None = None

    def troubles_at(self, time_s: float) -> set[str]:
        """Ask once a frame."""
        active = {fault.kind for fault in self._faults if fault.start_s <= time_s < fault.end_s}
        return active | {"spike"} if self._rng.random() < self._spike_chance else active

    def sample_mean(
        self, signal: Inexact[np.ndarray, "antenna 1 sample"]
    ) -> Inexact[np.ndarray, "antenna 1 sample"]:
        """The mean chirp of an untroubled frame."""
        return signal + self._receiver.noise(1) / math.sqrt(self._profile.chirps) + self._offset

    def sample(self, signal: Signal, active: set[str]) -> Num[np.ndarray, "antenna chirp sample"]:
        receiver, rng = self._receiver, self._rng
        if "covered" in active:
            signal *= 10 ** (-_COVER_LOSS_DB / 20)
            signal += _COVER_ECHO * self._in_kind(receiver.beat(np.array([0.03], np.float32)))
        signal += receiver.noise(self._profile.chirps)
        if "spike" in active:
            self._spike(signal)
        if "interference" in active:
            self._bursts(signal, np.flatnonzero(rng.random(self._profile.chirps) < 0.8), rng.uniform(60, 200))
        if "saturated" in active:
            signal *= (receiver.high - receiver.low) / signal.std()
        signal += self._offset
        if "glitch" in active:
            chirp = signal[:, rng.integers(self._profile.chirps)]
            chirp[...] = rng.uniform(receiver.low, receiver.high, chirp.shape) * rng.integers(2)
        if "constant" in active:
            signal[...] = receiver.rest_codes
        samples = receiver.digitise(signal)
        if "not_finite" in active:
            samples = samples.astype(receiver.dtype)
            samples.flat[rng.integers(samples.size, size=16)] = np.nan
        if "repeated" in active and self._previous is not None:
            samples = self._previous.copy()
        self._previous = samples
        return samples

    def _spike(self, signal: Signal) -> None:
        """A crossing sweep on a chirp or two, a dip of the supply, or a ghost that lasts one frame."""
        profile, rng = self._profile, self._rng
        kind = rng.integers(3)
        if kind == 0:
            self._bursts(signal, rng.integers(profile.chirps, size=rng.integers(1, 4)), rng.uniform(10, 100))
        elif kind == 1:
            signal[:, rng.integers(profile.chirps) :] *= rng.uniform(0.9, 0.99)
        else:
            beat = self._receiver.beat(rng.uniform(0.5, max(self._site.reach_m, 1), 1).astype(np.float32))
            phase_rad = rng.uniform(0, 7, (profile.antennas, 1)) + rng.normal(0, 0.6) * np.arange(
                profile.chirps
            )
            signal += self._in_kind(rng.uniform(0.05, 1) * phasor(phase_rad)[..., None] * beat)

    def _bursts(self, signal: Signal, chirps: Num[np.ndarray, " hit"], times_noise: float) -> None:
        """Another radar's sweep passes through the IF band: a short, steep chirp."""
        profile, rng = self._profile, self._rng
        width = max(1.0, profile.samples * rng.uniform(0.02, 0.06))
        time = (np.arange(profile.samples) - rng.uniform(0, profile.samples, (len(chirps), 1))) / width
        phase_rad = 0.6 * width * time**2 + rng.uniform(0, 7, (profile.antennas, len(chirps), 1))
        burst = phasor(phase_rad) * np.exp(-np.minimum(time**2, 30) / 2)
        signal[:, chirps] += self._in_kind(burst * times_noise * self._site.noise_codes)

    def _in_kind(self, signal: Inexact[np.ndarray, "..."]) -> Inexact[np.ndarray, "..."]:
        return signal if self._profile.complex_samples else signal.real
