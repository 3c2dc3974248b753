"""The shipped model's counts in simulated rooms that it has never seen, and on the real smoke clips."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import msgspec
import numpy as np

import edge
from benchmarks.harness import Report, Table, Unavailable, real_data, verdict
from edge.batch import Job, Workers, run_batch
from edge.counting import MAX_COUNT, STEP_S, CountingModel, SensorMemory, count_frames, load_counting_model
from edge.radar import ChirpProfile, FrontEnd, RdiFrame
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, read_profile
from edge.simulation import MIXED, ONLY_BREATHING, WALKING, SimulatedRoom, Traffic, random_site, simulate_room
from trainer.counting.data.scenes import labelled_rdis
from trainer.counting.evaluate.scoring import Scores, Tally, scores_of

UNKNOWN = -1
# Training and validation rooms have seeds above 2⁴⁰.
SEEDS = itertools.count(100_000)
SCENES, OTHER_SCENES = 135, 27
HOLD_S = 2.0
WALK = [(0, 0), (20, 1), (40, 2), (60, 1), (80, 0)]
ONE_RX = msgspec.structs.replace(REFERENCE_PROFILE, rx=1, frame_period_s=0.1, antenna_positions_m=None)


class Played(msgspec.Struct):
    """One entry a step. The frames between two steps repeat the earlier one's count."""

    times_s: list[float]
    truth: list[int]
    counts: list[int]
    confidences: list[float]
    opinions: list[int]

    def column(self, name: str) -> np.ndarray:
        return np.array(getattr(self, name))


def run() -> Report:
    steady = play(rooms(SCENES, REFERENCE_PROFILE, 60, lambda index: index % 9))
    others = {
        "BGT60TR13C, people come and go": rooms(
            OTHER_SCENES, REFERENCE_PROFILE, 60, lambda index: Traffic(start=index % 9)
        ),
        "BGT60TR13C, 1 RX, 100 ms frames": rooms(OTHER_SCENES, ONE_RX, 60, lambda index: index % 9),
        **{
            path.name: rooms(OTHER_SCENES, read_profile(path), 60, lambda index: index % 9)
            for path in sorted(FIRMWARE_CFG.glob("*.cfg"))
        },
    }
    series = {"BGT60TR13C": steady} | {name: play(each) for name, each in others.items()}
    everyone, few = _scores(steady), _scores(steady, most=3)
    targets = [
        ("0–8 people, exact", _share(everyone, "accuracy"), verdict("≥ 75%", everyone.accuracy >= 0.75)),
        (
            "0–8 people, within one",
            _share(everyone, "within_one"),
            verdict("≥ 98%", everyone.within_one >= 0.98),
        ),
        ("0–3 people, exact", _share(few, "accuracy"), verdict("≥ 95%", few.accuracy >= 0.95)),
        *_breathing_rows(),
        *_empty_rows(),
        *_walking_rows(),
    ]
    confusion = np.array(everyone.confusion)
    return Report(
        "Counting: the shipped model",
        [
            f"Model `{_model().card.identity}`. Every simulated scene has a room and people of its own, "
            "which training never saw. Scores are of the reported count from start-up on, with unknown as "
            f"wrong; brackets are 95% intervals by scene. The first three rows are {SCENES} scenes of 60 s "
            "on the BGT60TR13C's 3 × 64 × 128 at 20 Hz, with each count as often, and people who walk, "
            "stand and sit.",
            Table(["Simulated case", "Measured", "Target"], targets),
            f"A change is reported once the new count holds for {HOLD_S:g} s. Its delay is “inf” if that "
            f"never happens, or if the count was wrong {HOLD_S:g} s before the change.",
            f"Those scenes, and other series of {OTHER_SCENES} scenes of 60 s with 0–8 people. The "
            "calibration error is the mean gap between confidence and the share that is right.",
            Table(
                [
                    "Series",
                    "Exact",
                    "Within one",
                    "MAE",
                    "Exact, 0–3",
                    "Calibration error",
                    "Exact, no tracker",
                ],
                [_series_row(name, played) for name, played in series.items()],
            ),
            Table(
                ["True count (first series)", *map(str, range(MAX_COUNT + 1))],
                [["Exact", *(f"{share:.0%}" for share in confusion.diagonal() / confusion.sum(axis=1))]],
            ),
            *_smoke_parts(),
        ],
    )


def rooms(
    scenes: int,
    profile: ChirpProfile,
    seconds: float,
    people: Callable[[int], object],
    habits=MIXED,
    **site: float,
) -> list[SimulatedRoom]:
    return [
        simulate_room(
            profile,
            seconds,
            seed,
            people(index),
            habits=habits,
            site=replace(random_site(profile, seed), **site),
        )
        for index, seed in zip(range(scenes), SEEDS, strict=False)
    ]


def play(scenes: list[SimulatedRoom]) -> list[Played]:
    outcome = run_batch([Job(str(room.seed), _play_room, (room,), []) for room in scenes], Played, Workers())
    outcome.raise_failures()
    return outcome.results


@cache
def _model() -> CountingModel:
    return load_counting_model(None, "cpu")


def _play_room(room: SimulatedRoom) -> Played:
    return _play(room.profile, ((rdi, count) for rdi, count, _ in labelled_rdis(room)))


def _play(profile: ChirpProfile, frames: Iterable[tuple[RdiFrame, int]]) -> Played:
    _model().check_covers(profile)
    memory, rows = SensorMemory(profile), []
    for rdi, truth in frames:
        (count,) = count_frames(_model(), [(memory, rdi)])
        reported = UNKNOWN if count.count is None else count.count
        rows.append(
            (rdi.time_s, truth, reported, count.confidence, int(memory.counter.tracker.prediction.argmax()))
        )
    return Played(*map(list, zip(*rows, strict=True)))


