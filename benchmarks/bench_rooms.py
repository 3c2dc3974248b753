"""Zones, doors and two overlapping sensors, in simulated rooms."""

from collections import Counter

from benchmarks.harness import Report, Table, verdict
from benchmarks.room_scenes import PROFILE, TRAFFIC, counted_scene
from benchmarks.room_scores import MATCH_S, tally
from edge.counting import load_counting_model

# The rules for doors and fusion were chosen on seeds from 100 up.
SEEDS, SECONDS = range(12), 200
SENSORS = {"South": ["south"], "North": ["north"], "Both": ["south", "north"]}


def run() -> Report:
    model = load_counting_model(None, "cpu").for_profile(PROFILE)
    scenes = [counted_scene(model, seed, SECONDS) for seed in SEEDS]
    sums = {
        name: sum((tally(scene, sensors) for scene in scenes), Counter()) for name, sensors in SENSORS.items()
    }
    exact = {name: each["exact"] / each["steps"] for name, each in sums.items()}
    rows = [
        (
            name,
            f"{exact[name]:.1%}",
            f"{each['zones_exact'] / each['zones']:.1%}",
            f"{each['found']} of {each['crossings']}",
            each["counted"] - each["found"],
            each["drift"],
        )
        for name, each in sums.items()
    ]
    south = sums["South"]
    targets = [
        verdict("Zones exact in 95% of steps", south["zones_exact"] >= 0.95 * south["zones"]),
        verdict("97% of crossings", south["found"] >= 0.97 * south["crossings"]),
        verdict(
            "Two sensors as exact as the better one", exact["Both"] >= max(exact["South"], exact["North"])
        ),
    ]
    return Report(
        "Rooms",
        [
            f"`{model.card.identity}` counts simulated points in {len(SEEDS)} rooms of two zones for "
            f"{SECONDS} s each, with up to {TRAFFIC.most} people, in the south sensor's view. A crossing is "
            f"found if counted within {MATCH_S:g} s. Drift is the final gap between entries less exits and "
            "the count, summed over the rooms. A whole day has not been run.",
            Table(
                ["Sensors", "Room exact", "Zones exact", "Crossings found", "Others counted", "Drift"], rows
            ),
            ". ".join(targets) + ".",
        ],
    )
