"""Crowds made from one person: echoes add, so their complex RDIs do. No torch.

A plain sum would also add up the noise, the fan and the drift, and a network would count those instead.
So each take is parted into the person and the rest, and a crowd has the rest only once.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Complex64, Float, Float32
from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter

from edge.counting.classifier.grid import antenna_pairs
from edge.radar import RdiFrame
from edge.radar.front_end import quantise
from trainer.counting.data.runs import LabelledRdi, Run, runs_of
from trainer.counting.workflows.calibrate_takes import Session, Take

_CROWD_S = 45.0
_BACKGROUND_QUANTILE = 0.9
_GAIN_SPREAD_DB = 2.0
_SHIFT_M = 0.3
_TURN_SINE = 0.15
_BODY_WIDTH_M = 0.24
_OCCLUSION = (0.4, 0.9)
_COLD_START_SHARE = 0.3
_SIDE_BY_SIDE_SHARE = 0.3
_TRAFFIC_SHARE = 0.5
_SHORTEST_STAY_S = 8.0
_SHORTEST_LAG_S = 3.0
_DRAWS = 8

Maps = Complex64[np.ndarray, "antenna map doppler range"]


@dataclass(frozen=True, eq=False)
class _Source:
    """A take, with the share of each cell that the empty room does not explain, and where the person is."""

    rdis: Sequence[RdiFrame]
    share: Float32[np.ndarray, "step map doppler range"]
    range_m: Float[np.ndarray, " step"]
    sine: Float[np.ndarray, " step"]
    motion: Float[np.ndarray, " step"]
    warm_from: int


@dataclass(frozen=True, eq=False)
class _Layer:
    """A stretch of a source, moved by `shift` bins and turned by `turn` in the sine of azimuth."""

    source: _Source
    steps: np.ndarray
    shift: int
    turn: float
    range_m: Float[np.ndarray, " step"]

    def lag(self, other: "_Layer") -> float:
        return abs(self.steps[0] - other.steps[0]) if self.source is other.source else math.inf


class Crowds:
    def __init__(self, session: Session) -> None:
        self._session, profile = session, session.profile
        self._pairs, self._spacing_m = antenna_pairs(profile, 0)
        across_m = np.array(profile.antenna_positions_m)[:, 0] if self._pairs else np.zeros(profile.antennas)
        self._steering_rad = -2 * np.pi * across_m / profile.wavelength_m
        empty = [rdi for take in session.of_count(0) for rdi in take.rdis]
        background = np.quantile([_power(_maps(rdi)) for rdi in empty], _BACKGROUND_QUANTILE, axis=0)
        self._background = background.astype(np.float32) + 1e-12
        self._range_m = profile.range_axis_m[: background.shape[-1]]
        self._watched = np.ones(len(self._range_m), np.float32)
        for near_m, far_m in session.excluded_ranges_m:
            self._watched[(near_m <= self._range_m) & (self._range_m <= far_m)] = 0
        self._empty, self._alone = ([self._source(take) for take in session.of_count(n)] for n in (0, 1))

    def runs(self, counts: Sequence[int], steps: int, seed: int) -> Iterator[Run]:
        """Crowds of each count in turn, until there are `steps` steps."""
        random, session = np.random.default_rng(seed), self._session
        while steps > 0:
            for count in counts:
                crowd = self.crowd(count, random)
                for run in runs_of(session.profile, crowd, "synthesised", session.excluded_ranges_m):
                    steps -= len(run)
                    yield run

    def crowd(self, count: int, random: np.random.Generator) -> Iterator[LabelledRdi]:
        """Up to `count` people at once: in some crowds, one or two come or go."""
        layers = self._layers(count, random)
        people = layers[:count]
        length = len(layers[0].steps)
        gains = 10 ** (random.normal(0, _GAIN_SPREAD_DB, (len(layers), 1)) / 20) * np.ones(length)
        range_m = np.array([each.range_m for each in people]).reshape(count, length)
        present = self._presence(people, length, random)
        gains[:count] *= present * self._visibility(people, range_m, present, random)
        turns = np.array([layer.turn for layer in layers])
        frames_per_step = self._session.step_s / self._session.profile.frame_period_s
        for step in range(length):
            phase_rad = random.uniform(0, 2 * np.pi, (len(layers), 1)) + turns[:, None] * self._steering_rad
            weights = (gains[:, step, None] * np.exp(1j * phase_rad)).astype(np.complex64)[
                ..., None, None, None
            ]
            first, index = layers[0].source, layers[0].steps[step]
            total = _maps(first.rdis[index]) * (1 + np.float32(gains[0, step] - 1) * first.share[index])
            for layer, weight in zip(layers[1:], weights[1:], strict=True):
                source, at = layer.source, layer.steps[step]
                _add_shifted(total, _maps(source.rdis[at]) * source.share[at] * weight, layer.shift)
            if not step:
                total[:, 1] = 0  # as in the first frame after start-up
            number = math.ceil(step * frames_per_step)
            rdi = RdiFrame(
                *_quantised(total), first.rdis[index].micro_frames, number, step * self._session.step_s
            )
            yield LabelledRdi(rdi, int(present[:, step].sum()), range_m[present[:, step], step])

    def _source(self, take: Take) -> _Source:
        shares, places = [], []
        for rdi in take.rdis:
            maps = _maps(rdi)
            power = _power(maps)
            excess = np.maximum(power - self._background, 0) * self._watched
            shares.append(np.sqrt(excess / np.maximum(power, 1e-12)))
            peak = int(excess.sum(axis=(0, 1)).argmax())
            body = (maps * shares[-1])[..., max(peak - 1, 0) : peak + 2]
            cross = sum(np.vdot(body[a], body[b]) for a, b in self._pairs)
            places.append((self._range_m[peak], np.angle(cross), excess[0].sum()))
        range_m, angle_rad, motion = median_filter(np.array(places), (3, 1), mode="nearest").T
        sine = angle_rad * self._session.profile.wavelength_m / (-2 * np.pi * (self._spacing_m or 1))
        cold = sum(
            rdi.micro_frames < self._session.profile.chirps for rdi in take.rdis[: len(take.rdis) // 2]
        )
        return _Source(take.rdis, np.array(shares), range_m, sine, motion, cold)

    def _layers(self, count: int, random: np.random.Generator) -> list[_Layer]:
        """The people, then empty layers: what leaks through their masks must not give the count away."""
        first = _pick(self._alone if count else self._empty, random)
        longest = round(_CROWD_S / self._session.step_s)
        # Brief takes often play from their start, so that start-up is learnt; a long one has only one.
        brief = len(first.rdis) < longest / 4
        cold = brief and random.random() < _COLD_START_SHARE
        usable = len(first.rdis) - first.warm_from * (not cold)
        length = min(longest, usable if brief else usable // 2)
        layers = [self._layer([first], length, cold, random, moved=False)]
        while len(layers) < count:
            choices = [self._layer(self._alone, length, cold, random) for _ in range(_DRAWS)]
            # The same moment twice would look like one louder person.
            lag = _SHORTEST_LAG_S / self._session.step_s
            choices = [each for each in choices if all(each.lag(other) >= lag for other in layers)] or choices
            # People keep company, and are then hardest to tell apart.
            if random.random() < _SIDE_BY_SIDE_SHARE:
                choices.sort(key=lambda each: np.abs(each.range_m - layers[-1].range_m).mean())
            layers.append(choices[0])
        return layers + [self._layer(self._empty, length, cold, random) for _ in range(random.integers(3))]

    def _layer(
        self,
        sources: Sequence[_Source],
        length: int,
        cold: bool,
        random: np.random.Generator,
        moved: bool = True,
    ) -> _Layer:
        source = _pick([each for each in sources if len(each.rdis) >= length] or sources, random)
        size, bin_m = len(source.rdis), self._session.profile.range_resolution_m
        latest = max(size - length, 0)
        start = 0 if cold else random.integers(min(source.warm_from, latest), latest + 1)
        steps = (start + np.arange(length)) % size
        shift, turn = moved * random.uniform(-1, 1, 2) * (_SHIFT_M / bin_m, _TURN_SINE)
        range_m = np.maximum(source.range_m[steps] + round(shift) * bin_m, bin_m)
        return _Layer(source, steps, round(shift), turn, range_m)

    def _presence(self, people: Sequence[_Layer], length: int, random: np.random.Generator) -> np.ndarray:
        """People come and go while they walk, so that the network does not trust the past too long."""
        present = np.ones((len(people), length), bool)
        margin = round(_SHORTEST_STAY_S / self._session.step_s)
        if length > 3 * margin and random.random() < _TRAFFIC_SHARE:
            for row, layer in list(zip(present, people, strict=True))[1:3]:
                motion = layer.source.motion[layer.steps][margin:-margin] + 1e-9
                moment = margin + random.choice(len(motion), p=motion / motion.sum())
                row[slice(moment) if random.random() < 0.5 else slice(moment, None)] = False
        return present

    def _visibility(
        self,
        people: Sequence[_Layer],
        range_m: Float[np.ndarray, "person step"],
        present: np.ndarray,
        random: np.random.Generator,
    ) -> Float[np.ndarray, "person step"]:
        """How much of each echo gets past the people in front."""
        if self._pairs:
            sine = np.array([each.source.sine[each.steps] + each.turn for each in people]).reshape(
                range_m.shape
            )
        else:  # without angles, people are given plausible ones
            wander = gaussian_filter1d(
                random.standard_normal(range_m.shape), 2 / self._session.step_s, axis=1
            )
            sine = random.uniform(-0.7, 0.7, (len(people), 1)) + wander
        aside_m = (sine[:, None] - sine) * range_m
        in_front = np.clip((range_m[:, None] - range_m - 0.1) / 0.25, 0, 1) * present
        hidden = random.uniform(*_OCCLUSION) * in_front * np.exp(-((aside_m / _BODY_WIDTH_M) ** 2))
        return (1 - hidden).prod(axis=1)


def _pick(sources: Sequence[_Source], random: np.random.Generator) -> _Source:
    lengths = np.array([len(source.rdis) for source in sources])
    return sources[random.choice(len(sources), p=lengths / lengths.sum())]


def _maps(rdi: RdiFrame) -> Maps:
    values = rdi.to_float()
    maps = np.empty_like(values[:, ::2], np.complex64)
    maps.real, maps.imag = values[:, 0::2], values[:, 1::2]
    return maps


def _quantised(maps: Maps) -> tuple[np.ndarray, float, float]:
    return quantise(np.stack([maps.real, maps.imag], axis=2).reshape(len(maps), 4, *maps.shape[2:]))


def _power(maps: Maps) -> Float32[np.ndarray, "map doppler range"]:
    """Averaged over antennas and neighbouring cells, so that a faint but wide echo counts."""
    return uniform_filter((maps.real**2 + maps.imag**2).mean(axis=0), (1, 3, 3), mode="nearest")


def _add_shifted(total: Maps, maps: Maps, shift: int) -> None:
    bins = total.shape[-1]
    total[..., max(shift, 0) : bins + min(shift, 0)] += maps[..., max(-shift, 0) : bins - max(shift, 0)]
