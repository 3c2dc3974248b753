"""Simulated point clouds beside real ones: their statistics, and a picture."""

from pathlib import Path

import numpy as np

import edge
from benchmarks.counted_steps import shipped
from benchmarks.harness import Report, Table, real_data
from edge.radar import PointProfile
from edge.replay.playback import replay
from edge.simulation import Habits, simulate_points

PICTURE = Path("build/simulator_points.png")
ROOMS = 24
WALKERS = ["walkers/60ghz_002.csv", "walkers/60ghz_011.csv", "walkers/77ghz_013.csv", "walkers/77ghz_042.csv"]
SITTERS = ["visualizer/sits_1_to_4_m", "visualizer/sits_with_wall_ghost", "visualizer/sits_long"]
NEAR_M = 0.7
MEASURES = [
    "Points a second",
    "Spread about the person in range, m",
    "Spread about the person across, m",
    "Share of ghosts and clutter",
    "Their median range beyond the person, m",
    "Longest time with no point near the person, s",
]


def offsets(pairs) -> np.ndarray:
    """For each point: its time, range and speed, and how far it lies beyond and beside the person."""
    rows = []
    for frame, (person_m, person_azimuth) in pairs:
        range_m = np.linalg.norm(frame.points[:, :3], axis=1)
        beside_m = (frame.points[:, 0] / range_m - person_azimuth) * person_m
        rows.append(
            [np.full(len(range_m), frame.time_s), range_m, frame.points[:, 3], range_m - person_m, beside_m]
        )
    return np.concatenate(rows, axis=1)


def real(name: str) -> np.ndarray:
    """The person's place is the tracker's, since these recordings have no true one."""
    recording = edge.open_recording(real_data(f"radar/points/{name}"))
    people = (result.count.people or () for result in replay(recording, shipped()))
    pairs = zip(recording, people, strict=True)
    return offsets(
        (frame, (one[0].range_m, one[0].x_m / one[0].range_m)) for frame, one in pairs if len(one) == 1
    )


def simulated(seed: int, seconds: float, habits: Habits) -> np.ndarray:
    room = simulate_points(PointProfile(frame_period_s=0.1), seconds, seed, 1, habits=habits)
    return offsets((frame, (frame.places[0, 0], np.sin(frame.places[0, 1]))) for frame in room)


def statistics(points: np.ndarray) -> list[float]:
    time_s, _, _, beyond_m, beside_m = points
    near = np.hypot(beyond_m, beside_m) < NEAR_M
    silence_s = np.diff([time_s[0], *time_s[near], time_s[-1]]).max()
    rate = len(time_s) / np.ptp(time_s)
    return [
        rate,
        beyond_m[near].std(),
        beside_m[near].std(),
        1 - near.mean(),
        np.median(beyond_m[~near]),
        silence_s,
    ]


def draw(groups: dict[str, list[np.ndarray]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(18, 11), layout="constrained")
    for row, (name, clouds) in zip(figure.subplots(len(groups), 3), groups.items(), strict=True):
        for axes, (time_s, range_m, speed_m_s, *_) in zip(row, clouds, strict=False):
            shown = time_s < time_s[0] + (40 if "walk" in name else 300)
            axes.scatter(
                time_s[shown], range_m[shown], c=speed_m_s[shown], s=2, cmap="coolwarm", vmin=-1, vmax=1
            )
            axes.set(title=name, xlabel="Time, s", ylabel="Range, m", facecolor="black")
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE)


def run() -> Report:
    groups = {
        "Real walkers": [real(name) for name in WALKERS],
        "Simulated walkers": [simulated(seed, 40, Habits(walk=1, in_lanes=True)) for seed in range(ROOMS)],
        "Real sitters": [real(name) for name in SITTERS],
        "Simulated sitters": [simulated(seed, 300, Habits(0.02, 0.02, 1)) for seed in range(ROOMS)],
    }
    draw(groups)
    columns = []
    for name, clouds in groups.items():
        values = np.array([statistics(cloud) for cloud in clouds])
        ends = np.nanpercentile(values, [0, 100] if name.startswith("Real") else [10, 90], axis=0).T
        columns.append(
            ["–".join(f"{end:.0f}" if end >= 10 else f"{end:.2f}" for end in pair) for pair in ends]
        )
    return Report(
        "Simulated points beside real ones",
        [
            f"The least and most of {len(WALKERS)} and {len(SITTERS)} real recordings, which the simulator "
            f"was set by, and the 10th and 90th percentile of {ROOMS} simulated rooms. A point within "
            f"{NEAR_M} m of the person is theirs. The run also draws `{PICTURE}`.",
            Table(["", *groups], list(zip(MEASURES, *columns, strict=True))),
        ],
    )
