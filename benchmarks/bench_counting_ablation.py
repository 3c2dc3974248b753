"""What each part of the method is worth: both networks, trained alike on the same simulated rooms."""

import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.feedback_sites import SimulatedSource, error_of
from benchmarks.harness import Report, Table
from edge.counting import load_counting_model
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import MIXED, simulate_room
from trainer.counting.data.spans import Setup, Span
from trainer.counting.detector.scenes import labelled_steps
from trainer.counting.learning.losses import Losses
from trainer.counting.workflows.train import TrainingData, TrainingPlan, train_model

TRAINING_SCENES, TEST_SCENES, TEST_S = 1200, 90, 15
DETECTOR = TrainingPlan(network="compact", epochs=2, steps_per_epoch=500)
PAPER = replace(DETECTOR, network="two-branch", width=8, pairs=2, losses=Losses("circular", stability=True))
VARIANTS = {
    "Two-branch, the paper's method": PAPER,
    "Two-branch, LAR with plain label distance": replace(PAPER, losses=Losses("plain", stability=True)),
    "Two-branch, without LAR": replace(PAPER, losses=Losses(stability=True)),
    "Two-branch, without stability training": replace(PAPER, losses=Losses("circular")),
    "Two-branch, without augmentation": replace(PAPER, augment=False),
    "Detector": DETECTOR,
    "Detector, with LAR and stability training": replace(DETECTOR, losses=Losses("plain", stability=True)),
    "Detector, without augmentation": replace(DETECTOR, augment=False),
}


def run() -> Report:
    test, rows = [_test_span(index) for index in range(TEST_SCENES)], []
    for name, plan in VARIANTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            train_model(
                TrainingData((), [REFERENCE_PROFILE], TRAINING_SCENES), plan, folder := Path(scratch) / "m"
            )
            rows.append((name, f"{1 - error_of(load_counting_model(folder), test):.1%}"))
    return Report(
        "Counting: ablation",
        [
            f"Simulated, reference profile. Each row is one run of `train` on the same {TRAINING_SCENES:,} "
            f"scenes, for 1,000 batches: far less than the shipped model gets. The two-branch network has "
            f"width {PAPER.width}. The test is {TEST_SCENES} unseen scenes of {TEST_S} s with 0–8 people, "
            "scored from 5 s on. Gaps of a few points mean little.",
            Table(["Method", "Exact, as reported"], rows),
        ],
    )


def _test_span(index: int) -> Span:
    room = simulate_room(REFERENCE_PROFILE, TEST_S, 300_000 + index, index % 9, habits=MIXED)
    source = SimulatedSource(Setup(REFERENCE_PROFILE), [step for step, _ in labelled_steps(room)])
    return Span(source, 5.0, TEST_S, index % 9, str(index))
