"""Cross-validation by group on the real recordings with real labels."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import torch

from benchmarks.harness import Table, real_data, verdict
from edge.batch import Job, Workers, run_batch
from edge.recordings.labels import Label, read_labels
from edge.recordings.splits import folds_by_group
from trainer.counting.data.recorded import by_recording
from trainer.counting.evaluate.evaluation import RecordingResult, score_recording
from trainer.counting.evaluate.scoring import GroupTally, Scores, energy_baseline, scores_of

FOLDS = 3
DATA = (
    "Real: 90 recordings of 5 s with 0, 1 or 2 walkers, in 18 groups, recorded and labelled by Yang, Yin, Li "
    "and Zhang (arXiv:1806.06629) with an impulse radar, and converted to beat signals. Two of the three "
    "folds guided the design."
)
SCORING = (
    "Every frame from start-up on is scored, with unknown as wrong; brackets are 95% intervals by group."
)

# Writes a model to the folder, from these labels, unless its gate refuses.
Method = Callable[[list[Label], Path], None]
Tallies = list[tuple[str, GroupTally]]


def cross_validate(method: Method) -> Tallies:
    folds = folds_by_group(read_labels(real_data("radar/counted") / "labels.csv"), FOLDS)
    jobs = [Job(f"fold {index}", _fold, (method, *fold), []) for index, fold in enumerate(folds)]
    outcome = run_batch(jobs, list[RecordingResult], Workers(1))
    outcome.raise_failures()
    return [pair for fold in outcome.results for result in fold for pair in result.groups.items()]


def score_table(command: str, tallies: Tallies, target: float) -> Table:
    reported = scores_of((group, tally.reported[0]) for group, tally in tallies)
    per_frame = scores_of((group, tally.per_frame[0]) for group, tally in tallies)
    judged = verdict(f"≥ {target:.0%}", reported.accuracy >= target)
    return Table(
        ["Count", "Exact", "Within one", "Calibration error", "Target"],
        [
            (f"`{command}`, as reported", *_cells(reported), judged),
            (f"`{command}`, per frame", *_cells(per_frame), ""),
            ("Energy only, per frame", *_cells(energy_baseline(tallies)), ""),
        ],
    )


def _fold(method: Method, rest: list[Label], held_out: list[Label]) -> list[RecordingResult]:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        method(rest, folder := Path(scratch) / "model")
        if not folder.exists():
            return []
        return [score_recording(own, ((folder, ""),), None, None) for own in by_recording(held_out).values()]


def _cells(scores: Scores) -> tuple[str, ...]:
    low, high = scores.intervals["accuracy"]
    exact = f"{scores.accuracy:.1%} ({100 * low:.1f}–{100 * high:.1f})"
    return exact, f"{scores.within_one:.1%}", f"{scores.calibration_error:.3f}"
