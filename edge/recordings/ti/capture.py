"""Captures from a TI radar and a DCA1000: adc_data.bin, _Raw_n.bin and pcap."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Num

from edge.radar import ChirpProfile
from edge.recordings.recording import Recording
from edge.recordings.ti.checks import check_loop_length, looks_regrouped, report_iq_order
from edge.recordings.ti.config import TiConfig
from edge.recordings.ti.parts import find_parts
from edge.recordings.ti.range_axis import RangeAxis, judge_range_axis, report_range_axis
from edge.recordings.ti.stored_words import StoredWords, Words, find_stored_words
from edge.recordings.ti.words import WordLayout

logger = logging.getLogger(__name__)

_CHECKED_WORDS = 2**16


def open_ti_capture(path: Path, config: TiConfig | ChirpProfile) -> Recording:
    """With a bare profile, the words are taken as mmWave Studio writes them: two lanes, I first."""
    layout = config.layout() if isinstance(config, TiConfig) else WordLayout(config)
    parts = find_parts(path, layout.frame_bytes)
    stored = find_stored_words(parts, layout)
    notes = [*(config.notes if isinstance(config, TiConfig) else ()), *stored.notes]
    words = _first_loops(stored, layout)
    if len(words):
        layout, findings = _fit_to_samples(words, layout, config, path, stored.may_be_regrouped)
        notes += findings

    def read(indices: range) -> Iterator[Num[np.ndarray, "antenna chirp sample"]]:
        for index, words in zip(indices, stored.read(indices), strict=True):
            if words is None:
                logger.warning("%s: frame %d lost a packet, so it is blank and not counted.", path, index)
                words = np.zeros(layout.frame_bytes // 2, np.int16)
            yield layout.decode(words)

    return Recording(parts[0], layout.profile, stored.timeline, read, parts, notes)


def _fit_to_samples(
    words: Words, layout: WordLayout, config: TiConfig | ChirpProfile, path: Path, may_be_regrouped: bool
) -> tuple[WordLayout, list[str]]:
    if not layout.profile.complex_samples:
        return layout, check_loop_length(words, layout, path, config)
    notes = []
    unstated = not isinstance(config, TiConfig) or config.settings.regrouped is None
    if may_be_regrouped and unstated and looks_regrouped(words, layout):
        layout = replace(layout, regrouped=True)
        notes.append(
            f"{path} is read with each I beside its Q, as TI's recorder writes with reorderEnable 1."
        )
    notes += check_loop_length(words, layout, path, config)
    axis = judge_range_axis(layout.channels(words), layout.profile.max_range_m)
    if isinstance(config, TiConfig):
        return layout, notes + report_iq_order(axis, path, config)
    remedy = "Give the board's config as the profile, and set iq_order in it."
    return layout, notes + report_range_axis(axis, path, RangeAxis.UNCLEAR, remedy)


def _first_loops(stored: StoredWords, layout: WordLayout) -> Words:
    """Some whole loops to check, from frames without holes."""
    loop_words = layout.frame_bytes // 2 // layout.profile.chirps
    wanted = max(8, _CHECKED_WORDS // loop_words // 2 * 2) * loop_words
    whole = (words.copy() for words in stored.read(range(len(stored.timeline.numbers))) if words is not None)
    frames = itertools.islice(whole, -(-wanted * 2 // layout.frame_bytes))
    return np.concatenate([np.empty(0, np.int16), *frames])[:wanted]
