"""Simulated sites that lie outside what the shipped model was trained on."""

from dataclasses import replace

from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import MIXED, SimulatedRoom, random_site, simulate_room

MOST_PEOPLE = 5
SCENE_S = 60.0
TROUBLES = {
    "metal walls": {
        "wall_reflection": 0.9,
        "reverberation": 0.5,
        "reverberation_m": 25,
        "furniture_reflection": 0.9,
    },
    "workshop": {"fans": 8, "curtains": 8},
    "shaking mount": {"drift": 0.8, "clutter_db": 18},
}
# The defaults of `retrain` were chosen on rooms 11 and 12.
TEST_SITES = (("metal walls", 21), ("workshop", 22), ("shaking mount", 23))


def scene(trouble: str, room: int, index: int) -> SimulatedRoom:
    """Scenes of one room differ in who is there, where, and what they do. The counts take turns."""
    site = replace(random_site(REFERENCE_PROFILE, room), **TROUBLES[trouble])
    people = index % (MOST_PEOPLE + 1)
    return simulate_room(REFERENCE_PROFILE, SCENE_S, 1000 * room + index, people, site=site, habits=MIXED)
