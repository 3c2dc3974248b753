"""The shipped model in simulated rooms whose mechanisms it has not seen, and on real Infineon clips."""

import time
from dataclasses import replace

import numpy as np

import edge
from benchmarks.counted_steps import UNKNOWN, Played, count_steps, share, shipped
from benchmarks.harness import Report, Table, Unavailable, real_data, verdict
from edge.counting import SensorMemory
from edge.counting.coverage import why_not_countable
from edge.counting.tracking.detections import detect
from edge.errors import RadarEdgeError
from edge.radar import PointProfile
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, read_profile
from edge.simulation import (
    MIXED,
    ONLY_BREATHING,
    WALKING,
    Habits,
    random_site,
    simulate_points,
    simulate_room,
)
from edge.stream.packing import received_steps
from trainer.counting.detector.scenes import labelled_steps, with_unseen_mechanisms

TI = read_profile(FIRMWARE_CFG / "iwr6843_room.cfg")
POINTS = PointProfile(frame_period_s=0.1)
PROFILES = {"TI, 8 antennas": TI, "Infineon, 3 RX": REFERENCE_PROFILE, "Points": POINTS}
TEST_SEED = 9_000_000  # training, validation and tuning use other rooms
ROOMS_A_COUNT, SECONDS, SETTLING_S = 8, 25, 5
ROOMS = 10


def room_of(profile, seconds, seed, people, habits=MIXED, **changes):
    site = replace(
        with_unseen_mechanisms(
            random_site(profile, TEST_SEED + seed, people if isinstance(people, int) else 1)
        ),
        **changes,
    )
    simulate = simulate_points if profile is POINTS else simulate_room
    return simulate(profile, seconds, TEST_SEED + seed, people, site=site, habits=habits)


def joined(played: list[Played], name: str) -> np.ndarray:
    return np.concatenate([getattr(each, name) for each in played])


def accuracy() -> list[Table]:
    rows, by_count = [], []
    targets = {"TI, 8 antennas": (0.85, 0.97), "Infineon, 3 RX": (0.75, 0.95)}
    for name, profile in PROFILES.items():
        rooms = (room_of(profile, SECONDS, seed, seed % 9) for seed in range(9 * ROOMS_A_COUNT))
        played = [Played.of(room).after(SETTLING_S) for room in rooms]
        truth, reported = joined(played, "truth"), joined(played, "reported")
        right, near = truth == reported, (abs(truth - reported) <= 1) & (reported != UNKNOWN)
        errors_m = np.concatenate([each.errors_m() for each in played])
        f1 = 2 * np.sum(errors_m <= 0.5) / (truth.sum() + reported.clip(0).sum())
        confidence = np.array([count.confidence for each in played for count in each.counts])
        tenths = (confidence * 9.999).astype(int)
        miscalibration = abs(np.bincount(tenths, confidence - right)).sum() / len(right)
        row = [
            name,
            share(right),
            share(near),
            share(right[truth <= 3]),
            f"{f1:.2f}",
            f"{np.median(errors_m):.2f} m",
            f"{miscalibration:.2f}",
            "",
        ]
        if name in targets:
            every, few = targets[name]
            row[-1] = verdict(
                f"{every:.0%}, and {few:.0%} for 0–3",
                right.mean() >= every and right[truth <= 3].mean() >= few,
            )
        rows.append(row)
        by_count.append([name, *(f"{right[truth == people].mean():.0%}" for people in range(9))])
    header = [
        "Sensor",
        "Exact",
        "Within one",
        "Exact, 0–3",
        "F1 at 0.5 m",
        "Median error",
        "Calibration error",
        "Target",
    ]
    return [Table(header, rows), Table(["Exact, by people", *map(str, range(9))], by_count)]


def behaviour(profile) -> list[str]:
    seeds = range(1000, 1000 + ROOMS)
    # Points show nothing of someone who is still from the start, so there the sitter walks in first.
    arrives = [(0, 0), (5, 1)] if profile is POINTS else 1
    sitters = [
        Played.of(room_of(profile, 330 if profile is POINTS else 60, seed, arrives, ONLY_BREATHING)).after(
            8 * (profile is POINTS)
        )
        for seed in seeds
    ]
    empty = [
        [
            Played.of(room_of(profile, 60, seed + 100, 0, **{name: 1})).reported.max() > 0
            for seed in range(1000, 1000 + 3 * ROOMS)
            if seed % 3 == index
        ]
        for index, name in enumerate(("fans", "curtains", "pets"))
    ]
    visits = [
        Played.of(room_of(profile, 30, seed + 200, [(0, 0), (8, 1), (20, 0)], WALKING)) for seed in seeds
    ]
    meetings = [
        Played.of(room_of(profile, 70, seed + 300, 4, Habits(sit=1), table=True)).after(10).reported
        for seed in seeds
    ]
    return [
        f"{sum((each.reported == 0).any() for each in sitters)} of {ROOMS}",
        f"{', '.join(str(sum(each)) for each in empty)} of {ROOMS} each",
        f"{sum(each.after(10).reported[0] == 1 for each in visits)} of {ROOMS}",
        f"{sum(not each.after(25).reported.any() for each in visits)} of {ROOMS}",
        f"{sum(np.count_nonzero(np.diff(each)) for each in meetings) * 10 / ROOMS:.0f}",
        f"{cost_ms(profile):.1f} ms",
    ]


