"""`train` on real people with real labels, cross-validated by group."""

from pathlib import Path

from benchmarks.harness import Report
from benchmarks.real_people import DATA, FOLDS, SCORING, cross_validate, score_table
from edge.recordings.labels import Label
from trainer.counting.data.recorded import recorded_spans
from trainer.counting.workflows.train import TrainingData, TrainingPlan, train_model


def run() -> Report:
    return Report(
        "Counting: real people, through `train`",
        [
            f"{DATA} `train` with its defaults, {FOLDS} folds by group, one seed. {SCORING}",
            score_table("train", cross_validate(_train), target=0.95),
        ],
    )


def _train(labels: list[Label], folder: Path) -> None:
    train_model(TrainingData(recorded_spans(labels)), TrainingPlan(), folder)
