"""How many of the tracks to count. The count changes only once another has been likelier for long enough."""

import math
from collections.abc import Sequence

from edge.counting.tracking.settings import Change, TrackerSettings

# One step's odds count for no more than this, so that a brief dropout changes nothing.
_SUREST_LOG_ODDS = 2.3
_EMPTY_START_UP_S, _FIRST_STEP_MARGIN = 2.0, 0.8


class CountFilter:
    """Cumulative sum tests (CUSUM) on the likeliest track that is not counted, and the least that is."""

    def __init__(self) -> None:
        self.count = 0
        self._for_more = self._for_fewer = 0.0

    def update(
        self, chances: Sequence[float], settings: TrackerSettings, elapsed_s: float, age_s: float
    ) -> None:
        odds = sorted(map(_log_odds, chances), reverse=True)
        count = min(self.count, len(odds))
        more = odds[count] if count < len(odds) else -_SUREST_LOG_ODDS
        # At start-up there is no earlier count to hold on to.
        firmness = min(1.0, age_s / settings.start_up_s)
        fall = settings.fall if count > 1 else settings.departure
        if count:
            self._for_more = _added(self._for_more, more, settings.rise, firmness, elapsed_s)
            self._for_fewer = _added(self._for_fewer, -odds[count - 1], fall, firmness, elapsed_s)
        else:
            firmness = min(1.0, age_s / _EMPTY_START_UP_S) ** 2
            # In the first steps a fan looks much like a person, so only a clear one is reported.
            margin = settings.arrival.margin + (1 - firmness) * (_FIRST_STEP_MARGIN - settings.arrival.margin)
            arrival = Change(margin, settings.arrival.evidence_s)
            self._for_more = _added(self._for_more, more, arrival, firmness, elapsed_s)
        if self._for_more > 1:
            count = max(count + 1, sum(each > settings.rise.margin for each in odds))
        elif self._for_fewer > 1:
            count = min(count - 1, sum(each > -fall.margin for each in odds))
        if count != self.count:
            self._for_more = self._for_fewer = 0.0
        self.count = count


def _added(share: float, log_odds: float, change: Change, firmness: float, elapsed_s: float) -> float:
    """`share` is of the evidence that the change needs."""
    return max(0.0, share + (log_odds - change.margin) * elapsed_s / (firmness * change.evidence_s))


def chances_of_counts(chances: Sequence[float]) -> list[float]:
    """Of 0, 1, 2 and so on, if each track is a person with its own chance."""
    by_count = [1.0]
    for chance in chances:
        by_count = [
            without * (1 - chance) + fewer * chance
            for without, fewer in zip([*by_count, 0.0], [0.0, *by_count], strict=True)
        ]
    return by_count


def _log_odds(chance: float) -> float:
    return min(_SUREST_LOG_ODDS, max(-_SUREST_LOG_ODDS, math.log((chance + 1e-9) / (1 - chance + 1e-9))))
