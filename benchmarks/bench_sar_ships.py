"""The shipped ship detector on SSDD's test scenes."""

from benchmarks.harness import Report, Table, real_data, verdict
from edge.files import sha256_of
from edge.runtime import read_card
from edge.sar import SHIPPED_MODEL, ReadOptions
from edge.sar.evaluate.report import match_file
from edge.sar.evaluate.scoring import Matches, ratio_text, score_detections
from edge.sar.labels import read_labelled
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE, Detections
from edge.sar.scanning.model_choice import ModelChoice

TARGET_AP50 = 0.85


def run() -> Report:
    choice, card = ModelChoice(SHIPPED_MODEL), read_card(SHIPPED_MODEL)
    parts: dict[str, list[Matches]] = {}
    trained_on, unseen = set(card.training_data_sha256), []
    for part in ("offshore", "inshore"):
        items = read_labelled([real_data(f"sar/ssdd/test_{part}.json")])
        parts[part] = [match_file(item, choice, ReadOptions()) for item in items]
        pairs = zip(items, parts[part], strict=True)
        unseen += [matches for item, matches in pairs if sha256_of(item.image) not in trained_on]
    parts["all"], parts["all unseen"] = parts["offshore"] + parts["inshore"], unseen
    scores = {part: score_detections(matches, DEFAULT_MIN_SCORE) for part, matches in parts.items()}
    rows = [
        [
            f"{part} ({one.scenes})",
            f"{one.hits} of {one.targets}",
            one.false_alarms,
            *(ratio_text(value) for value in (one.precision, one.recall, one.ap50, one.calibration_error)),
        ]
        for part, one in scores.items()
    ]
    found = Detections.join([scene.detections for scene in parts["all"]])
    hit = [flag for scene in parts["all"] for flag in scene.hit]
    kept = found.scores >= DEFAULT_MIN_SCORE
    undecided = kept & (found.epistemic > card.details["undecided_above"])
    lower_ap50 = min(scores[part].ap50 or 0 for part in ("all", "all unseen"))
    return Report(
        "SAR: the shipped ship detector",
        [
            f"Real data: half of SSDD's official test split, scanned by `{card.identity}` as exported. A "
            f"detection is right at an IoU of 0.5, and counts from a score of {DEFAULT_MIN_SCORE}. "
            f"{len(parts['all']) - len(unseen)} test files are copies of training files; the last row omits "
            "them.",
            Table(("Scenes", "Found", "False alarms", "Precision", "Recall", "AP50", "ECE"), rows),
            verdict(f"AP50 ≥ {TARGET_AP50}, with and without the copies", lower_ap50 >= TARGET_AP50) + ".",
            f"The epistemic term ranks false alarms above ships with an AUROC of "
            f"{ratio_text(scores['all'].error_auroc)}. {undecided.sum()} of {kept.sum()} detections are "
            f"undecided, and {undecided.sum() - undecided[hit].sum()} of those are false alarms.",
        ],
    )
