"""`train` on real people with real labels, cross-validated by group."""

from pathlib import Path

from trainer.counting.workflows.training import Material, Plan, train_model

from benchmarks.harness import Report
from benchmarks.real_people import DATA, FOLDS, SCORING, cross_validate, score_table
from edge.counting import SHIPPED_MODEL
from edge.recordings.labels import Label
from trainer.counting.data.recorded import open_labelled


def run() -> Report:
    return Report(
        "Counting: real people, through `train`",
        [
            f"{DATA} `train` with its defaults, {FOLDS} folds by group, one seed. {SCORING} These groups are "
            "the only labelled real data, so the noise-floor estimate and `train`'s defaults were also "
            "chosen with them in view.",
            score_table("train", cross_validate(_train), target=0.95),
        ],
    )


def _train(labels: list[Label], folder: Path) -> None:
    train_model(Material(open_labelled(labels)), Plan(start=SHIPPED_MODEL), folder)
