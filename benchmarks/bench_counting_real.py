"""`train` on real people with real labels, cross-validated by group."""

import tempfile
from pathlib import Path

import torch

from benchmarks.harness import Report, Table, real_data, verdict
from edge.batch import Job, Workers, run_batch
from edge.counting import SHIPPED_MODEL
from edge.recordings.labels import Label, read_labels
from edge.recordings.splits import folds_by_group
from trainer.counting.evaluation import RecordingResult, score_recording
from trainer.counting.recorded import by_recording, open_labelled
from trainer.counting.scoring import Scores, energy_baseline, scores_of
from trainer.counting.training import Material, Plan, train_model

FOLDS = 6
SEED = 0


def run() -> Report:
    labels = read_labels(real_data("radar/counted") / "labels.csv")
    folds = folds_by_group(labels, FOLDS, SEED)
    jobs = [Job(f"fold {index}", _fold, fold, []) for index, fold in enumerate(folds)]
    outcome = run_batch(jobs, list[RecordingResult], Workers())
    outcome.raise_failures()
    everything = [pair for fold in outcome.results for result in fold for pair in result.groups.items()]
    reported = scores_of((group, tally.reported[0]) for group, tally in everything)
    rows = [
        (*_row("`train`, as reported", reported), verdict("≥ 95%", reported.accuracy >= 0.95)),
        (
            *_row(
                "`train`, per frame", scores_of((group, tally.per_frame[0]) for group, tally in everything)
            ),
            "",
        ),
        (*_row("Energy only, per frame", energy_baseline(everything)), ""),
    ]
    return Report(
        "Counting: real people, through `train`",
        [
            "Real: 90 recordings of 5 s with 0, 1 or 2 walkers, in 18 groups, recorded and labelled by "
            "Yang, Yin, Li and Zhang (arXiv:1806.06629) with an impulse radar, and converted to beat "
            f"signals. `train` with its defaults, {FOLDS} folds by group, one seed. Every frame from "
            "start-up on is scored, with unknown as wrong; brackets are 95% intervals by group. These "
            "groups are the only labelled real data, so the noise-floor estimate and `train`'s defaults "
            "were also chosen with them in view.",
            Table(["Count", "Exact", "Within one", "Calibration error", "Target"], rows),
        ],
    )


def _fold(rest: list[Label], held_out: list[Label]) -> list[RecordingResult]:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        train_model(Material(open_labelled(rest)), Plan(start=SHIPPED_MODEL, seed=SEED), folder)
        return [score_recording(own, ((folder, ""),), None) for own in by_recording(held_out).values()]


def _row(name: str, scores: Scores) -> tuple[str, ...]:
    low, high = scores.intervals["accuracy"]
    exact = f"{scores.accuracy:.1%} ({100 * low:.1f}–{100 * high:.1f})"
    return name, exact, f"{scores.within_one:.1%}", f"{scores.calibration_error:.3f}"
