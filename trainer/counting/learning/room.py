"""Learns a room from a detector's false detections in it, when it is empty and when one person walks it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from edge.counting.tracking.detections import Detection, separation_m
from edge.counting.tracking.learned_room import SAME_PLACE_M, SECTORS, LearnedRoom, Spot, sector, source_cell
from edge.counting.tracking.settings import TrackerSettings
from trainer.counting.learning.tracking import Detected, corrected, with_places

# Counted as steps without a false detection, so that a place which was seldom visited teaches little.
_PRIOR_STEPS = 4
_SPOT_M, _SPOT_AZIMUTH = 0.3, 0.125
_FAINTEST_SPOT = 0.02
_WALL_MARGIN_M = 0.6
_FARTHEST_QUANTILE = 0.99
_DOOR_WITHIN_STEPS, _MOST_DOORS = 20, 16


def learn_room(runs: Sequence[Detected], settings: TrackerSettings) -> LearnedRoom:
    empty = [
        found for run in runs for found, n in zip(run.detections, run.take.counts, strict=True) if n == 0
    ]
    clutter = _spots((each for found in empty for each in found), len(empty))
    visits, people = Counter[str](), []
    extras: dict[str, list[Detection]] = defaultdict(list)
    doors: list[tuple[float, float]] = []
    for run in corrected(runs, LearnedRoom(clutter=clutter)):
        doors += _doors(run, settings)
        take = with_places(run, settings)
        for found, count, places in zip(run.detections, take.counts, take.places, strict=True):
            if count == 1 and places is not None:
                person = float(places[0, 0]), float(np.sin(places[0, 1]))
                people.append(person)
                visits[cell := source_cell(*person)] += 1
                extras[cell] += [
                    each
                    for each in found
                    if separation_m(np.array([each]), np.array([person])).item() > SAME_PLACE_M
                ]
    ghosts = {cell: spots for cell in sorted(visits) if (spots := _spots(extras[cell], visits[cell]))}
    return LearnedRoom(clutter=clutter, ghosts=ghosts, walls_m=_walls_m(people), doors=doors[-_MOST_DOORS:])


def _doors(run: Detected, settings: TrackerSettings) -> Iterator[tuple[float, float]]:
    """Where a walker's track began or was lost, if a label has the room empty just before or after."""
    seen = defaultdict(list)
    for step, tracker in enumerate(run.tracked(settings)):
        for track in tracker.tracks:
            if not track.unseen_s:
                seen[track].append((step, (round(track.range_m, 2), round(track.azimuth, 2))))
    counts = run.take.counts
    for track, sightings in seen.items():
        (first, came_at), (last, went_at) = sightings[0], sightings[-1]
        if track.id and track.has_moved and 1 in counts[first:last]:
            if 0 in counts[max(0, first - _DOOR_WITHIN_STEPS) : first]:
                yield came_at
            if 0 in counts[last : last + _DOOR_WITHIN_STEPS]:
                yield went_at


def _spots(false: Iterable[Detection], steps: int) -> list[Spot]:
    cells = defaultdict(list)
    for each in false:
        cells[each.range_m // _SPOT_M, each.azimuth // _SPOT_AZIMUTH].append(each)
    spots = []
    for own in map(np.array, cells.values()):
        range_m, azimuth = np.average(own[:, :2], axis=0, weights=own[:, 2]).round(2).tolist()
        spots.append((range_m, azimuth, round(float(own[:, 2].sum()) / (steps + _PRIOR_STEPS), 3)))
    return [spot for spot in spots if spot[2] >= _FAINTEST_SPOT]


def _walls_m(people: Sequence[tuple[float, float]]) -> dict[str, float]:
    """Just beyond the farthest that the person went, in each sector or the two beside it."""
    walls_m = {}
    for index in range(SECTORS):
        if ranges_m := [range_m for range_m, azimuth in people if abs(sector(azimuth) - index) <= 1]:
            walls_m[str(index)] = round(float(np.quantile(ranges_m, _FARTHEST_QUANTILE)) + _WALL_MARGIN_M, 2)
    return walls_m
