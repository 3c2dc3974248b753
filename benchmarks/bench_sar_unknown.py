"""Whether uncertainty picks out MSTAR classes that a model never saw."""

import logging
from dataclasses import replace

import numpy as np

from benchmarks.harness import Report, Table, verdict
from benchmarks.sar_training import load
from edge.sar.evaluate.evaluation import classify_chips
from edge.sar.evaluate.scoring import auroc, ratio_text
from trainer.sar.model.draws import detector_of
from trainer.sar.settings import settings_for
from trainer.sar.training import train

log = logging.getLogger(__name__)

TARGET_AUROC, EPOCHS = 0.92, 10
# The settings were chosen on training chips with the other four classes held out. These are in order.
PAIRS = [("BMP2", "BTR_60"), ("D7", "T72"), ("ZIL131", "ZSU_23_4")]


def run() -> Report:
    (examples, classes), (test, _) = (
        load(f"mstar/{part}", settings_for("compact")) for part in ("train", "test")
    )
    results = []
    for pair in PAIRS:
        kept = tuple(name for name in classes if name not in pair)
        renumber = np.array([kept.index(name) if name in kept else -1 for name in classes])
        known = [
            replace(chip, classes=renumber[chip.classes])
            for chip in examples
            if renumber[chip.classes[0]] >= 0
        ]
        truth = renumber[[chip.classes[0] for chip in test]]
        networks = (
            train(known, kept, settings_for("compact", bayesian=flag, epochs=EPOCHS)).network
            for flag in (True, False)
        )
        bayesian, plain = (
            classify_chips(detector_of(one), [chip.amplitude for chip in test]) for one in networks
        )
        doubts = (bayesian.epistemic, bayesian.epistemic + bayesian.aleatoric, -plain.probability.max(1))
        results.append([auroc(doubt, truth < 0) or 0.0 for doubt in doubts])
        log.info("%s %s", pair, results[-1])
    means = np.mean(results, 0)
    rows = [
        [" and ".join(pair), *map(ratio_text, values)] for pair, values in zip(PAIRS, results, strict=True)
    ]
    reached = sum(values[0] >= TARGET_AUROC for values in results)
    return Report(
        "SAR: classes that the model never saw",
        [
            f"Real data: the compact network and its plain twin, trained for {EPOCHS} epochs on eight "
            "MSTAR classes at 17°. Each figure is the AUROC with which a doubt ranks the other two classes' "
            "test chips above those of the eight.",
            Table(
                ("Held out", "Epistemic", "Epistemic + aleatoric", "Plain CNN's softmax"),
                [*rows, ["Mean", *map(ratio_text, means)]],
            ),
            f"{verdict(f'Mean epistemic AUROC ≥ {TARGET_AUROC}', means[0] >= TARGET_AUROC)}; "
            f"{reached} of {len(PAIRS)} pairs reach it.",
        ],
    )
