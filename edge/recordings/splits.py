"""Splits data for training and testing, so that no group is in both parts."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Protocol, TypeVar

from edge.errors import RadarEdgeError


class Grouped(Protocol):
    @property
    def group(self) -> str: ...
    @property
    def count(self) -> int: ...


Item = TypeVar("Item", bound=Grouped)


def split_by_group(
    items: Sequence[Item], held_out_share: float, seed: int = 0
) -> tuple[list[Item], list[Item]]:
    """Split into training and held-out parts. Both span the counts, and training keeps every count."""
    counts = _counts_by_group(items, seed, needed=2)
    groups = list(counts)
    wanted = min(max(1, round(held_out_share * len(groups))), len(groups) - 1)
    offset = random.Random(seed).random()
    holders = Counter(count for some in counts.values() for count in some)
    held_out: set[str] = set()
    for step in range(wanted):
        start = int((step + offset) * len(groups) / wanted)
        for place in range(start - len(groups), start):  # from `start`, wrapping round
            group = groups[place]
            if group not in held_out and all(holders[count] > 1 for count in counts[group]):
                held_out.add(group)
                holders.subtract(counts[group])
                break
    if not held_out:
        raise RadarEdgeError(
            "No group can be held out, because each is the only one with one of the counts. "
            "Add a second recording of a count, in a group of its own."
        )
    return _partition(items, held_out)


def folds_by_group(items: Sequence[Item], folds: int, seed: int = 0) -> list[tuple[list[Item], list[Item]]]:
    """The training and held-out parts of each fold. Every group is held out once."""
    if folds < 2:
        raise RadarEdgeError(f"Cross-validation needs 2 folds or more, not {folds}.")
    groups = list(_counts_by_group(items, seed, needed=folds))
    return [_partition(items, set(groups[fold::folds])) for fold in range(folds)]


def _counts_by_group(items: Sequence[Grouped], seed: int, needed: int) -> dict[str, set[int]]:
    """Each group's counts, sorted by their mean, so that evenly spaced picks cover low and high ones."""
    counts = defaultdict(set)
    for item in items:
        counts[item.group].add(item.count)
    if len(counts) < needed:
        raise RadarEdgeError(
            f"This split needs {needed} groups or more, and the labels have {len(counts)}. "
            "Add recordings, or give unrelated ones different values in the group column."
        )
    groups = sorted(counts)
    random.Random(seed).shuffle(groups)
    groups.sort(key=lambda group: sum(counts[group]) / len(counts[group]))
    return {group: counts[group] for group in groups}


def _partition(items: Sequence[Item], held_out: set[str]) -> tuple[list[Item], list[Item]]:
    rest = [item for item in items if item.group not in held_out]
    return rest, [item for item in items if item.group in held_out]
