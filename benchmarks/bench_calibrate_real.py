"""`calibrate` on real people with real labels, shown no recording of two, cross-validated by group."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.harness import Report, Table
from benchmarks.real_people import DATA, FOLDS, SCORING, Tallies, cross_validate, score_table
from edge.counting import SHIPPED_MODEL
from edge.recordings.labels import Label
from trainer.counting.data.recorded import recorded_spans
from trainer.counting.workflows.calibrate import calibrate_room, effort_of


def run() -> Report:
    tallies = cross_validate(_calibrate)
    return Report(
        "Calibration: real people, through `calibrate`",
        [
            f"{DATA} `calibrate` with its defaults, {FOLDS} folds by group. Each fold is given 100 s of the "
            "empty room and 100 s of one person, and no recording of two. "
            f"{SCORING} The energy baseline is fitted to all three counts.",
            f"The gate let a model through for {len({group for group, _ in tallies})} of the 18 groups, "
            "and only those are scored.",
            score_table("calibrate", tallies, target=0.93),
            _by_group(tallies),
        ],
    )


def _calibrate(labels: list[Label], folder: Path) -> None:
    spans = recorded_spans(label for label in labels if label.count < 2)
    calibrate_room(spans, SHIPPED_MODEL, folder, effort_of(processes=1))


def _by_group(tallies: Tallies) -> Table:
    shares = defaultdict(list)
    for group in sorted({group for group, _ in tallies}):
        confusion = np.sum([tally.reported[0].confusion for name, tally in tallies if name == group], axis=0)
        people = int(confusion.sum(axis=1).argmax())
        shares[people].append(f"{group} {confusion[people, people] / confusion.sum():.0%}")
    rows = [(people, ", ".join(groups)) for people, groups in sorted(shares.items())]
    return Table(["People", "Reported counts that are exact, by group"], rows)
