"""Checks a config against a capture's samples, since TI's stream carries no description of its format."""

from dataclasses import replace

import numpy as np
from jaxtyping import Int16, Num

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.recordings.ti.config import CaptureSettings, TiConfig
from edge.recordings.ti.range_axis import RangeAxis, report_range_axis
from edge.recordings.ti.words import WordLayout

_SHORTEST_LOOP = 64
_FEWEST_LOOPS = 8
# Interleaved receivers that are read as one look oversampled, which can lower the floor by this much.
_INTERLEAVED_ALLOWANCE_DB = 2


def report_iq_order(axis: RangeAxis, subject: object, config: TiConfig) -> list[str]:
    """A doubtful range axis is refused when the config does not state the I/Q order."""
    used, other = ("q_first", "i_first") if config.layout().q_first else ("i_first", "q_first")
    if config.settings.iq_order:
        remedy = f"Check iq_order={used} in {config.path}."
        return report_range_axis(axis, subject, RangeAxis.MIRRORED, remedy)
    remedy = f"To swap them, {config.how_to_set('iq_order', other)}. If the echoes are that far, set {used}."
    tolerated = RangeAxis.UNCLEAR if config.q_first is None else RangeAxis.SUSPECT
    return report_range_axis(axis, subject, tolerated, remedy)


def with_idle_lanes(words: Int16[np.ndarray, " word"], layout: WordLayout) -> WordLayout:
    """A card set to four lanes writes -1 for those that carry nothing, or 0 for disabled receivers."""
    columns = words[: len(words) // 8 * 8].reshape(-1, 8)
    padding = (columns == -1) | (columns == 0) if layout.idle_words else columns == -1
    idle_words = tuple(np.flatnonzero(padding.all(axis=0)).tolist())
    if len(columns) < 16 or len(idle_words) not in (2, 4, 6):
        return layout
    lanes = 4 - len(idle_words) // 2
    found = replace(layout, lanes=lanes, idle_words=idle_words, interleaved=layout.interleaved or lanes == 3)
    return found if found.fits_frames else layout


def best_word_order(
    words: Int16[np.ndarray, " word"], layout: WordLayout, settings: CaptureSettings
) -> WordLayout:
    """Picks the order with the lowest spectrum floor. A wrong one copies each echo to other ranges."""
    orders, receivers = [layout], layout.profile.rx
    if settings.lanes is None and layout.idle_words and layout.lanes == receivers:
        orders.append(replace(layout, interleaved=not layout.interleaved))
    elif settings.lanes is None and not layout.idle_words and receivers == 4:
        orders.append(
            layout.on_four_lanes() if layout.lanes == 2 else replace(layout, lanes=2, interleaved=False)
        )
    if settings.regrouped is None:
        orders += [replace(order, regrouped=True) for order in orders]
    floors_db = {order: _floor_db(order.channels(words)) for order in orders}
    better = [order for order in orders if floors_db[order] < floors_db[layout] - 1]
    return min(
        [layout, *better], key=lambda order: floors_db[order] - _INTERLEAVED_ALLOWANCE_DB * order.interleaved
    )


def _floor_db(chirps: Num[np.ndarray, "antenna chirp sample"]) -> float:
    spectra = np.fft.fft(chirps * np.hanning(chirps.shape[-1]))
    return float(10 * np.log10((np.abs(spectra) ** 2).mean(axis=(0, 1)) + 1).mean())


def check_loop_length(
    words: Int16[np.ndarray, " word"], layout: WordLayout, subject: object, config: TiConfig | ChirpProfile
) -> list[str]:
    """Compares the config's loop length with the period at which static echoes repeat in the stream.

    Point targets without a room can repeat as another config's would, so the user can overrule this.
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
    """Near zero when each range bin's phase advances steadily from loop to loop, as it does for targets."""
    spectra = np.fft.fft(cube - cube.mean())
    turns = spectra[:, 1:] * spectra[:, :-1].conj()
    if loops > 1:  # time passes between frames
        turns = np.delete(turns, slice(loops - 1, None, loops), axis=1)
    steady = np.abs(turns.mean(axis=1)).sum()
    return float(1 - steady / (np.abs(spectra) ** 2).mean(axis=1).sum())
