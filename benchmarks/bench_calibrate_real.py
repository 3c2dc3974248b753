"""`calibrate` on real people with real labels, shown no recording of two, cross-validated by group."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from trainer.counting.workflows.calibrate_takes import session_of

from benchmarks.harness import Report, Table
from benchmarks.real_people import DATA, FOLDS, SCORING, Tallies, cross_validate, score_table
from edge.counting import SHIPPED_MODEL
from edge.errors import RadarEdgeError
from edge.recordings.labels import Label
from trainer.counting.data.recorded import open_labelled
from trainer.counting.workflows.calibrate import Effort, calibrate_room

# The two-person groups that were scored while the method was designed. The other three were not.
DESIGN_GROUPS = "run00, run08 and run11"


def run() -> Report:
    tallies = cross_validate(_calibrate)
    return Report(
        "Calibration: real people, through `calibrate`",
        [
            f"{DATA} `calibrate` with its defaults, {FOLDS} folds by group. Each fold is given 125 s of the "
            "empty room and 125 s of one person, and no recording of two; it starts from a fresh network, "
            f"and may answer 0 to 8. {SCORING} The energy baseline is fitted to all three counts.",
            score_table("calibrate", tallies, target=0.93),
            _by_group(tallies),
            "These are the only labelled real data, so the method was designed with part of them in view: "
            f"the groups of 0 and 1, and {DESIGN_GROUPS}. The other groups of two are the fairer test.",
        ],
    )


def _calibrate(labels: list[Label], folder: Path) -> None:
    session = session_of(open_labelled(label for label in labels if label.count < 2))
    if reasons := calibrate_room(session, [SHIPPED_MODEL], folder, Effort(processes=1)).refusals():
        raise RadarEdgeError(f"The calibration was refused: {'; '.join(reasons)}")


def _by_group(tallies: Tallies) -> Table:
    shares = defaultdict(list)
    for group in sorted({group for group, _ in tallies}):
        confusion = np.sum([tally.reported[0].confusion for name, tally in tallies if name == group], axis=0)
        people = int(confusion.sum(axis=1).argmax())
        shares[people].append(f"{group} {confusion[people, people] / confusion.sum():.0%}")
    rows = [(people, ", ".join(groups)) for people, groups in sorted(shares.items())]
    return Table(["People", "Reported counts that are exact, by group"], rows)
