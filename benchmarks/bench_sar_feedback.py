"""Feedback under a real shift: a detector trained at sea meets harbours."""

import tempfile
from pathlib import Path

from benchmarks.harness import Report, Table, verdict
from benchmarks.sar_training import load
from edge.runtime import ModelStore
from edge.sar.evaluate.scoring import ratio_text, score_detections
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE
from trainer.sar.feedback.comparison import BEFORE, METHOD_TITLES
from trainer.sar.feedback.release import GATE_SHARE, GateScenes, release_candidate
from trainer.sar.feedback.rounds import fed_back_model, feedback_settings
from trainer.sar.feedback.selection import scan_examples
from trainer.sar.model.draws import detector_of
from trainer.sar.settings import settings_for
from trainer.sar.training import split_examples, train
from trainer.sar.validation import match_examples

# The shipped detector has seen the harbours. This one has its width, and trains in minutes.
AT_SEA = settings_for("detector", epochs=2, batch_size=12, learning_rate=6e-3, novelty_steps=0)
TARGET_CHANGE = -0.25


def run() -> Report:
    parts = ("train_offshore", "train_inshore", "test_inshore")
    (offshore, classes), (inshore, _), (test, _) = (load(f"ssdd/{part}.json", AT_SEA) for part in parts)
    seen = {scene.sha256 for scene in offshore + inshore}
    held_out = split_examples(inshore, GATE_SHARE, 0)[1]
    test = held_out + [scene for scene in test if scene.sha256 not in seen]

    first = train(offshore, classes, AT_SEA)
    scenes, settings = scan_examples(first.network, inshore), feedback_settings(first.network.details)
    models = {BEFORE: first} | {
        way: fed_back_model(first, scenes, held_out, way, settings) for way in ("confident", "random")
    }
    scores = {
        name: score_detections(match_examples(detector_of(model.network), test), DEFAULT_MIN_SCORE)
        for name, model in models.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        first.export(serving := Path(scratch) / "serving")
        base = split_examples(offshore, AT_SEA.validation_share, AT_SEA.seed)[1]
        trial, store = GateScenes(serving, held_out, base, []), ModelStore(Path(scratch) / "store")
        decision = release_candidate(models["confident"], trial, store, None).decision

    before, after = scores[BEFORE], scores["confident"]
    rows = [
        [
            METHOD_TITLES[name],
            f"{one.hits} ({one.hits / before.hits - 1:+.0%})",
            f"{one.false_alarms} ({one.false_alarms / before.false_alarms - 1:+.0%})",
            ratio_text(one.ap50),
        ]
        for name, one in scores.items()
    ]
    met = after.false_alarms <= (1 + TARGET_CHANGE) * before.false_alarms and after.hits > before.hits
    failed = "; ".join(f"{check.rule}: {check.found}" for check in decision.checks if not check.passed)
    return Report(
        "SAR: feeding errors back",
        [
            f"Real data (SSDD), one seed: a detector of the shipped width trains for {AT_SEA.epochs} epochs "
            f"offshore, is fed back from {len(inshore) - len(held_out)} inshore scenes, and scans "
            f"{len(test)} others with {before.targets} ships.",
            Table(("Method", "Found", "False alarms", "AP50"), rows),
            f"{verdict('False alarms −25%, and recall higher', met)}. "
            + (f"The gate refuses it ({failed})." if failed else "The gate passes it."),
        ],
    )
