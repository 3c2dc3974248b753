"""The shipped model on real point clouds."""

import csv
from collections import defaultdict
from functools import cache

import numpy as np

import edge
from benchmarks.counted_steps import count_steps, numbers, share, shipped
from benchmarks.harness import Report, Table, real_data, verdict
from edge.radar import PointFrame, PointProfile
from edge.recordings.labels import read_labels
from edge.replay.playback import replay
from edge.stream.packing import received_steps

# These set the simulator's statistics and the tracker's settings. The others were held out at first.
TUNED_ON = {"walker002", "walker011", "walker013", "walker042", "office"}
OVERLAYS, OVERLAY_FRAMES, OVERLAY_SETTLING_S = 12, 400, 3.0
# The walkers keep to the right of the sensor, so turning them this far spreads them over its view.
OVERLAY_TURNS_DEG = (-45, 15)


@cache
def spans() -> dict:
    by_recording = defaultdict(list)
    for label in read_labels(real_data("radar/points/labels.csv")):
        by_recording[label.recording].append(label)
    return by_recording


def labelled(path, times_s: np.ndarray) -> np.ndarray:
    return np.any([(times_s >= label.start_s) & (times_s < label.end_s) for label in spans()[path]], axis=0)


def is_one(path) -> np.ndarray:
    recording = edge.open_recording(path)
    counts = numbers(result.count for result in replay(recording, shipped()))
    return counts[labelled(path, recording.timestamps_s)] == 1


@cache
def walk(path) -> list[PointFrame]:
    recording = edge.open_recording(path)
    return [
        frame for frame, kept in zip(recording, labelled(path, recording.timestamps_s), strict=True) if kept
    ]


def overlay(paths: list, people: int, random: np.random.Generator) -> np.ndarray:
    """Whether the count is right at each step of one crowd, made of walks from one radar."""
    walks = []
    for turn_deg in np.linspace(*OVERLAY_TURNS_DEG, people) + random.normal(0, 3, people):
        frames = walk(paths[random.integers(len(paths))])
        first, turn = random.integers(len(frames) - OVERLAY_FRAMES), np.eye(5, dtype=np.float32)
        cosine, sine = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
        turn[:2, :2] = [[cosine, -sine], [sine, cosine]]
        walks.append([frame.points @ turn for frame in frames[first : first + OVERLAY_FRAMES]])
    clouds = map(np.concatenate, zip(*walks, strict=True))
    frames = [PointFrame(points[points[:, 1] > 0], index, index / 10) for index, points in enumerate(clouds)]
    profile = PointProfile(frame_period_s=0.1)
    steps = list(received_steps(profile, frames))
    return (
        numbers(count_steps(profile, steps))[[step.time_s >= OVERLAY_SETTLING_S for step in steps]] == people
    )


def kinect() -> tuple[float, float]:
    """The share of frames that read 1, and the median error on the floor in those."""
    recording = edge.open_recording(real_data("radar/points/kinect/radar.csv"), frame_s=0.1)
    spine_m = np.loadtxt(real_data("radar/points/kinect/spine.csv"), delimiter=",", skiprows=1)
    results = zip(recording, replay(recording, shipped()), strict=True)
    people = [result.count.people or () for frame, result in results if len(frame.points)]
    pairs = zip(people, spine_m, strict=True)
    errors_m = np.array(
        [(one[0].x_m - x_m, one[0].y_m - y_m) for one, (x_m, y_m, _) in pairs if len(one) == 1]
    )
    return len(errors_m) / len(people), float(
        np.median(np.hypot(*(errors_m - np.median(errors_m, axis=0)).T))
    )


def run() -> Report:
    with real_data("radar/points/ti_tracker.csv").open() as file:
        ti = {
            row["recording"].split("/")[1]: float(row["share_of_frames_with_one_ti_track"])
            for row in csv.DictReader(file)
        }
    ones = {path: is_one(path) for path in spans()}
    use = {path: "tuning" if labels[0].group in TUNED_ON else "test" for path, labels in spans().items()}
    walkers = [path for path in ones if path.parent.name == "walkers"]
    rows = []
    for part in ("test", "tuning"):
        own = [ones[path] for path in walkers if use[path] == part]
        mean, worst = np.mean(np.concatenate(own)), min(map(np.mean, own))
        target = verdict("≥ 99.5%, none under 98%", mean >= 0.995 and worst >= 0.98)
        rows.append(
            [f"One walker, {len(own)} recordings", part, f"{mean:.1%}; worst {worst:.1%}", "", target]
        )
    for path in sorted(set(ones) - set(walkers), key=lambda path: (use[path], path.name)):
        target = verdict("≥ 98%", ones[path].mean() >= 0.98)
        rows.append(
            [f"One sitter, `{path.name}`", use[path], share(ones[path]), f"{ti[path.name]:.0%}", target]
        )
    random = np.random.default_rng(1)
    radars = [
        [path for path in walkers if use[path] == "test" and path.name.startswith(band)]
        for band in ("60", "77")
    ]
    crowds = {
        people: np.concatenate([overlay(radars[index % 2], people, random) for index in range(OVERLAYS)])
        for people in range(2, 6)
    }
    mean = np.mean(list(map(np.mean, crowds.values())))
    each = ", ".join(f"{people}: {right.mean():.0%}" for people, right in crowds.items())
    rows.append(
        ["2 to 5 walkers, semi-synthetic", "test", f"{mean:.1%} ({each})", "", verdict("≥ 93%", mean >= 0.93)]
    )
    alone, error_m = kinect()
    target = verdict("≤ 0.15 m", error_m <= 0.15)
    rows.append(
        [
            "One person exercising",
            "tuning",
            f"{alone:.1%}; median position error {error_m:.2f} m",
            "",
            target,
        ]
    )
    return Report(
        "Counting: real point clouds",
        [
            "Real, through `replay` with the defaults; unknown counts as wrong. The walkers were recorded "
            "and labelled by Meng et al. (AAAI 2020), and the exercise by An and Ogras, beside a Kinect "
            "whose constant offset is removed. The spans in which a person is in view are model-labelled. "
            "The weights saw no real data. The tuning recordings set the simulator's statistics and the "
            "tracker's settings. The test walkers are other people in the same room, but no clean test: the "
            "tracker's rule for ghosts followed a miss on one of them.",
            Table(["Case", "Part", "Frames with the right count", "TI's tracker", "Target"], rows),
            f"A crowd is {OVERLAY_FRAMES // 10} s of test walks laid over each other, each turned about the "
            f"sensor, and scored after {OVERLAY_SETTLING_S:g} s; there are {OVERLAYS} of each size. Nobody "
            "hides anyone in them, so real crowds are likely to be harder.",
        ],
    )
