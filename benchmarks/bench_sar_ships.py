"""The shipped ship detector on SSDD's test scenes, as they are and saved otherwise, and on land."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Report, Table, real_data, verdict
from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.sar import Detector, ReadOptions, Scan, load_sar_model, open_scene
from edge.sar.evaluate.scoring import Matches, auroc, match, ratio_text, score_detections
from edge.sar.labels import Labelled, read_labelled
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE, LOWEST_SCORE, Detections

TARGET_AP50, MOST_AP50_LOST, MOST_FIRM_ON_LAND = 0.96, 0.03, 2
RESAVED_EVERY = 4


def in_8_bits(values: np.ndarray) -> np.ndarray:
    black = np.percentile(values, 1)
    return np.round(255 * ((values - black) / (values.max() - black)).clip(0, 1)).astype(np.uint8)


def decibels(amplitude: np.ndarray) -> np.ndarray:
    return 20 * np.log10(amplitude.clip(min=1) / 300)


# A change of the values, and a zoom.
RESAVED: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "Power": (lambda amplitude: (amplitude**2).astype(np.uint16), 1),
    "dB": (decibels, 1),
    "dB × 100": (lambda amplitude: (100 * decibels(amplitude)).astype(np.int32), 1),
    "8-bit dB": (lambda amplitude: in_8_bits(decibels(amplitude)), 1),
    "8-bit gamma of 0.5": (lambda amplitude: in_8_bits(np.sqrt(amplitude)), 1),
    "0.5× the size": (lambda amplitude: amplitude.astype(np.uint8), 0.5),
    "3× the size": (lambda amplitude: amplitude.astype(np.uint8), 3),
}


def run() -> Report:
    model = load_sar_model(provider="cpu")
    detector, trained_on = Detector.of(model), set(model.card.training_data_sha256)
    offshore, inshore = (
        read_labelled([real_data(f"sar/ssdd/test_{part}.json")]) for part in ("offshore", "inshore")
    )
    items = offshore + inshore
    matches, scans = map(list, zip(*(matched(detector, item, item.image) for item in items), strict=True))
    unseen = [
        one for item, one in zip(items, matches, strict=True) if sha256_of(item.image) not in trained_on
    ]
    parts = {
        "offshore": matches[: len(offshore)],
        "inshore": matches[len(offshore) :],
        "all": matches,
        "all unseen": unseen,
    }
    ap50 = score_detections(matches, DEFAULT_MIN_SCORE).ap50 or 0
    return Report(
        "SAR: the shipped ship detector",
        [
            f"Real data: half of SSDD's official test split, scanned by `{model.card.identity}`. A "
            f"detection is right at an IoU of 0.5, and counts from a score of {DEFAULT_MIN_SCORE}. "
            f"{len(items) - len(unseen)} test files are copies of training files; the last row omits "
            "them.",
            scores_table("Scenes", {f"{name} ({len(part)})": part for name, part in parts.items()}),
            verdict(f"AP50 ≥ {TARGET_AP50}", ap50 >= TARGET_AP50) + ".",
            *resaved(detector, items[::RESAVED_EVERY], matches[::RESAVED_EVERY]),
            *familiarity(detector, matches, scans, scan_land(detector)),
        ],
    )


def matched(detector: Detector, item: Labelled, image: Path, zoom: float = 1) -> tuple[Matches, Scan | None]:
    boxes = np.reshape(item.boxes, (-1, 4)) * zoom
    try:
        with open_scene(image, ReadOptions(pixel_m=detector.details.pixel_m / zoom)) as scene:
            scan = detector.scan(scene, LOWEST_SCORE)
    except RadarEdgeError:
        scan = None
    found = scan.detections if scan else Detections.join([])
    return match(found, boxes, np.ones(len(boxes), int), by_centre=False), scan


def scores_table(title: str, parts: dict[str, list[Matches]]) -> Table:
    rows = []
    for name, matches in parts.items():
        one = score_detections(matches, DEFAULT_MIN_SCORE)
        ratios = map(ratio_text, (one.precision, one.recall, one.ap50, one.calibration_error))
        rows.append([name, f"{one.hits} of {one.targets}", one.false_alarms, *ratios])
    return Table((title, "Found", "False alarms", "Precision", "Recall", "AP50", "ECE"), rows)


def resaved(detector: Detector, items: list[Labelled], plain: list[Matches]) -> list[str | Table]:
    parts = {"As they are": plain}
    detector = detector.without_familiarity()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "scene.tif"
        for name, (change, zoom) in RESAVED.items():
            parts[name] = []
            for item in items:
                picture = Image.open(item.image).convert("L")
                picture = picture.resize((round(picture.width * zoom), round(picture.height * zoom)))
                Image.fromarray(change(np.asarray(picture, np.float32))).save(path)
                parts[name].append(matched(detector, item, path, zoom)[0])
    ap50 = {name: score_detections(part, DEFAULT_MIN_SCORE).ap50 or 0 for name, part in parts.items()}
    missed = [name for name in RESAVED if ap50[name] < ap50["As they are"] - MOST_AP50_LOST]
    return [
        f"One test scene in {RESAVED_EVERY} ({len(items)} scenes), saved otherwise and scanned with no "
        "option but `--pixel-m`. A refused scene finds nothing.",
        scores_table("Saved as", parts),
        verdict(f"AP50 within {MOST_AP50_LOST}", not missed)
        + (f" ({', '.join(missed)})." if missed else "."),
    ]


def scan_land(detector: Detector) -> list[Scan]:
    tiles, scans = sorted(real_data("sar/mstar-scenes/JPEGImages").iterdir()), []
    for path in [*tiles, real_data("sar/formats/minisar_large.jpg")]:
        with open_scene(path) as scene:
            scans.append(detector.scan(scene))
    return scans


def familiarity(
    detector: Detector, matches: list[Matches], scans: list[Scan], land: list[Scan]
) -> list[str | Table]:
    parts = {"SSDD test": scans, "`mstar-scenes`, composites on land": land[:-1], "MiniSAR, land": land[-1:]}
    threshold, rows = detector.details.undecided_above, []
    for name, part in parts.items():
        kept = np.concatenate([scan.detections.scores >= DEFAULT_MIN_SCORE for scan in part])
        firm = kept & ~np.concatenate([scan.undecided(threshold) for scan in part])
        by_draws = kept & np.concatenate([scan.detections.epistemic <= threshold for scan in part])
        rows.append(
            [name, len(part), sum(scan.unfamiliar for scan in part), kept.sum(), by_draws.sum(), firm.sum()]
        )

    # Rows of 1 − score, epistemic and novelty.
    doubts = [
        np.concatenate([np.c_[1 - s.detections.scores, s.detections.epistemic, s.novelty] for s in part])
        for part in (scans, land)
    ]
    hit, kept = np.concatenate([one.hit for one in matches]), doubts[0][:, 0] <= 1 - DEFAULT_MIN_SCORE
    ships, ranks = doubts[0][hit & kept], []
    for name, others in (("False alarms on SSDD", doubts[0][~hit & kept]), ("Detections on land", doubts[1])):
        both = np.nan_to_num(np.r_[ships, others])
        ranks.append(
            [name, *(ratio_text(auroc(column, np.arange(len(both)) >= len(ships))) for column in both.T)]
        )
    return [
        "Familiarity was fitted on SSDD's training split, and nothing was chosen on the land scenes, "
        "which hold no ships.",
        Table(("Data", "Scenes", "Unfamiliar", "Detections", "Firm by the draws alone", "Firm"), rows),
        verdict(
            f"At most {MOST_FIRM_ON_LAND} firm ships on land", rows[1][-1] + rows[2][-1] <= MOST_FIRM_ON_LAND
        )
        + ".",
        Table(("AUROC against SSDD's true ships", "1 − score", "Epistemic", "Novelty"), ranks),
    ]
