"""From the 16-bit words of TI's LVDS stream to a frame's samples."""

import math
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Int16, Num

from edge.radar import ChirpProfile

Samples = Num[np.ndarray, "antenna chirp sample"]


@dataclass(frozen=True)
class AntennaCoding:
    """How a board's channels differ from antennas that are fed in phase and take turns (TDM).

    `signs` are -1 for antennas fed in antiphase. `bpm_chirps` are the two turns in which a pair of
    transmitters fires together, in phase and then in antiphase (binary phase modulation).
    """

    tx: int = 1
    signs: tuple[int, ...] = ()
    bpm_chirps: tuple[int, int] | None = None

    def decode(self, samples: Samples) -> Samples:
        return self._signed(self._sum_and_difference(samples, 0.5))

    def encode(self, samples: Samples) -> Samples:
        return self._sum_and_difference(self._signed(samples), 1)

    def _signed(self, samples: Samples) -> Samples:
        if -1 not in self.signs:
            return samples
        return samples * np.array(self.signs, np.int8)[:, None, None]

    def _sum_and_difference(self, samples: Samples, scale: float) -> Samples:
        """By Doppler bin, since a moving target's phase advances between the two chirps."""
        if not self.bpm_chirps:
            return samples
        first, second = self.bpm_chirps
        spectra = np.fft.fft(samples.reshape(self.tx, -1, *samples.shape[1:]), axis=2)
        advance = np.exp(2j * np.pi * np.fft.fftfreq(samples.shape[1]) * (second - first) / self.tx)[:, None]
        earlier, later = spectra[first], spectra[second] / advance
        spectra[first], spectra[second] = (earlier + later) * scale, (earlier - later) * scale * advance
        mixed = np.fft.ifft(spectra, axis=2).reshape(samples.shape).round()
        return mixed.astype(np.complex64) if np.iscomplexobj(samples) else mixed.real.astype(np.int16)


@dataclass(frozen=True)
class WordLayout:
    """The card sends one part of `lanes` samples, then their other part.

    `regrouped` means that TI's recorder has already put each sample's two words together.
    `idle_words` are the places, in every eight words, that are padding from lanes with no data.
    """

    profile: ChirpProfile
    lanes: int = 2
    interleaved: bool = False
    q_first: bool = False
    regrouped: bool = False
    bits: int = 16
    coding: AntennaCoding = AntennaCoding()
    idle_words: tuple[int, ...] = ()

    @property
    def frame_bytes(self) -> int:
        words = math.prod(self.profile.frame_shape) * (2 if self.profile.complex_samples else 1)
        return 2 * (words * 8 // (8 - len(self.idle_words)))

    @property
    def fits_frames(self) -> bool:
        """Whether a frame ends where a group of words does."""
        group_words = 8 if self.idle_words else 2 * self.lanes if self.profile.complex_samples else 1
        words = math.prod(self.profile.frame_shape) * (2 if self.profile.complex_samples else 1)
        return words % (group_words - len(self.idle_words)) == 0

    def on_four_lanes(self) -> "WordLayout":
        """As an xWR1443 sends: each enabled receiver has a lane, and the last lanes idle."""
        receivers = self.profile.rx
        idle_words = tuple(word for word in range(8) if word % 4 >= receivers)
        return replace(self, lanes=receivers, interleaved=True, idle_words=idle_words)

    def describe(self) -> str:
        order = "interleaved" if self.interleaved else "one after another"
        idle = f" and {len(self.idle_words) // 2} idle" if self.idle_words else ""
        regrouped = ", and each I beside its Q (TI's reorderEnable 1)" if self.regrouped else ""
        return f"{self.lanes} lanes{idle}, with the receivers {order}{regrouped}"

    def decode(self, words: Int16[np.ndarray, " word"]) -> Samples:
        """A frame, as complex64 or, for real samples, int16."""
        return self.coding.decode(self.channels(words))

    def channels(self, words: Int16[np.ndarray, " word"]) -> Samples:
        """Any whole number of loops, with the antenna coding still on them."""
        profile = self.profile
        parts = 2 if profile.complex_samples else 1
        ordered = self.in_sample_order(words)
        if self.interleaved:
            loops = ordered.reshape(-1, profile.tx, profile.samples, profile.rx, parts).swapaxes(2, 3)
        else:
            loops = ordered.reshape(-1, profile.tx, profile.rx, profile.samples, parts)
        cube = np.moveaxis(loops, 0, 2)
        cube = cube.astype(np.float32, order="C").view(np.complex64) if parts == 2 else cube.copy()
        return cube.reshape(profile.antennas, -1, profile.samples)

    def in_sample_order(self, words: Int16[np.ndarray, " word"]) -> Int16[np.ndarray, " word"]:
        """The words without padding, sign-extended, with each I followed by its Q."""
        if self.idle_words:
            words = np.delete(words.reshape(-1, 8), self.idle_words, axis=1).reshape(-1)
        if spare_bits := 16 - self.bits:
            words = words << spare_bits >> spare_bits
        if not self.profile.complex_samples:
            return words
        if not self.regrouped:
            source = words.reshape(-1, 2 * self.lanes)
            paired = source.copy()
            # Column by column: NumPy is several times slower with a short innermost axis.
            for column in range(1, 2 * self.lanes - 1):
                sample, part = divmod(column, 2)
                paired[:, column] = source[:, part * self.lanes + sample]
            words = paired.reshape(-1)
        if self.q_first:
            pairs = words.view(np.uint32)
            swapped = pairs << 16
            swapped |= pairs >> 16
            words = swapped.view(np.int16)
        return words
