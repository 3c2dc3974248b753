"""Compares feedback with its two controls, random windows and all windows, on held-out scenes."""

import logging
from collections.abc import Mapping, Sequence

from edge.errors import RadarEdgeError
from edge.recordings.splits import folds_by_group
from edge.sar.evaluate.scoring import Matches, ratio_text, score_detections
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE
from trainer.gate import markdown_table
from trainer.sar.data.atlas import Example
from trainer.sar.feedback.rounds import FeedbackSettings, feed_back
from trainer.sar.feedback.selection import METHODS, ScannedScene, without
from trainer.sar.model.draws import detector_of
from trainer.sar.model.networks import SarNetwork
from trainer.sar.validation import match_examples

log = logging.getLogger(__name__)

BEFORE = "before"
METHOD_TITLES = {
    BEFORE: "Before feedback",
    "confident": "Confident errors",
    "random": "Random samples (control)",
    "all": "All samples (control)",
}


def compare_methods(
    network: SarNetwork,
    scenes: Sequence[ScannedScene],
    held_out: Sequence[Example],
    settings: FeedbackSettings,
) -> dict[str, list[Matches]]:
    """The held-out scenes' matches before feedback, and after each method."""
    results = {BEFORE: match_examples(detector_of(network.with_novelty(None)), held_out)}
    for method in METHODS:
        log.info("  %s", METHOD_TITLES[method])
        tuned = feed_back(network, without(scenes, held_out), method, settings)
        results[method] = match_examples(detector_of(tuned), held_out)
    return results


def cross_validate(
    network: SarNetwork,
    scenes: Sequence[ScannedScene],
    scored: Sequence[Example],
    folds: int,
    settings: FeedbackSettings,
) -> dict[str, list[Matches]]:
    """Each of the `scored` scenes is held out once."""
    if not 2 <= folds <= len(groups := {example.group for example in scored}):
        raise RadarEdgeError(
            f"{len(groups)} scenes are new to the model, and cannot make {folds} folds. "
            "Give --folds from 2 to their number, or 0 to skip the comparison."
        )
    log.info("Comparing the methods takes %d trainings; --folds 0 skips them.", folds * len(METHODS))
    pooled: dict[str, list[Matches]] = {}
    for number, (_, held_out) in enumerate(folds_by_group(scored, folds, settings.seed), 1):
        log.info("Fold %d of %d", number, folds)
        for name, matches in compare_methods(network, scenes, held_out, settings).items():
            pooled.setdefault(name, []).extend(matches)
    return pooled


def methods_table(results: Mapping[str, Sequence[Matches]]) -> str:
    rows = []
    for name, matches in results.items():
        scores = score_detections(matches, DEFAULT_MIN_SCORE)
        ratios = map(ratio_text, (scores.precision, scores.recall, scores.ap50))
        rows.append([METHOD_TITLES[name], f"{scores.hits} of {scores.targets}", scores.false_alarms, *ratios])
    return markdown_table(("Method", "Found", "False alarms", "Precision", "Recall", "AP50"), rows)
