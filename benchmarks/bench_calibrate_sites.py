"""What `calibrate` gains over the shipped model at simulated sites, and what it costs."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from trainer.counting.data.pool import Pool
from trainer.counting.data.scenes import simulated_runs
from trainer.counting.model.folders import load_trainable
from trainer.counting.model.tracking import opinions_on, track
from trainer.counting.workflows.calibrate_takes import session_of

from benchmarks.feedback_sites import TROUBLES
from benchmarks.harness import Report, Table, verdict
from edge.batch import Job, Workers, run_batch
from edge.counting import MAX_COUNT, SHIPPED_MODEL
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings.labels import read_labels
from edge.simulation import MIXED, Habits, Site, random_site, simulate_room
from edge.simulation.saving import save_set
from trainer.counting.data.recorded import open_labelled
from trainer.counting.workflows.calibrate import Effort, calibrate_room

SITES = {"ordinary": 901, "metal walls": 902, "workshop": 903}
# An installer tries more seats than people do in five minutes: ten short takes mimic that.
INSTALLER = [(0, Habits(walk=1))] * 2 + [(1, MIXED)] * 10
TAKE_S, SCENE_S, SCENES_A_COUNT = 30.0, 40.0, 4


def run() -> Report:
    outcome = run_batch([Job(name, _site, (name,), []) for name in SITES], list[float], Workers())
    outcome.raise_failures()
    rows = [
        (
            name,
            f"{before:.0%} ({before_within:.0%})",
            f"{after:.0%} ({after_within:.0%})" if written else "refused: the shipped model stays",
            f"{claimed:.0%}",
            f"{cpu_s / 60:.1f}",
        )
        for name, (written, claimed, cpu_s, before, before_within, after, after_within) in zip(
            SITES, outcome.results, strict=True
        )
    ]
    return Report(
        "Calibration: simulated sites",
        [
            "Simulated, reference profile. `calibrate` with its defaults gets a minute of the empty room "
            f"and five of one person. The test is {SCENES_A_COUNT} scenes of {SCENE_S:g} s for each count "
            f"from 0 to {MAX_COUNT}, with other people who walk, stand and sit in that room: crowds that "
            "the simulator renders whole, not sums. Scores are reported counts, exact and (within one), "
            "with unknown as wrong.",
            Table(
                ["Site", "Shipped", "Calibrated", "Its own held-out score", "CPU minutes, on one core"], rows
            ),
            verdict("Under 10 minutes on 2 cores", max(result[2] for result in outcome.results) < 600),
        ],
    )


def site_of(name: str) -> Site:
    return replace(random_site(REFERENCE_PROFILE, SITES[name]), **TROUBLES.get(name, {}))


def _site(name: str) -> list[float]:
    torch.set_num_threads(1)
    site = site_of(name)
    with tempfile.TemporaryDirectory() as scratch:
        rooms = [
            simulate_room(REFERENCE_PROFILE, TAKE_S, seed, people, site=site, habits=habits)
            for seed, (people, habits) in enumerate(INSTALLER)
        ]
        labels, folder = save_set(rooms, Path(scratch) / "takes"), Path(scratch) / "model"
        started_s = time.process_time()
        session = session_of(open_labelled(read_labels(labels)))
        result = calibrate_room(session, [SHIPPED_MODEL], folder, Effort(processes=1))
        figures = [
            folder.exists(),
            result.candidate.summary()["held_out_overall"],
            time.process_time() - started_s,
        ]
        models = [load_trainable(), load_trainable(folder if folder.exists() else None)]
    test = Pool(
        run
        for index in range(SCENES_A_COUNT * (MAX_COUNT + 1))
        for run in simulated_runs(
            simulate_room(
                REFERENCE_PROFILE, SCENE_S, 1000 + index, index % (MAX_COUNT + 1), site=site, habits=MIXED
            )
        )
    )
    for model in models:
        truth, counts, _ = track(opinions_on(model.network, test), model.tracker)
        figures += [np.mean(counts == truth), np.mean(np.abs(counts - truth) <= 1)]
    return [float(figure) for figure in figures]
