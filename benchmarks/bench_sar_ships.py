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
TARGET_AUROC = 0.95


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
    "8-bit gamma": (lambda amplitude: in_8_bits(np.sqrt(amplitude)), 1),
    "0.5×": (lambda amplitude: amplitude.astype(np.uint8), 0.5),
    "3×": (lambda amplitude: amplitude.astype(np.uint8), 3),
}
UNSTATED_ZOOMS = 0.5, 3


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
            f"The last row omits {len(items) - len(unseen)} copies of training files. The second, zoomed "
            "scan was made rarer after a first scoring here.",
            scores_table("Scenes", {f"{name} ({len(part)})": part for name, part in parts.items()}),
            verdict(f"AP50 ≥ {TARGET_AP50}", ap50 >= TARGET_AP50) + ".",
            *resaved(detector, items, ap50),
            *doubts(detector, matches, scans),
        ],
    )


def matched(
    detector: Detector, item: Labelled, image: Path, zoom: float = 1, pixel_m: float | None = None
) -> tuple[Matches, Scan | None]:
    boxes = np.reshape(item.boxes, (-1, 4)) * zoom
    try:
        with open_scene(image, ReadOptions(pixel_m=pixel_m)) as scene:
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


def resaved(detector: Detector, items: list[Labelled], plain_ap50: float) -> list[str | Table]:
    def ap50(change: Callable[[np.ndarray], np.ndarray], zoom: float, stated: bool) -> float:
        matches, pixel_m = [], detector.details.pixel_m / zoom if stated else None
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "scene.tif"
            for item in items:
                picture = Image.open(item.image).convert("L")
                picture = picture.resize((round(picture.width * zoom), round(picture.height * zoom)))
                Image.fromarray(change(np.asarray(picture, np.float32))).save(path)
                matches.append(matched(detector, item, path, zoom, pixel_m)[0])
        return score_detections(matches, DEFAULT_MIN_SCORE).ap50 or 0

    results = {name: ap50(change, zoom, zoom != 1) for name, (change, zoom) in RESAVED.items()}
    missed = [name for name, value in results.items() if value < plain_ap50 - MOST_AP50_LOST]
    results |= {f"{zoom}×, no spacing": ap50(np.uint8, zoom, False) for zoom in UNSTATED_ZOOMS}
    return [
        Table(("Saved as", *results), [["AP50", *map(ratio_text, results.values())]]),
        verdict(f"Within {MOST_AP50_LOST}, given only a changed spacing", not missed)
        + (f" ({', '.join(missed)})." if missed else "."),
    ]


def scan_land(detector: Detector) -> dict[str, list[Scan]]:
    def scan(path: Path) -> Scan:
        with open_scene(path) as scene:
            return detector.scan(scene)

    tiles = read_labelled([real_data("sar/mstar-scenes")])
    return {
        "`mstar-scenes`, land alone": [scan(tile.image) for tile in tiles if not len(tile.boxes)],
        "`mstar-scenes`, pasted vehicles": [scan(tile.image) for tile in tiles if len(tile.boxes)],
        "MiniSAR": [scan(real_data("sar/formats/minisar_large.jpg"))],
        "Sentinel-1, inland": [scan(real_data("sar/formats/sentinel1_db.tif"))],
    }


def doubts(detector: Detector, matches: list[Matches], scans: list[Scan]) -> list[str | Table]:
    def columns(part: list[Scan]) -> np.ndarray:
        """A row a detection: 1 − score, epistemic, and whether it is firm."""
        found = Detections.join([scan.detections for scan in part])
        firm = np.concatenate([~scan.undecided(detector.details.undecided_above) for scan in part])
        return np.c_[1 - found.scores, found.epistemic, firm]

    at_sea, hit = columns(scans), np.concatenate([one.hit for one in matches])
    kept = at_sea[:, 0] <= 1 - DEFAULT_MIN_SCORE
    ships, alarms = at_sea[hit & kept], at_sea[~hit & kept]

    def aurocs(others: np.ndarray) -> list[float | None]:
        both = np.r_[ships, others]
        return [auroc(column, np.arange(len(both)) >= len(ships)) for column in both.T[:2]]

    def row(name: str, part: list[Scan], found: np.ndarray) -> list[object]:
        flagged = f"{sum(scan.unfamiliar for scan in part)} of {len(part)}"
        ranks = [None, None] if found is ships else aurocs(found)
        return [name, flagged, len(found), int(found[:, 2].sum()), *map(ratio_text, ranks)]

    land = scan_land(detector)
    rows = [row("SSDD, ships", scans, ships), row("SSDD, false alarms", scans, alarms)]
    rows += [row(name, part, columns(part)) for name, part in land.items()]
    on_land = np.concatenate([columns(part) for part in land.values()])
    land_auroc, (by_score, by_epistemic) = aurocs(on_land)[1], aurocs(alarms)
    return [
        "The land is real, unmasked and was not trained on. MSTAR's chips, from the sensor of "
        "`mstar-scenes`, guided the simulated land. AUROCs are against SSDD's ships.",
        Table(
            ("Data", "Unfamiliar scenes", "Detections", "Firm", "AUROC, 1 − score", "AUROC, epistemic"), rows
        ),
        f"{verdict(f'At most {MOST_FIRM_ON_LAND} firm on land', on_land[:, 2].sum() <= MOST_FIRM_ON_LAND)}. "
        f"{verdict(f'AUROC on land ({land_auroc:.3f}) ≥ {TARGET_AUROC}', land_auroc >= TARGET_AUROC)}. "
        f"{verdict('Better than 1 − score on false alarms', by_epistemic > by_score)}.",
    ]
