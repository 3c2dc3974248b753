"""From the 16-bit words of TI's LVDS stream to a frame's samples."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int16, Num

from edge.radar import ChirpProfile


@dataclass(frozen=True)
class WordLayout:
    """The card sends one part of `lanes` samples, then their other part.

    `regrouped` means that TI's recorder has already put each sample's two words together.
    """

    profile: ChirpProfile
    lanes: int = 2
    interleaved: bool = False
    q_first: bool = False
    regrouped: bool = False
    bits: int = 16

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.profile.frame_shape) * (4 if self.profile.complex_samples else 2)

    def decode(self, words: Int16[np.ndarray, " word"]) -> Num[np.ndarray, "antenna chirp sample"]:
        """Whole loops of words, as complex64 or, for real samples, int16."""
        profile = self.profile
        parts = 2 if profile.complex_samples else 1
        ordered = self.in_sample_order(words)
        if self.interleaved:
            cube = ordered.reshape(-1, profile.tx, profile.samples, profile.rx, parts).transpose(
                1, 3, 0, 2, 4
            )
        else:
            cube = ordered.reshape(-1, profile.tx, profile.rx, profile.samples, parts).transpose(
                1, 2, 0, 3, 4
            )
        if not profile.complex_samples:
            return cube.copy().reshape(profile.antennas, -1, profile.samples)
        return (
            cube.astype(np.float32, order="C")
            .view(np.complex64)
            .reshape(profile.antennas, -1, profile.samples)
        )

    def in_sample_order(self, words: Int16[np.ndarray, " word"]) -> Int16[np.ndarray, " word"]:
        """The same words, sign-extended, with each I followed by its Q."""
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
