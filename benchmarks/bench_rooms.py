"""Zones, doors and two overlapping sensors, in simulated rooms."""

from collections import Counter

from benchmarks.harness import Report, Table, verdict
from benchmarks.room_scenes import PROFILE, TRAFFIC, counted_scene
from benchmarks.room_scores import MATCH_S, day_totals, tally
from benchmarks.room_tracks import Flaws, with_true_tracks
from edge.counting import load_counting_model

# The rules for doors and fusion were chosen on seeds from 100 up.
SEEDS, SECONDS = range(12), 200
SENSORS = {"South": ["south"], "North": ["north"], "Both": ["south", "north"]}
NOISY = Flaws(noise_m=0.15, gaps_per_minute=1, longest_gap_s=3)


def run() -> Report:
    model = load_counting_model(None, "cpu").for_profile(PROFILE)
    scenes = [counted_scene(model, seed, SECONDS) for seed in SEEDS]
    true, noisy = (
        [with_true_tracks(scene, flaws, seed) for seed, scene in enumerate(scenes)]
        for flaws in (Flaws(), NOISY)
    )
    cases = {name: (scenes, sensors) for name, sensors in SENSORS.items()} | {
        "Both, true tracks": (true, SENSORS["Both"]),
        "South, noisy true tracks": (noisy, SENSORS["South"]),
        "Both, noisy true tracks": (noisy, SENSORS["Both"]),
    }
    sums = {
        name: sum((tally(scene, sensors) for scene in some), Counter())
        for name, (some, sensors) in cases.items()
    }
    exact = {name: each["exact"] / each["steps"] for name, each in sums.items()}
    rows = [
        (
            name,
            f"{exact[name]:.1%}",
            f"{each['zones_exact'] / each['zones']:.1%}",
            f"{each['found']} of {each['crossings']}",
            each["counted"] - each["found"],
        )
        for name, each in sums.items()
    ]
    entered, left = day_totals(max(scenes, key=lambda scene: sum(map(len, scene.places))))
    south = sums["South"]
    targets = [
        verdict("Zones exact in 95% of steps", south["zones_exact"] >= 0.95 * south["zones"]),
        verdict("97% of crossings", south["found"] >= 0.97 * south["crossings"]),
        verdict("No drift", entered == left),
        verdict(
            "Two sensors as exact as the better one", exact["Both"] >= max(exact["South"], exact["North"])
        ),
    ]
    return Report(
        "Rooms",
        [
            f"`{model.card.identity}` counts simulated points in {len(SEEDS)} rooms of two zones for "
            f"{SECONDS} s each, with up to {TRAFFIC.most} people, in the south sensor's view. A crossing is "
            f"found if counted within {MATCH_S:g} s. Noisy tracks are {NOISY.noise_m} m off, and drop out "
            f"for up to {NOISY.longest_gap_s:g} s once a minute.",
            Table(["Sensors", "Room exact", "Zones exact", "Crossings found", "Others counted"], rows),
            f"The busiest room's tracks, repeated for a day, give {entered} entries and {left} exits.",
            ". ".join(targets) + ".",
        ],
    )
