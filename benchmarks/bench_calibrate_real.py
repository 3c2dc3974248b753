"""`calibrate` on real people with real labels, shown no recording of two, cross-validated by group."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.bench_counting_real import FOLDS, _row
from benchmarks.harness import Report, Table, real_data, verdict
from edge.batch import Job, Workers, run_batch
from edge.counting import SHIPPED_MODEL
from edge.errors import RadarEdgeError
from edge.recordings.labels import Label, read_labels
from edge.recordings.splits import folds_by_group
from trainer.counting.calibrate import Effort, calibrate_room
from trainer.counting.calibrate_takes import session_of
from trainer.counting.evaluation import RecordingResult, score_recording
from trainer.counting.recorded import by_recording, open_labelled
from trainer.counting.scoring import energy_baseline, scores_of

# The two-person groups that were scored while the method was designed. The other three were not.
DESIGN_GROUPS = "run00, run08 and run11"


def run() -> Report:
    labels = read_labels(real_data("radar/counted") / "labels.csv")
    jobs = [Job(f"fold {n}", _fold, fold, []) for n, fold in enumerate(folds_by_group(labels, FOLDS))]
    outcome = run_batch(jobs, list[RecordingResult], Workers())
    outcome.raise_failures()
    tallies = [pair for fold in outcome.results for result in fold for pair in result.groups.items()]
    reported = scores_of((group, tally.reported[0]) for group, tally in tallies)
    per_frame = scores_of((group, tally.per_frame[0]) for group, tally in tallies)
    by_group = {
        label.group: (
            label.count,
            np.sum([t.reported[0].confusion[label.count] for g, t in tallies if g == label.group], 0),
        )
        for label in labels
    }
    return Report(
        "Calibration: real people, through `calibrate`",
        [
            "Real: 90 recordings of 5 s with 0, 1 or 2 walkers, in 18 groups, recorded and labelled by "
            "Yang, Yin, Li and Zhang (arXiv:1806.06629) with an impulse radar, and converted to beat "
            f"signals. `calibrate` with its defaults, {FOLDS} folds by group. Each fold is given 125 s of "
            "the empty room and 125 s of one person, and no recording of two; it starts from a fresh "
            "network, and may answer 0 to 8. Every frame from start-up on is scored, with unknown as "
            "wrong; brackets are 95% intervals by group. The energy baseline is fitted to all three "
            "counts.",
            Table(
                ["Count", "Exact", "Within one", "Calibration error", "Target"],
                [
                    (
                        *_row("`calibrate`, as reported", reported),
                        verdict("≥ 93%", reported.accuracy >= 0.93),
                    ),
                    (*_row("`calibrate`, per frame", per_frame), ""),
                    (*_row("Energy only, per frame", energy_baseline(tallies)), ""),
                ],
            ),
            Table(
                ["People", "Reported counts that are exact, by group"],
                [
                    (
                        people,
                        ", ".join(
                            f"{g} {row[n] / row.sum():.0%}" for g, (n, row) in by_group.items() if n == people
                        ),
                    )
                    for people in range(3)
                ],
            ),
            "These are the only labelled real data, so the method was designed with part of them in view: "
            f"the groups of 0 and 1, and {DESIGN_GROUPS}. The other groups of two are the fairer test.",
        ],
    )


def _fold(rest: list[Label], held_out: list[Label]) -> list[RecordingResult]:
    torch.set_num_threads(1)
    session = session_of(open_labelled(label for label in rest if label.count < 2))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        if reasons := calibrate_room(session, [SHIPPED_MODEL], folder, Effort(processes=1)).refusals():
            raise RadarEdgeError(f"The calibration was refused: {'; '.join(reasons)}")
        return [score_recording(own, ((folder, ""),), None) for own in by_recording(held_out).values()]
