"""Scans one scene's file and writes its outputs. This is one job of `sar scan`."""

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from edge.errors import RadarEdgeError
from edge.files import atomic_file, printable
from edge.sar.evaluate.evaluation import truth_of
from edge.sar.evaluate.scoring import match
from edge.sar.labels import Labelled
from edge.sar.outputs import overlay, results
from edge.sar.readers import open_scene
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE
from edge.sar.scanning.detector import Detector, Scan
from edge.sar.scanning.model_choice import ModelChoice
from edge.sar.scene import ReadOptions

log = logging.getLogger(__name__)

_HOTTEST_QUANTILE = 0.999


@dataclass(frozen=True)
class ScanOptions:
    """Without `undecided_above`, the threshold in the model's card applies."""

    model: ModelChoice
    read: ReadOptions = ReadOptions()  # noqa: RUF009 (frozen)
    mask: Path | None = None
    min_score: float = DEFAULT_MIN_SCORE
    undecided_above: float | None = None
    show_progress: bool = False


class Summary(msgspec.Struct):
    """What a scan found. `seconds` has the time of each stage."""

    scene: str
    detections: int
    undecided: int
    provider: str
    seconds: dict[str, float]


def output_paths(image: Path, out: Path, georeferenced: bool) -> list[Path]:
    endings = (".json", ".png", *(".geojson", ".epistemic.tif") * georeferenced)
    return [out / f"{image.stem}{ending}" for ending in endings]


def scan_file(image: Path, out: Path, options: ScanOptions, truth: Labelled | None = None) -> Summary:
    model = options.model.load()
    detector = replace(Detector.of(model), show_progress=options.show_progress)
    details, started_s = detector.details, time.perf_counter()
    with open_scene(image, options.read) as scene:
        masked = None
        if options.mask:
            from edge.sar.scanning.mask import read_mask

            masked = read_mask(options.mask, scene, details)
        known = truth_of(truth, scene, details) if truth else None
        opened_s = time.perf_counter()
        scan = detector.scan(scene, options.min_score, masked)
    if not scan.survey.overview.any():
        raise RadarEdgeError(f"{image} holds only zeros, NaN or nodata. Check the file, --band and --nodata.")
    if np.isnan(scan.epistemic).all():
        log.warning("The mask covers all of %s, so nothing was scanned.", image)
    scanned_s = time.perf_counter()

    undecided_above = details.undecided_above if options.undecided_above is None else options.undecided_above
    result = results.SceneResult(
        format_version=results.RESULT_VERSION,
        scene=printable(image.name),
        width=scene.width,
        height=scene.height,
        model=model.card.identity,
        draws=details.draws,
        scanned_share=round(float(np.isfinite(scan.epistemic).mean()), 4),
        min_score=options.min_score,
        undecided_above=undecided_above,
        detections=results.describe(scan.detections, details, undecided_above),
    )
    if known:
        matches = match(scan.detections, *known, by_centre=not details.regresses_boxes)
        for detection, hit in zip(result.detections, matches.hit.tolist(), strict=True):
            detection.correct = hit
        result.missed = np.delete(known[0], matches.truth_index[matches.hit], 0).round(2).tolist()

    json_path, overlay_path, *map_paths = output_paths(image, out, georeferenced=True)
    _write_overlay(overlay_path, scan, result, detector)
    if scene.georeference:
        results.write_geojson(map_paths[0], result.detections, scene.georeference)
        results.write_heat_map(map_paths[1], scan.epistemic, details.step_px, scene.georeference)
    elif json_path.exists() and all(path.exists() for path in map_paths):
        for path in map_paths:  # of the result that this one replaces
            path.unlink()
    results.write_json(json_path, result)
    seconds = {
        "open": opened_s - started_s,
        "scan": scanned_s - opened_s,
        "write": time.perf_counter() - scanned_s,
    }
    undecided = sum(detection.best_guess is not None for detection in result.detections)
    return Summary(printable(str(image)), len(result.detections), undecided, model.provider, seconds)


def _write_overlay(path: Path, scan: Scan, result: results.SceneResult, detector: Detector) -> None:
    styles = {None: overlay.DETECTED, True: overlay.HIT, False: overlay.FALSE_ALARM}
    marks = [overlay.Mark(np.array(box), overlay.MISSED) for box in result.missed or ()]
    for found in reversed(result.detections):
        style = styles[found.correct]._replace(dashed=found.best_guess is not None)
        name = f"{found.best_guess}?" if found.best_guess else found.label
        marks.append(overlay.Mark(np.array(found.box), style, f"{' '.join(name.split())} {found.score:.2f}"))
    key = [overlay.DETECTED] if result.missed is None else [overlay.HIT, overlay.FALSE_ALARM, overlay.MISSED]
    # The card's threshold gives every scene of one model the same colours.
    hottest = detector.details.undecided_above
    if not 0 < hottest < 1:
        hottest = max(float(np.quantile(np.nan_to_num(scan.epistemic), _HOTTEST_QUANTILE)), 1e-12)
    picture = overlay.draw_overlay(scan, marks, [*key, overlay.UNDECIDED], detector.details.step_px, hottest)
    with atomic_file(path, public=True) as scratch:
        picture.save(scratch, "PNG", compress_level=1)
