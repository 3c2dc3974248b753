"""Crowds made from one person: the power of echoes adds, and so do points. No torch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float32

from edge.counting.evidence import from_points, from_rdis
from edge.counting.evidence.grid import GRID_CELLS, Snapshot, snapshot_of
from edge.counting.tracking.detections import separation_m
from trainer.counting.data.takes import Take

_LEVELS_PER_NEPER = {
    from_rdis.RDI_RECIPE: from_rdis.LEVELS_PER_NEPER,
    from_points.POINT_RECIPE: from_points.LEVELS_PER_NEPER,
}
_LONGEST_STEPS, _MOST_STEPS = 80, 1600
_PERSONAL_SPACE_M = 0.5
_DRAWS = 6

GridPower = Float32[np.ndarray, " plane*azimuth*range"]
# A take, and the first of its steps that is used.
Layer = tuple[Take, int]


def crowds_of(takes: Sequence[Take], most: int, random: np.random.Generator) -> list[Take]:
    """Overlay takes of one person into crowds of 2 to `most`, for about twice as many steps in all."""
    alone = [take for take in takes if {*take.counts} - {None} == {1}]
    steps = min(2 * sum(len(take.labelled) for take in alone), _MOST_STEPS)
    backgrounds: dict[object, GridPower] = {}
    crowds: list[Take] = []
    while alone and most > 1 and steps > 0:
        first = alone[random.choice(len(alone), p=_shares(alone))]
        key = _sensor(first)
        if key not in backgrounds:
            backgrounds[key] = _background(first, [take for take in takes if _sensor(take) == key])
        labelled = len(first.labelled)
        length = labelled if labelled < _LONGEST_STEPS / 2 else min(_LONGEST_STEPS, labelled // 2)
        sources = [take for take in alone if _sensor(take) == key and len(take.labelled) >= length]
        layers = [_layer([first], length, random)]
        for _ in range(1 + len(crowds) % (most - 1)):
            choices = [_layer(sources, length, random) for _ in range(_DRAWS)]
            layers.append(max(choices, key=lambda layer: sum(_apart([*layers, layer], length))))
        crowds.append(_overlaid(layers, length, backgrounds[key]))
        steps -= length
    return [crowd for crowd in crowds if crowd.labelled]


def _sensor(take: Take) -> object:
    return take.resolution, take.watched.tobytes(), take.floor


def _shares(takes: Sequence[Take]) -> np.ndarray:
    lengths = np.array([len(take.labelled) for take in takes])
    return lengths / lengths.sum()


def _layer(sources: Sequence[Take], length: int, random: np.random.Generator) -> Layer:
    take = sources[random.choice(len(sources), p=_shares(sources))]
    labelled = take.labelled
    return take, labelled[random.integers(len(labelled) - length + 1)]


def _places(layers: Sequence[Layer], step: int) -> np.ndarray | None:
    each = [take.places[start + step] for take, start in layers]
    return None if any(places is None for places in each) else np.concatenate(each)


def _apart(layers: Sequence[Layer], length: int) -> list[bool]:
    """For each step, whether all are there, none twice, and none stands inside another."""
    result = []
    for step in range(length):
        possible = len({(id(take), start) for take, start in layers}) == len(layers)
        possible &= all(take.counts[start + step] == 1 for take, start in layers)
        if layers[0][0].has_angle and (places := _places(layers, step)) is not None:
            seen = np.column_stack([places[:, 0], np.sin(places[:, 1])])
            possible &= (separation_m(seen, seen) < _PERSONAL_SPACE_M).sum() == len(seen)
        result.append(bool(possible))
    return result


def _power(take: Take, step: int) -> GridPower:
    snapshot, power = take.snapshots[step], np.zeros(len(take.recipe.planes) * GRID_CELLS, np.float32)
    power[snapshot.cells] = np.expm1(snapshot.levels / np.float32(_LEVELS_PER_NEPER[take.recipe]))
    return power


def _background(like: Take, takes: Sequence[Take]) -> GridPower:
    """The empty room's mean power. A crowd must hold it only once, or it would give the count away."""
    empty = [(take, step) for take in takes for step in take.labelled if take.counts[step] == 0]
    return sum((_power(*each) / len(empty) for each in empty), np.zeros_like(_power(like, 0)))


def _overlaid(layers: Sequence[Layer], length: int, background: GridPower) -> Take:
    first = layers[0][0]

    def snapshot(step: int) -> Snapshot:
        total, *others = (_power(take, start + step) for take, start in layers)
        for power in others:
            total += np.maximum(power - background, 0)
        return snapshot_of(total, _LEVELS_PER_NEPER[first.recipe], least=0.01)

    return replace(
        first,
        snapshots=[snapshot(step) for step in range(length)],
        places=[_places(layers, step) for step in range(length)],
        counts=[len(layers) if possible else None for possible in _apart(layers, length)],
    )
