"""Scores a room's counts, zones and doors against a simulated scene."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from benchmarks.room_scenes import CountedScene
from edge.counting import STEP_S, Count
from edge.rooms.fusion import Sighting
from edge.rooms.room import Room

# A crossing is found if one in the same direction is counted within this time of it.
MATCH_S = 5.0
DAY_S = 86_400
_EMPTY_S = 120


def tally(scene: CountedScene, sensors: Sequence[str]) -> Counter[str]:
    """Steps are scored once the room is first known. From then on, unknown is wrong."""
    room, sums = Room("", scene.room), Counter[str]()
    counted, true = [], []
    for step, places in enumerate(scene.places):
        sightings = {name: Sighting(scene.counts[name][step], scene.views[name]) for name in sensors}
        state = room.update(sightings, step * STEP_S)
        counted.append((sum(state.entered.values()), sum(state.left.values())))
        true.append(len(places))
        if state.count is None and not sums["steps"]:
            continue
        zones = room.geometry.zone_counts([room.geometry.moved_inside(place) for place in places])
        sums.update(steps=1, exact=int(state.count == len(places)), zones=len(zones))
        sums["zones_exact"] += sum(state.zones[name].count == count for name, count in zones.items())
    changes, crossings = np.diff(true, prepend=true[0]), np.diff(counted, axis=0, prepend=0)
    for really, said in zip((changes.clip(0), (-changes).clip(0)), crossings.T, strict=True):
        sums.update(crossings=really.sum(), counted=said.sum(), found=_matches(really, said))
    return sums


def day_totals(scene: CountedScene) -> tuple[int, int]:
    """Entries and exits, once the scene has been repeated for a day and the room has then stood empty.

    At each repeat the sensors lose everyone and warm up again, as after a power cut.
    """
    room, length = Room("", scene.room), len(scene.places)
    steps = round(DAY_S / STEP_S)
    for step in range(steps + round(_EMPTY_S / STEP_S)):
        sightings = {}
        for name, counts in scene.counts.items():
            count = counts[step % length] if step < steps else Count(0, 1.0, people=())
            sightings[name] = Sighting(count, scene.views[name])
        room.update(sightings, step * STEP_S)
    return sum(room.state.entered.values()), sum(room.state.left.values())


def _matches(really: np.ndarray, said: np.ndarray) -> int:
    """Both are crossings a step. Each counted one is used once."""
    true_s, said_s = (list(np.repeat(np.arange(len(each)) * STEP_S, each)) for each in (really, said))
    found = 0
    while true_s and said_s:
        if abs(true_s[0] - said_s[0]) <= MATCH_S:
            found, true_s, said_s = found + 1, true_s[1:], said_s[1:]
        else:
            (true_s if true_s[0] < said_s[0] else said_s).pop(0)
    return found