def long_runs() -> str:
    rooms = (
        room_of(POINTS, 120, seed, 0, fans=0, curtains=0, pets=0) for seed in range(1400, 1400 + 2 * ROOMS)
    )
    cluttered = [
        Played.of(
            replace(room, firmware=replace(room.firmware, clutter_removal=False, reports_zero_speed=True))
        )
        for room in rooms
    ]
    breathing = Played.of(room_of(REFERENCE_PROFILE, 1800, 1500, 1, ONLY_BREATHING)).reported
    return (
        f"In one Infineon room, someone who breathes for 30 minutes reads as empty in "
        f"{np.sum(breathing == 0)} steps. Of {len(cluttered)} empty rooms whose furniture gives points, "
        f"{sum(each.reported.max() > 0 for each in cluttered)} ever read occupied in two minutes."
    )


def cost_ms(profile) -> float:
    """Of one core, for each second of a room with three people."""
    steps = [step for step, _ in labelled_steps(room_of(profile, 20, 2000, 3))]
    costs_s = []
    for _ in range(3):
        started_s = time.process_time()
        count_steps(profile, steps)
        costs_s.append(time.process_time() - started_s)
    return min(costs_s) / 20 * 1e3


def published_configs() -> str:
    profiles = []
    for path in sorted(real_data("radar/ti-cfg/published").glob("*.cfg")):
        try:
            profile = read_profile(path)
        except RadarEdgeError:
            continue
        if (
            profile.chirps >= 16
            and profile.range_resolution_m <= 0.3
            and profile.max_range_m >= 3
            and profile.frame_period_s <= 0.25
        ):
            profiles.append(profile)
    countable = [profile for profile in profiles if why_not_countable(profile) is None]
    drawn = np.random.default_rng(0).permutation(len(countable))[:20]
    played = [
        Played.of(room_of(countable[index], 12, 3000 + seed, seed % 4)).after(SETTLING_S)
        for seed, index in enumerate(drawn)
    ]
    right = joined(played, "truth") == joined(played, "reported")
    return (
        f"Of {len(profiles)} published TI configs with at least 16 chirps, cells up to 0.3 m, 3 m of range "
        f"and frames up to 250 ms, {len(countable)} are countable "
        f"({verdict('≥ 95%', len(countable) >= 0.95 * len(profiles))}). On 20 of them, with one simulated "
        f"room of 0 to 3 people each, {share(right)} of counts are exact "
        f"({verdict('≥ 90%', right.mean() >= 0.9)})."
    )


def real_clips() -> str:
    parts = []
    for name in ("one_walks_away", "near_still_3rx"):
        recording = edge.open_recording(real_data(f"radar/infineon/{name}"))
        memory, found = SensorMemory(recording.profile), []
        for step in received_steps(recording.profile, recording):
            if steps := memory.advance(step, shipped().step_s, locates=True):
                (people_map,) = shipped().run(memory.counter.observe(step, steps)[None])
                found.append(sum(detection.score >= 0.5 for detection in detect(people_map)) == 1)
        parts.append(
            f"{sum(found)} of {len(found)} steps of `{name}` ({verdict('≥ 90%', np.mean(found) >= 0.9)})"
        )
    return (
        "Real, from Infineon boards: before the tracker, the detector finds exactly one person in "
        f"{' and '.join(parts)}. These clips are model-labelled, and were in view when the simulator was "
        "written."
    )


def run() -> Report:
    measures = [
        "Sitters who ever read as empty (target: none)",
        "Empty rooms with a fan, curtain or pet that ever read occupied in a minute (under 1 a day)",
        "Arrivals reported within 2 s",
        "Last departures reported within 5 s",
        "Changes of count in 10 minutes, in meetings of 4 (under 2)",
        "Evidence, network and tracker, for each second (10 ms; 25 ms for TI)",
    ]
    parts = [
        f"Simulated: {9 * ROOMS_A_COUNT} rooms a sensor, each with 0 to 8 people who walk, stand and sit "
        f"for {SECONDS} s, scored after {SETTLING_S} s with unknown as wrong. Training saw neither the body "
        "model nor the corner bounces of these rooms; the tracker's thresholds were set on others that do. "
        "Errors come by the room, so a figure is uncertain by about 10 points.",
        *accuracy(),
        Table(["Behaviour", *PROFILES], list(zip(measures, *map(behaviour, PROFILES.values()), strict=True))),
        "A sitter only breathes, for a minute from start-up; with points, they walk in and sit for five "
        f"minutes. {long_runs()}",
    ]
    try:
        parts += [published_configs(), real_clips()]
    except Unavailable as reason:
        parts.append(f"For published configs and real clips, {reason}.")
    return Report("Counting: simulated rooms", parts)
