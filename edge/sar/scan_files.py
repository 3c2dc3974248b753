"""Scans one scene's file and writes its outputs. This is one job of `sar scan`."""

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from edge.errors import RadarEdgeError
from edge.files import atomic_file, printable
from edge.names import name_key
from edge.sar.details import SarDetails
from edge.sar.evaluate.evaluation import truth_of
from edge.sar.evaluate.scoring import match
from edge.sar.labels import Labelled
from edge.sar.outputs import overlay, results
from edge.sar.readers import open_scene
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE
from edge.sar.scanning.detector import Detector, Scan
from edge.sar.scanning.model_choice import ModelChoice
from edge.sar.scanning.spacing import window_grid
from edge.sar.scanning.windows import WindowFlags
from edge.sar.scene import ReadOptions, Scene

log = logging.getLogger(__name__)

_HOTTEST_QUANTILE = 0.999
_NEARLY_ALL = 0.99


@dataclass(frozen=True)
class ScanOptions:
    """How to scan a file. Without `undecided_above`, the threshold in the model's card applies."""

    model: ModelChoice
    read: ReadOptions = ReadOptions()  # noqa: RUF009 (frozen)
    mask: Path | None = None
    min_score: float = DEFAULT_MIN_SCORE
    undecided_above: float | None = None
    show_progress: bool = False
    keep_land: bool = False


class ScanSummary(msgspec.Struct):
    """What a scan found. `seconds` has the time of each stage."""

    scene: str
    detections: int
    undecided: int
    provider: str
    seconds: dict[str, float]
    unfamiliar: bool = False
    scanned_share: float = 1.0
    guessed_zoom: float = 1.0

    def line(self) -> str:
        text = f"{Path(self.scene).name}: {self.detections} detected, {self.undecided} undecided"
        if self.scanned_share < _NEARLY_ALL:
            text += f"; {self.scanned_share:.0%} scanned, and the rest is masked or blank"
        if self.guessed_zoom != 1:
            text += f"; scanned at {self.guessed_zoom:.1f}× to suit its targets, as no --pixel-m was given"
        return text + "; the scene is unlike the model's training scenes" * self.unfamiliar


def output_paths(image: Path, out: Path, georeferenced: bool) -> list[Path]:
    endings = (".json", ".csv", ".png", ".chips.png", *(".geojson", ".epistemic.tif") * georeferenced)
    return [out / f"{image.stem}{ending}" for ending in endings]


def scan_file(image: Path, out: Path, options: ScanOptions, truth: Labelled | None = None) -> ScanSummary:
    model = options.model.load()
    detector = replace(Detector.of(model), show_progress=options.show_progress)
    details, started_s = detector.details, time.perf_counter()
    undecided_above = details.undecided_above if options.undecided_above is None else options.undecided_above
    with open_scene(image, options.read) as scene:
        masked = _mask(scene, details, options)
        known = truth_of(truth, scene, details) if truth else None
        # The shorelines lack rivers and canals, so a scene that they call all land is not skipped unseen.
        inland = masked is not None and not options.mask and bool(masked.all())
        if inland:
            masked = None
            log.warning(
                "%s lies inland, so its detections are undecided. For a river, pass --keep-land.", image
            )
        opened_s = time.perf_counter()
        scan = detector.scan(scene, options.min_score, masked)
        if not scan.survey.overview.any():
            raise RadarEdgeError(
                f"{image} holds only zeros, NaN or nodata. Check the file, --band and --nodata."
            )
        if np.isnan(scan.epistemic).all():
            log.warning("The mask covers all of %s, so nothing was scanned.", image)
        scanned_s = time.perf_counter()
        # No epistemic term exceeds 1, so a user who gives that wants nothing undecided.
        undecided = (scan.undecided(undecided_above) | inland) & ((options.undecided_above or 0) < 1)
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
            unfamiliar=scan.unfamiliar,
            pixel_m=np.round(scene.pixel_m, 3).tolist() if scene.pixel_m else None,
            detections=results.describe(scan, scene, details, undecided),
        )
        if known:
            matches = match(scan.detections, *known, by_centre=not details.regresses_boxes)
            for detection, hit in zip(result.detections, matches.hit.tolist(), strict=True):
                detection.correct = hit
            result.missed = np.delete(known[0], matches.truth_index[matches.hit], 0).round(2).tolist()
        _write(output_paths(image, out, georeferenced=True), scene, scan, result, details)
    seconds = {
        "open": opened_s - started_s,
        "scan": scanned_s - opened_s,
        "write": time.perf_counter() - scanned_s,
    }
    counts = len(result.detections), int(undecided.sum())
    zoom = 1.0 if scene.pixel_m else float(scan.zoom[0])
    return ScanSummary(
        printable(str(image)), *counts, model.provider, seconds, scan.unfamiliar, result.scanned_share, zoom
    )


def _mask(scene: Scene, details: SarDetails, options: ScanOptions) -> WindowFlags | None:
    """The user's mask, or else the land for a model that finds only ships."""
    if options.mask:
        from edge.sar.masks.files import read_mask

        return read_mask(options.mask, scene, window_grid(scene, details))
    if scene.georeference and not options.keep_land and [*map(name_key, details.classes[1:])] == ["ship"]:
        from edge.sar.masks.coastline import land_mask

        return land_mask(window_grid(scene, details), scene.georeference)
    return None


def _write(
    paths: list[Path], scene: Scene, scan: Scan, result: results.SceneResult, details: SarDetails
) -> None:
    json_path, csv_path, overlay_path, chips_path, *map_paths = paths
    # The card's threshold gives every scene of one model the same colours.
    hottest = details.undecided_above
    if not 0 < hottest < 1:
        hottest = max(float(np.quantile(np.nan_to_num(scan.epistemic), _HOTTEST_QUANTILE)), 1e-12)
    for path, picture in (
        (overlay_path, overlay.draw_overlay(scan, result, details.step_px, hottest)),
        (chips_path, overlay.draw_chips(scan, result)),
    ):
        with atomic_file(path, public=True) as scratch:
            picture.save(scratch, "PNG", compress_level=1)
    results.write_csv(csv_path, result.detections)
    if scene.georeference:
        results.write_geojson(map_paths[0], result.detections, scene.georeference)
        results.write_heat_map(map_paths[1], scan.epistemic, details.step_px / scan.zoom, scene.georeference)
    elif json_path.exists() and all(path.exists() for path in map_paths):
        for path in map_paths:  # of the result that this one replaces
            path.unlink()
    results.write_json(json_path, result)
