"""The one split into training, validation and test spans. No torch."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from edge.counting.memory import evidence_for
from edge.errors import RadarEdgeError
from edge.radar.step import STEP_S
from edge.recordings.splits import split_by_group
from trainer.counting.data.spans import Span, seconds_by_count

TEST_SHARE, VALIDATION_SHARE = 0.3, 0.2

# A count with less time than this is not cut in two.
_SHORTEST_CUT_S = 8.0
_LONGEST_GAP_SHARE = 0.15


@dataclass(frozen=True)
class Split:
    """Every choice is made on `validation`. Only the gate reads `test`."""

    training: Sequence[Span]
    validation: Sequence[Span]
    test: Sequence[Span] = ()

    @property
    def learnt_from(self) -> list[Span]:
        return [*self.training, *self.validation]

    @property
    def cut_by_time(self) -> bool:
        """Whether a tested group also has a part that is learnt from."""
        return bool(_groups(self.test) & _groups(self.learnt_from))


def split(spans: Sequence[Span], seed: int, seen_sha256: Collection[str] = (), tested: bool = True) -> Split:
    """Each sensor is split by itself. The test takes nothing that the model in use was trained on."""
    seen = _groups(span for span in spans if seen_sha256 and set(span.sha256()).intersection(seen_sha256))
    training, validation, test = [], [], []
    for sensor in dict.fromkeys(span.source.sensor for span in spans):
        rest = [span for span in spans if span.source.sensor == sensor]
        if tested:
            fresh, held_out = _hold_out([span for span in rest if span.group not in seen], TEST_SHARE, seed)
            rest = fresh + [span for span in rest if span.group in seen]
            test += held_out
        rest, held_out = _hold_out(rest, VALIDATION_SHARE, seed)
        training += rest
        validation += held_out
    return Split(_kept_away(training, validation + test), _kept_away(validation, test), test)


def _hold_out(spans: Sequence[Span], share: float, seed: int) -> tuple[list[Span], list[Span]]:
    """Holds out whole groups. If they show fewer than two counts, it adds the end of each missing count."""
    rest = list(spans)
    held_out: list[Span] = []
    with suppress(RadarEdgeError):  # no group can be spared
        rest, held_out = split_by_group(spans, share, seed)
    for group in sorted(_groups(rest), reverse=True):
        own, others = ([span for span in rest if (span.group == group) == same] for same in (True, False))
        if (
            len(_counts(held_out)) < 2
            and _counts(own) - _counts(held_out)
            and _counts(own) <= _counts(others)
        ):
            rest, held_out = others, held_out + own
    if len(_counts(held_out)) >= 2:
        return rest, held_out
    wanted_s = {
        count: seconds * share
        for count, seconds in seconds_by_count(rest).items()
        if count not in _counts(held_out) and seconds >= _SHORTEST_CUT_S
    }
    early = []
    for span in reversed(rest):
        cut_s = max(span.start_s, span.end_s - wanted_s.get(span.count, 0))
        if span.end_s - cut_s >= STEP_S:
            held_out.append(replace(span, start_s=cut_s))
            wanted_s[span.count] -= span.end_s - cut_s
        if cut_s - span.start_s >= STEP_S:
            early.append(replace(span, end_s=cut_s))
    return early[::-1], held_out


def _kept_away(spans: Sequence[Span], held_out: Sequence[Span]) -> list[Span]:
    """Without the moments next to a held-out span, which look like it and lie in its history."""
    neighbours = defaultdict(list)
    for other in held_out:
        neighbours[other.source].append(other)
    kept = []
    for span in spans:
        start_s, end_s = span.start_s, span.end_s
        if others := neighbours[span.source]:
            history_s = evidence_for(span.source.setup.profile).recipe.history_steps * STEP_S
            gap_s = min(history_s, _LONGEST_GAP_SHARE * span.seconds)
            start_s = max([start_s, *(each.end_s + gap_s for each in others if each.start_s < start_s)])
            end_s = min([end_s, *(each.start_s - gap_s for each in others if each.start_s > span.start_s)])
        if end_s > start_s:
            kept.append(replace(span, start_s=start_s, end_s=end_s))
    return kept


def _groups(spans: Iterable[Span]) -> set[str]:
    return {span.group for span in spans}


def _counts(spans: Iterable[Span]) -> set[int]:
    return {span.count for span in spans}
