"""Captures from a TI radar and a DCA1000: adc_data.bin, _Raw_n.bin and pcap."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Num
from msgspec.structs import replace

from edge.radar import ChirpProfile
from edge.recordings.recording import Recording
from edge.recordings.ti.checks import best_word_order, check_loop_length, report_iq_order, with_idle_lanes
from edge.recordings.ti.config import CaptureSettings, TiConfig
from edge.recordings.ti.parts import find_parts
from edge.recordings.ti.range_axis import RangeAxis, judge_range_axis, report_range_axis
from edge.recordings.ti.stored_words import StoredWords, Words, find_stored_words
from edge.recordings.ti.words import WordLayout

logger = logging.getLogger(__name__)

_CHECKED_WORDS = 2**16


def open_ti_capture(path: Path, config: TiConfig | ChirpProfile) -> Recording:
    """With a bare profile, the words are taken as mmWave Studio writes them: two lanes, I first."""
    stated = config.layout() if isinstance(config, TiConfig) else WordLayout(config)
    parts, stored, words = _find_frames(path, stated)
    layout = with_idle_lanes(words, stated)
    if layout.frame_bytes != stated.frame_bytes:
        parts, stored, words = _find_frames(path, layout)
    notes = list(stored.notes)
    if len(words) and layout.profile.complex_samples:
        settings = config.settings if isinstance(config, TiConfig) else CaptureSettings()
        layout = best_word_order(
            words, layout, settings if stored.may_be_regrouped else replace(settings, regrouped=False)
        )
    if layout != stated:
        notes.append(
            f"{path} is read as its samples show: {layout.describe()}. Its config gives {stated.describe()}."
        )
    if len(words):
        notes += _check_samples(words, layout, config, path)
    notes += config.notes if isinstance(config, TiConfig) else []

    def read(indices: range) -> Iterator[Num[np.ndarray, "antenna chirp sample"]]:
        for index, words in zip(indices, stored.read(indices), strict=True):
            if words is None:
                logger.warning("%s: frame %d lost a packet, so it is blank and not counted.", path, index)
                words = np.zeros(layout.frame_bytes // 2, np.int16)
            yield layout.decode(words)

    return Recording(parts[0], layout.profile, stored.timeline, read, parts, notes)


def _check_samples(
    words: Words, layout: WordLayout, config: TiConfig | ChirpProfile, path: Path
) -> list[str]:
    notes = check_loop_length(words, layout, path, config)
    if not layout.profile.complex_samples:
        return notes
    axis = judge_range_axis(layout.channels(words), layout.profile.max_range_m)
    if isinstance(config, TiConfig):
        return notes + report_iq_order(axis, path, config)
    remedy = "Give the board's config as the profile, and set iq_order in it."
    return notes + report_range_axis(axis, path, RangeAxis.UNCLEAR, remedy)


def _find_frames(path: Path, layout: WordLayout) -> tuple[list[Path], StoredWords, Words]:
    """The capture's files, its frames, and some whole loops to check, from frames without holes."""
    parts = find_parts(path, layout.frame_bytes)
    stored = find_stored_words(parts, layout)
    # Four loops always end where a group of words does.
    four_loops = 2 * layout.frame_bytes // layout.profile.chirps
    wanted = max(2, _CHECKED_WORDS // four_loops) * four_loops
    whole = (words.copy() for words in stored.read(range(len(stored.timeline))) if words is not None)
    frames = itertools.islice(whole, -(-wanted * 2 // layout.frame_bytes))
    return parts, stored, np.concatenate([np.empty(0, np.int16), *frames])[:wanted]