def _scores(scenes: list[Played], most: int = MAX_COUNT, column: str = "counts") -> Scores:
    tallies = []
    for index, scene in enumerate(scenes):
        tally = Tally()
        for truth, count, confidence in zip(
            scene.truth, getattr(scene, column), scene.confidences, strict=True
        ):
            if truth <= most:
                tally.add(truth, None if count == UNKNOWN else count, confidence)
        if min(scene.truth) <= most:
            tallies.append((str(index), tally))
    return scores_of(tallies)


def _share(scores: Scores, name: str) -> str:
    low, high = scores.intervals[name]
    return f"{getattr(scores, name):.1%} ({100 * low:.1f}–{100 * high:.1f})"


def _series_row(name: str, played: list[Played]) -> list[str]:
    scores = _scores(played)
    return [
        name,
        _share(scores, "accuracy"),
        f"{scores.within_one:.1%}",
        f"{scores.mae:.2f}",
        f"{_scores(played, most=3).accuracy:.1%}",
        f"{scores.calibration_error:.3f}",
        f"{_scores(played, column='opinions').accuracy:.1%}",
    ]


def _breathing_rows() -> Iterable[tuple[str, str, str]]:
    for name, scenes, seconds in [("for 30 minutes", 4, 1800), ("for the 15 s after start-up", 100, 15)]:
        played = play(rooms(scenes, REFERENCE_PROFILE, seconds, lambda _: 1, ONLY_BREATHING))
        empty = sum(0 in scene.counts for scene in played)
        empty_s = sum(scene.counts.count(0) for scene in played) * STEP_S
        late = sum(UNKNOWN in scene.column("counts")[scene.column("times_s") >= 5] for scene in played)
        yield (
            f"One person only breathes {name}, {scenes} rooms",
            f"{empty} rooms ever read empty ({empty_s:g} s in all); {late} read unknown after 5 s",
            verdict("none", not empty and not late),
        )


def _empty_rows() -> Iterable[tuple[str, str, str]]:
    scenes, seconds = 30, 360
    played = play(rooms(scenes, REFERENCE_PROFILE, seconds, lambda _: 0, fans=1, pets=0, spikes_per_hour=60))
    occupied = [scene.column("counts") > 0 for scene in played]
    onsets = [int((np.diff(each, prepend=0) > 0).sum()) for each in occupied]
    hours = scenes * seconds / 3600
    yield (
        f"Empty, with a fan, drift and 60 spikes an hour; {scenes} rooms, {hours:g} hours",
        f"{sum(onsets) / hours:.2f} false occupancies an hour, in {np.count_nonzero(onsets)} rooms; "
        f"{np.concatenate(occupied).mean():.3%} of the time",
        verdict("< 1 an hour", sum(onsets) < hours),
    )


def _walking_rows() -> Iterable[tuple[str, str, str]]:
    played = play(rooms(40, REFERENCE_PROFILE, 100, lambda _: WALK, WALKING))
    for (_, before), (start_s, after) in itertools.pairwise(WALK):
        limit_s = 10 if after == 0 else 3
        delays_s = np.array([_delay_s(scene, start_s) for scene in played])
        median_s, late_s = np.quantile(delays_s, [0.5, 0.9], method="higher")
        on_time = np.mean(delays_s <= limit_s)
        yield (
            f"Walking {before} → {after}, {len(played)} rooms",
            f"median {median_s:.2f} s, 90th percentile {late_s:.2f} s; in time in {on_time:.0%} of rooms",
            verdict(f"≤ {limit_s} s in every room", on_time == 1),
        )


def _delay_s(scene: Played, start_s: float) -> float:
    """Until the new count is reported and then holds. Infinite if the count before the change was wrong."""
    times_s, right = scene.column("times_s"), scene.column("counts") == scene.column("truth")
    if not right[times_s < start_s - HOLD_S][-1]:
        return np.inf
    for time_s in times_s[(times_s >= start_s) & (times_s < start_s + 20 - HOLD_S)]:
        if right[(times_s >= time_s) & (times_s < time_s + HOLD_S)].all():
            return time_s - start_s
    return np.inf


def _smoke_parts() -> list[str | Table]:
    try:
        folder = real_data("radar/infineon")
    except Unavailable as reason:
        return [f"The real clips were not run: {reason}."]
    rows = []
    for name, exactly_one in [("busy_room", False), ("one_walks_away", True), ("near_still_3rx", True)]:
        recording = edge.open_recording(folder / name)
        front_end = FrontEnd(recording.profile)
        played = _play(recording.profile, ((front_end.process(frame), 1) for frame in recording))
        counts, opinions = (
            played.column(each)[played.column("times_s") >= 1] for each in ("counts", "opinions")
        )
        occupied, one = np.mean(counts > 0), np.mean(counts == 1)
        target = (
            verdict("1 in ≥ 90%", one >= 0.9) if exactly_one else verdict("always occupied", occupied == 1)
        )
        rows.append(
            (
                f"`{name}`",
                len(counts),
                f"{occupied:.0%}",
                f"{one:.0%}",
                f"{np.mean(opinions == 1):.0%}",
                target,
            )
        )
    return [
        "Real BGT60TR13C clips, after their first second. This is a smoke check only: they are seconds "
        "long and model-labelled, and they guided the simulator and its desk scenes. No model was trained "
        "on them. Where the tracker holds a 1 that the network has left, a longer clip would read higher.",
        Table(["Real clip", "Frames", "Read occupied", "Read 1", "1 without the tracker", "Target"], rows),
    ]
