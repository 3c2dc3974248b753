"""What the gate is told of a candidate: its counts beside the model in use, on data that neither has seen."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edge.counting import CountingModel
from trainer.counting.data.playback import Playback, count_given
from trainer.counting.data.spans import Span, seconds_by_count, stretches
from trainer.counting.data.split import Split
from trainer.counting.data.takes import Take
from trainer.counting.detector.folders import TrainableDetector
from trainer.counting.learning.tracking import corrected, detected, hits
from trainer.gate import FEWEST_UNITS, Unit

# Longer than a detector's history, for when there are too few groups to take each as one observation.
_BLOCK_S = 15.0


def lacking(split: Split) -> str | None:
    """What else must be labelled before the gate's answer would mean anything."""
    if not split.test:
        return "more labelled time that the model in use was not trained on"
    if not tested_sensors(split.test):
        return "a second count, for two minutes, or a model that always gives the first would pass"
    if not split.training or not split.validation or _units(split.test) < FEWEST_UNITS:
        return "more labelled time: give two counts or more, each for two minutes or in five labels"
    return None


def tested_sensors(test: Sequence[Span]) -> list[str | None]:
    """The sensors whose test spans show two counts or more."""
    counts = defaultdict(set)
    for span in test:
        counts[span.source.sensor].add(span.count)
    return [sensor for sensor, own in counts.items() if len(own) > 1]


def recorded_units(
    test: Sequence[Span], in_use: CountingModel | None, candidate: CountingModel
) -> dict[str | None, list[Unit]]:
    """Both models' correct counts, by sensor. With no model in use, the commonest count stands in."""
    seconds = seconds_by_count(test)
    commonest, by_group = max(seconds, key=lambda count: seconds[count]), _has_enough_groups(test)
    rows: dict[str | None, dict[object, list[tuple[bool, bool]]]] = defaultdict(lambda: defaultdict(list))
    for source, steps in stretches(test):
        old, new = in_use and Playback(in_use, source.setup), Playback(candidate, source.setup)
        began_s: dict[Span, float] = {}
        for step, span in steps:
            before, after = old and old.count(step), new.count(step)
            if span:
                block = (step.time_s - began_s.setdefault(span, step.time_s)) // _BLOCK_S
                key = span.group if by_group else (span, block)
                said = count_given(before, span.count) if before else commonest
                rows[source.sensor][key].append((said == span.count, after.count == span.count))
    return {sensor: [Unit.of(*np.transpose(each)) for each in own.values()] for sensor, own in rows.items()}


def take_units(takes: Sequence[Take], start: TrainableDetector, candidate: TrainableDetector) -> list[Unit]:
    """Both models' correct counts on simulated scenes or crowds, as one unit for each take."""
    before, after = (
        [hits(run, model.tracker) for run in corrected(detected(model.network, takes), model.room)]
        for model in (start, candidate)
    )
    return list(map(Unit.of, before, after))


def _has_enough_groups(test: Sequence[Span]) -> bool:
    return len({span.group for span in test}) >= FEWEST_UNITS


def _units(test: Sequence[Span]) -> int:
    return sum(max(1, round(span.seconds / _BLOCK_S)) for span in test)
