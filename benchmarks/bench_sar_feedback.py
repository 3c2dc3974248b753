"""Feedback under a real shift: a detector trained at sea meets harbours."""

import logging
from dataclasses import replace

from benchmarks.harness import Report, Table, verdict
from benchmarks.sar_training import load
from edge.sar.evaluate.scoring import DetectionScores, ratio_text, score_detections
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE
from trainer.sar.feedback.comparison import BEFORE, METHOD_TITLES, compare_methods
from trainer.sar.feedback.rounds import feed_back, feedback_settings
from trainer.sar.feedback.selection import scan_examples
from trainer.sar.model.draws import detector_of
from trainer.sar.settings import settings_for
from trainer.sar.training import train
from trainer.sar.validation import match_examples

log = logging.getLogger(__name__)

SEEDS = (0, 1, 2)
# Half the shipped detector's width, so that a CPU trains it in minutes.
SMALL = settings_for("detector", width=8, epochs=5, batch_size=12, learning_rate=6e-3)
TARGET_CHANGE = -0.25
TITLES = METHOD_TITLES | {"unanchored": "Confident errors in one round with no anchor, as in the paper"}


def run() -> Report:
    parts = ("train_offshore", "train_inshore", "test_inshore")
    (offshore, classes), (inshore, _), (test, _) = (
        load(f"ssdd/{part}.json", settings_for("detector")) for part in parts
    )
    seen = {scene.sha256 for scene in offshore + inshore}
    test = [scene for scene in test if scene.sha256 not in seen]
    scores: dict[str, list[DetectionScores]] = {name: [] for name in TITLES}
    for seed in SEEDS:
        network = train(offshore, classes, replace(SMALL, seed=seed)).network
        scenes, settings = (
            scan_examples(network, inshore),
            feedback_settings(network.details, seed=seed),
        )
        results = compare_methods(network, scenes, test, settings)
        unanchored = feed_back(network, scenes, "confident", replace(settings, anchor=0, rounds=1))
        results["unanchored"] = match_examples(detector_of(unanchored), test)
        for name, matches in results.items():
            scores[name].append(score_detections(matches, DEFAULT_MIN_SCORE))
            log.info("Seed %d, %s: %s", seed, name, scores[name][-1])

    hits = {name: [one.hits for one in runs] for name, runs in scores.items()}
    alarms = {name: [one.false_alarms for one in runs] for name, runs in scores.items()}
    hit_change, alarm_change = (
        {name: sum(values) / max(1, sum(counts[BEFORE])) - 1 for name, values in counts.items()}
        for counts in (hits, alarms)
    )
    rows = [
        [
            title,
            ", ".join(map(str, hits[name])),
            ", ".join(map(str, alarms[name])),
            f"{hit_change[name]:+.1%}",
            f"{alarm_change[name]:+.1%}",
            ratio_text(sum(one.ap50 or 0 for one in scores[name]) / len(SEEDS)),
        ]
        for name, title in TITLES.items()
    ]
    met = alarm_change["confident"] <= TARGET_CHANGE and hit_change["confident"] >= 0
    return Report(
        "SAR: feeding errors back",
        [
            f"Real data (SSDD): for each of {len(SEEDS)} seeds, a small detector trains on {len(offshore)} "
            f"offshore scenes, is fed back from {len(inshore)} inshore ones, and scans {len(test)} others "
            f"with {scores[BEFORE][0].targets} ships. The defaults were chosen on training scenes, after an "
            "earlier choice had failed on this test. The paper reports 11.8% fewer false positives and "
            "7.1% more recall, on other data.",
            Table(
                ("Method", "Found, by seed", "False alarms, by seed", "Recall", "False alarms", "Mean AP50"),
                rows,
            ),
            verdict("Confident errors: false alarms −25% or better, with recall no lower", met) + ".",
        ],
    )
