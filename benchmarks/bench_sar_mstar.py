"""MSTAR's ten classes, by both window networks and their plain twins."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import Report, Table, verdict
from benchmarks.sar_training import load
from edge.sar import Detector, load_sar_model
from edge.sar.evaluate.evaluation import classify_chips, score_chips
from edge.sar.evaluate.scoring import auroc, ratio_text
from trainer.sar.model.draws import detector_of
from trainer.sar.settings import settings_for
from trainer.sar.training import train

log = logging.getLogger(__name__)

TARGET_ACCURACY, TARGET_AUROC = 0.99, 0.92
# At full size, the paper's network takes hours on a CPU.
NARROW = settings_for("paper", width=8, epochs=8, batch_size=48, learning_rate=2e-3)
CASES = {
    "Compact, Bayesian": settings_for("compact"),
    "Compact, plain": settings_for("compact", bayesian=False),
    "The paper's at a quarter width, Bayesian": NARROW,
    "The paper's at a quarter width, plain": replace(NARROW, bayesian=False),
}


def run() -> Report:
    (examples, classes), (test, _) = (
        load(f"mstar/{part}", settings_for("compact")) for part in ("train", "test")
    )
    truth = np.concatenate([chip.classes for chip in test])
    rows, results = [], []
    for title, settings in CASES.items():
        trained = train(examples, classes, settings)
        detector = detector_of(trained.network)
        if not rows:
            with tempfile.TemporaryDirectory() as scratch:
                trained.export(Path(scratch) / "model")
                detector = Detector.of(load_sar_model(Path(scratch) / "model", "cpu"))
        predictions = classify_chips(detector, [chip.amplitude for chip in test])
        results.append(scores := score_chips(predictions, truth))
        wrong = predictions.probability.argmax(1) != truth
        ranks = [
            ratio_text(scores.error_auroc if settings.bayesian else None),
            ratio_text(auroc(-predictions.probability.max(1), wrong)),
        ]
        rows.append(
            [title, f"{scores.accuracy:.2%}", int(wrong.sum()), ratio_text(scores.calibration_error), *ranks]
        )
        log.info("%s %s", rows[-1], trained.scores)
    header = (
        "Network",
        "Accuracy",
        "Errors",
        "ECE",
        "Errors by epistemic (AUROC)",
        "Errors by softmax (AUROC)",
    )
    accurate = verdict(
        f"Bayesian accuracy ≥ {TARGET_ACCURACY:.0%}", (results[0].accuracy or 0) >= TARGET_ACCURACY
    )
    ranked = verdict(
        f"Errors ranked with AUROC ≥ {TARGET_AUROC}", (results[0].error_auroc or 0) >= TARGET_AUROC
    )
    return Report(
        "SAR: MSTAR's ten classes",
        [
            f"Real data: `sar train`'s defaults on {len(examples):,} chips at 17°, tested on {len(test):,} "
            f"at 15°, with one seed. The paper's network gets only {NARROW.epochs} untuned epochs; the "
            "paper reports 93.1% for it at full width, and 96.8% for its plain twin.",
            Table(header, rows),
            f"{accurate}. {ranked}.",
        ],
    )
