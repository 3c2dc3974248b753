"""TI's stream says nothing about itself, so these check a config against the samples."""

from dataclasses import replace

import numpy as np
from jaxtyping import Int16, Num

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.recordings.ti.config import TiConfig
from edge.recordings.ti.range_axis import RangeAxis, range_power, report_range_axis
from edge.recordings.ti.words import WordLayout

_SHORTEST_LOOP = 64
_FEWEST_LOOPS = 8


def report_iq_order(axis: RangeAxis, subject: object, config: TiConfig) -> list[str]:
    """The less the user's file says about the order, the less doubt is put up with."""
    used, other = ("q_first", "i_first") if config.layout().q_first else ("i_first", "q_first")
    if config.settings.iq_order:
        remedy = f"Check iq_order={used} in {config.path}."
        return report_range_axis(axis, subject, RangeAxis.MIRRORED, remedy)
    remedy = f"To swap them, {config.how_to_set('iq_order', other)}. If the echoes are that far, set {used}."
    tolerated = RangeAxis.UNCLEAR if config.q_first is None else RangeAxis.SUSPECT
    return report_range_axis(axis, subject, tolerated, remedy)


def looks_regrouped(words: Int16[np.ndarray, " word"], layout: WordLayout) -> bool:
    """The wrong grouping copies each echo to three more ranges, which raises the floor of the spectrum."""
    plain_db, regrouped_db = (
        10 * np.log10(range_power(replace(layout, regrouped=regrouped).channels(words)) + 1).mean()
        for regrouped in (False, True)
    )
    return bool(regrouped_db < plain_db - 1)


def check_loop_length(
    words: Int16[np.ndarray, " word"], layout: WordLayout, subject: object, config: TiConfig | ChirpProfile
) -> list[str]:
    """Walls and leakage repeat with every loop of chirps, which gives the loop's true length.

    Point targets without a room can repeat just as another config's would, so the user has the last word.
    """
    profile, cube = layout.profile, layout.channels(words)
    claimed = profile.antennas * profile.samples
    if cube.shape[1] < _FEWEST_LOOPS or claimed < _SHORTEST_LOOP:
        return []
    stream = layout.in_sample_order(words).astype(np.float32)
    found = _repetition(stream.view(np.complex64) if profile.complex_samples else stream)
    if found is None or (profile.chirps >= _FEWEST_LOOPS and found[0] % (claimed * profile.chirps) == 0):
        return []
    length, mismatch = found
    message = (
        f"{subject} repeats about every {length} samples, but its config gives a loop of {claimed} "
        f"({profile.tx} TX × {profile.rx} RX × {profile.samples}). Use the config that it was recorded with."
    )
    # Synthetic antennas may be identical, and so repeat sooner. Real ones never are.
    too_long = profile.samples < length < claimed and claimed % length == 0
    if too_long and length % profile.samples == 0 and length <= profile.rx * profile.samples:
        return [message]
    if not (too_long or _mismatch_between_loops(cube, profile.chirps) > max(0.05, 5 * mismatch)):
        return []
    if not isinstance(config, TiConfig):
        remedy = "give the board's config as the profile, and set strict_loop=false in it"
    elif config.settings.strict_loop:
        remedy = config.how_to_set("strict_loop", "false")
    else:
        return [message]
    raise RadarEdgeError(f"{message} If this is that config, {remedy}.")


def _repetition(stream: Num[np.ndarray, " sample"]) -> tuple[int, float] | None:
    """The shortest lag at which the stream nearly repeats, and the share of its power that does not."""
    stream = stream - stream.mean()
    size = 2 ** (len(stream) - 1).bit_length()
    lags = np.arange(len(stream) // 2)
    power = np.abs(np.fft.fft(stream, size * 3 // 2)) ** 2
    correlation = np.fft.rfft(power)[: len(lags)].real / len(power)
    energy = np.cumsum(np.abs(stream) ** 2, dtype=np.float64)
    head, tail = energy[-1 - lags], energy[-1] - np.append(0, energy)[lags]
    mismatch = np.maximum(1 - (correlation / np.sqrt(head * tail + 1))[_SHORTEST_LOOP:], 0)
    if mismatch.min() > 0.1:
        return None
    first = int(np.argmax(mismatch <= 1.5 * mismatch.min() + 1e-3))
    best = first + int(mismatch[first : first + _SHORTEST_LOOP // 2].argmin())
    return best + _SHORTEST_LOOP, float(mismatch[best])


def _mismatch_between_loops(cube: Num[np.ndarray, "antenna chirp sample"], loops: int) -> float:
    """Near zero when each range bin keeps its phase or turns it steadily, as still and moving things do."""
    spectra = np.fft.fft(cube - cube.mean())
    turns = spectra[:, 1:] * spectra[:, :-1].conj()
    if loops > 1:  # time passes between frames
        turns = np.delete(turns, slice(loops - 1, None, loops), axis=1)
    steady = np.abs(turns.mean(axis=1)).sum()
    return float(1 - steady / (np.abs(spectra) ** 2).mean(axis=1).sum())
