"""The whole loop on sites that the shipped model gets wrong: log, label, `retrain`, then count new scenes."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from trainer.counting.data.scenes import Scenes, labelled_rdis

from benchmarks.feedback_sites import MOST_PEOPLE, SCENE_S, TEST_SITES, scene
from benchmarks.harness import Report, Table, verdict
from edge.clips import FrameLog, FrameLogSettings, Span
from edge.counting import CountingModel, SensorMemory, count_frames, load_counting_model
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import SimulatedRoom
from trainer.counting.workflows.retrain import base_profiles

LABELLED_SCENES, LABELLED_S = 20, 30.0
UNSEEN_SCENES = 48
BASE_SCENES, BASE_SERIES = 400, 77


def log_and_label(rooms: Iterable[SimulatedRoom], model: CountingModel, folder: Path) -> None:
    """An operator corrects the last 30 s of each scene, and the log does the rest."""
    log = FrameLog(FrameLogSettings(folder=folder, clips_per_hour=0, samples_per_hour=0))
    for index, room in enumerate(rooms):
        memory, start_utc_s = SensorMemory(room.profile), time.time() - 86400 + 600 * index
        for rdi, people, _ in labelled_rdis(room):  # noqa: B007 (the last one is the label)
            (count,) = count_frames(model, [(memory, rdi)])
            seen = replace(rdi, utc_s=start_utc_s + rdi.time_s)
            log.observe("room", room.profile, seen, count, model.card.identity)
            log.flush()
        log.keep_recent("room").result()
        log.labels.add([Span("room", people, start_utc_s + SCENE_S - LABELLED_S, start_utc_s + SCENE_S)], "")
    log.close()


def misses(rooms: Iterable[SimulatedRoom], models: list[CountingModel]) -> np.ndarray:
    """By scene and model: the share of reported counts that are wrong. Unknown is wrong."""
    shares = []
    for room in rooms:
        frames = list(labelled_rdis(room))
        row = []
        for model in models:
            memory = SensorMemory(room.profile)
            counts = count_frames(model, [(memory, frame.rdi) for frame in frames])
            row.append(
                np.mean([said.count != frame.count for said, frame in zip(counts, frames, strict=True)])
            )
        shares.append(row)
    return np.array(shares)


def measure(trouble: str, room: int, folder: Path) -> list[str]:
    shipped = load_counting_model()
    log_and_label((scene(trouble, room, index) for index in range(LABELLED_SCENES)), shipped, folder / "log")
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "edge", "retrain", "--log", "log", "--store", "store", "--json"]
    outcome = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
    cpu_minutes = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s) / 60
    unseen = (scene(trouble, room, 100 + index) for index in range(UNSEEN_SCENES))
    models = [shipped, load_counting_model(folder / "store")]
    before, after = misses(unseen, models).mean(axis=0)
    # `retrain` fits the model to its own base set, so the loss is measured on rooms that it never saw.
    ordinary = Scenes(base_profiles(shipped, [REFERENCE_PROFILE]), seed=BASE_SERIES, held_out=True)
    base_before, base_after = misses(map(ordinary.room, range(BASE_SCENES)), models).mean(axis=0)
    base_change = 100 * (base_before - base_after)
    print(trouble, outcome, before, after, cpu_minutes, file=sys.stderr, flush=True)
    return [
        trouble,
        "deployed" if outcome["deployed"] else f"refused: {'; '.join(outcome['failed'])}",
        f"{before:.1%} → {after:.1%}",
        verdict(f"{1 - after / before:.0%}, for half", after <= before / 2),
        verdict(f"{base_change:+.1f}, for −1", base_change >= -1),
        verdict(f"{cpu_minutes:.1f}, for 10", cpu_minutes < 10),
    ]


def run() -> Report:
    rows = []
    for trouble, room in TEST_SITES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(trouble, room, Path(folder)))
    header = ["Site", "Gate", "Wrong counts", "Error cut", "Base set, points", "CPU minutes"]
    return Report(
        "Feedback: ten labelled minutes on a hard site",
        [
            f"Simulated rooms with 0 to {MOST_PEOPLE} people, each with one trouble beyond the range that "
            f"the shipped model ({load_counting_model().card.identity}) was trained on. The last "
            f"{LABELLED_S:g} s of {LABELLED_SCENES} scenes go through the frame log and are labelled, and "
            "`retrain` runs with its defaults. They were chosen on other rooms, after two earlier runs had "
            "done poorly on the first two sites, where the shipped model is little worse than anywhere else. "
            "Both models then count "
            f"{UNSEEN_SCENES} new {SCENE_S:g} s scenes of the room from start-up; unknown is wrong. The "
            f"base set is {BASE_SCENES} ordinary rooms, apart from those that `retrain` checks itself on. "
            "CPU time is summed over the cores.",
            Table(header, rows),
        ],
    )
