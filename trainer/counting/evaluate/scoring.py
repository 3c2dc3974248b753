"""Tallies of counts against the truth, and the scores that follow from them. No torch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np
from jaxtyping import Float, Int64

from edge.counting.classifier.tracker import CLASSES
from trainer.counting.evaluate.positions import PositionMatches

UNKNOWN_COLUMN = -1
CONFIDENCE_BINS = 10

_RESAMPLINGS = 2000


class Tally(msgspec.Struct):
    """Frames by true and given count, and each confidence bin's frames, hits and summed confidence.

    `confusion` starts with the counts from 0 to 8, and grows when there is a higher one.
    """

    confusion: list[list[int]] = msgspec.field(
        default_factory=lambda: [[0] * (CLASSES + 1) for _ in range(CLASSES)]
    )
    calibration: list[list[float]] = msgspec.field(
        default_factory=lambda: [[0.0] * 3 for _ in range(CONFIDENCE_BINS)]
    )

    def add(self, truth: int, count: int | None, confidence: float, frames: int = 1) -> None:
        if (size := max(truth, count or 0) + 1) > len(self.confusion):
            self.confusion = _grown(self.confusion, size).tolist()
        self.confusion[truth][UNKNOWN_COLUMN if count is None else count] += frames
        if count is not None:
            sums = self.calibration[min(int(confidence * CONFIDENCE_BINS), CONFIDENCE_BINS - 1)]
            sums[0] += frames
            sums[1] += frames * (count == truth)
            sums[2] += frames * confidence


class GroupTally(msgspec.Struct):
    """A tally for each model: of the network's own prediction, and of the reported count.

    `energy` has the frames of each true count at each whole dB of motion energy. `others` has the
    tallies of other ways to count, and `matches` each model's people against the labelled positions.
    """

    per_frame: list[Tally]
    reported: list[Tally]
    energy: dict[int, list[int]] = {}
    others: dict[str, Tally] = {}
    matches: list[PositionMatches] = []


class Scores(msgspec.Struct):
    """Shares run from 0 to 1. Each interval is a 95% bootstrap over groups; one group gives none."""

    frames: int
    accuracy: float
    within_one: float
    mae: float
    unknown: float
    calibration_error: float
    intervals: dict[str, tuple[float, float]]
    confusion: list[list[int]]
    calibration: list[list[float]]


def scores_of(tallies: Iterable[tuple[str, Tally]]) -> Scores:
    """The scores of (group, tally) pairs, in which a group may appear several times."""
    pairs = list(tallies)
    size = max(len(tally.confusion) for _, tally in pairs)
    by_group: dict[str, Int64[np.ndarray, "truth count"]] = defaultdict(lambda: _grown([[0, 0]], size))
    calibration = np.zeros((CONFIDENCE_BINS, 3))
    for group, tally in pairs:
        by_group[group] += _grown(tally.confusion, size)
        calibration += tally.calibration
    groups = np.array([by_group[group] for group in sorted(by_group)])
    confusion = groups.sum(axis=0)
    intervals = {}
    if len(groups) > 1:
        draws = np.random.default_rng(0).multinomial(
            len(groups), np.ones(len(groups)) / len(groups), _RESAMPLINGS
        )
        for name, values in _rates(np.tensordot(draws, groups, 1)).items():
            intervals[name] = tuple(np.quantile(values, [0.025, 0.975]).tolist())
    return Scores(
        frames=int(confusion.sum()),
        **{name: float(value) for name, value in _rates(confusion).items()},
        unknown=float(confusion[:, UNKNOWN_COLUMN].sum() / confusion.sum()),
        calibration_error=float(
            np.abs(calibration[:, 1] - calibration[:, 2]).sum() / max(1, calibration[:, 0].sum())
        ),
        intervals=intervals,
        confusion=confusion.tolist(),
        calibration=calibration.tolist(),
    )


def energy_baseline(tallies: Iterable[tuple[str, GroupTally]]) -> Scores | None:
    """Count each group by motion energy alone, with one Gaussian a count, fitted to the other groups."""
    pairs = [pair for pair in tallies if pair[1].energy]
    levels_db = np.array(sorted({level for _, tally in pairs for level in tally.energy}))
    groups: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(levels_db), CLASSES), np.int64))
    for group, tally in pairs:
        groups[group][np.searchsorted(levels_db, list(tally.energy))] += list(tally.energy.values())
    if len(groups) < 2:
        return None
    everything = sum(groups.values())
    results = []
    for group, own in groups.items():
        posterior = _posterior(levels_db, everything - own)
        result = Tally()
        for level, truth in np.argwhere(own):
            result.add(truth, int(posterior[level].argmax()), posterior[level].max(), own[level, truth])
        results.append((group, result))
    return scores_of(results)


def _posterior(
    levels_db: Int64[np.ndarray, " level"], frames: Int64[np.ndarray, "level count"]
) -> Float[np.ndarray, "level count"]:
    totals = frames.sum(axis=0)
    squares = (levels_db[:, None] - levels_db @ frames / totals.clip(1)) ** 2
    variance = (squares * frames).sum(axis=0) / totals.clip(1) + 1
    scores = np.where(
        totals > 0, np.log(totals.clip(1)) - (squares / variance + np.log(variance)) / 2, -np.inf
    )
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _rates(confusions: Int64[np.ndarray, "... truth count"]) -> dict[str, Float[np.ndarray, "..."]]:
    counts = np.arange(confusions.shape[-2])
    # An unknown frame is as wrong as reading the room empty, and at least one person off.
    errors = np.column_stack([abs(counts - counts[:, None]), np.maximum(counts, 1)])
    weights = {
        "accuracy": errors == 0,
        "within_one": (errors <= 1) & np.append(counts >= 0, False),
        "mae": errors,
    }
    return {
        name: (confusions * each).sum((-2, -1)) / confusions.sum((-2, -1)) for name, each in weights.items()
    }


def _grown(confusion: Sequence[Sequence[int]], size: int) -> Int64[np.ndarray, "truth count"]:
    more = size - len(confusion)
    return np.insert(np.pad(confusion, ((0, more), (0, 0))), [UNKNOWN_COLUMN] * more, 0, axis=1)
