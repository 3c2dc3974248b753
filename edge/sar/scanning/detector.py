"""A SAR model, and its scan of one scene."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Float32
from PIL import Image

from edge.errors import RadarEdgeError
from edge.progress import progress_bar
from edge.runtime import Model, load_model
from edge.runtime.providers import Provider
from edge.sar.boxes import centres, sizes
from edge.sar.details import RECIPE, TASK, SarDetails
from edge.sar.scanning.brightness import with_amplitude_restored
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE, Detections, candidates, merge
from edge.sar.scanning.spacing import TELLING_SCORE, confidence, resampled, zoom_to_suit
from edge.sar.scanning.survey import SceneOverview, survey
from edge.sar.scanning.windows import RunGraph, TileScanner, WindowFlags, check_fits, grid_shape, plan_tiles
from edge.sar.scene import Scene

SHIPPED_MODEL = Path(__file__).parents[1] / "shipped"
NOVEL_ABOVE = 0.5
_FEWEST_TO_JUDGE_A_SCENE = 3


@dataclass(frozen=True)
class Scan:
    """`epistemic` has a value for each window, and NaN for those that are blank or masked.

    Boxes are in the file's pixels. `seen` is the scene as the network saw it, `zoom` times as wide and high.
    It reads from the file, so only while that is open.
    `novelty` is above a half for an unfamiliar detection, and NaN if the model does not judge it.
    """

    detections: Detections
    epistemic: Float32[np.ndarray, "row column"]
    survey: SceneOverview
    seen: Scene
    zoom: Float[np.ndarray, " 2"]
    novelty: Float[np.ndarray, " box"]
    unfamiliar: bool

    def undecided(self, epistemic_above: float) -> Bool[np.ndarray, " box"]:
        return (self.detections.epistemic > epistemic_above) | (self.novelty > NOVEL_ABOVE) | self.unfamiliar


@dataclass(frozen=True)
class Detector:
    """`run` is an ONNX graph at the edge, and a torch module while training."""

    run: RunGraph
    details: SarDetails
    tile_px: int | None = None
    show_progress: bool = False

    @staticmethod
    def of(model: Model) -> "Detector":
        if model.card.recipe != RECIPE:
            raise RadarEdgeError(
                f"{model.card.identity} reads input of recipe {model.card.recipe}, and this release makes "
                f"{RECIPE}. Upgrade radaredge, or train the model again."
            )
        return Detector(lambda image: model.run({"image": image}), model.card.details_as(SarDetails))

    def scan(
        self, scene: Scene, min_score: float = DEFAULT_MIN_SCORE, masked: WindowFlags | None = None
    ) -> Scan:
        """A scene of unknown spacing is scanned again at another zoom, if its targets' size calls for it."""
        details, lowest = self.details, min(min_score, TELLING_SCORE)
        seen, zoom = prepared(scene, details)
        scan = self._scan_as_seen(seen, zoom, lowest, masked)
        guesses = scene.pixel_m is None and details.regresses_boxes
        if guesses and details.pixel_m and (better := zoom_to_suit(scan.detections)) != 1:
            seen = resampled(replace(seen, pixel_m=(better * details.pixel_m,) * 2), details)
            if masked is not None:
                masked = np.asarray(Image.fromarray(masked).resize(grid_shape(seen, details)[::-1]))
            again = self._scan_as_seen(seen, _zoom(scene, seen), lowest, masked)
            # Enlarging finds fainter targets, which lowers the mean score. Shrinking can only lose some.
            if better > 1 or confidence(again.detections) > confidence(scan.detections):
                scan = again
        kept = scan.detections.scores >= min_score
        return replace(scan, detections=scan.detections[kept], novelty=scan.novelty[kept])

    def _scan_as_seen(
        self, scene: Scene, zoom: Float[np.ndarray, " 2"], min_score: float, masked: WindowFlags | None
    ) -> Scan:
        details, surveyed = self.details, survey(scene)
        plan = plan_tiles(scene, details, self.tile_px)
        tiles = TileScanner(self.run, details, scene, surveyed.level, masked).tiles(plan)
        epistemic, novelty = (np.full(grid_shape(scene, details), np.nan, np.float32) for _ in range(2))
        found = []
        with progress_bar(self.show_progress) as bar:
            for tile in filter(None, bar.track(tiles, len(plan), description="Scanning")):
                for name, grid in (("epistemic", epistemic), ("novelty", novelty)):
                    grid[tile.rows, tile.columns] = np.where(
                        tile.usable, tile.outputs.get(name, np.nan), np.nan
                    )
                found.append(candidates(tile, details))

        merged = merge(Detections.join(found), details, min_score)
        merged = replace(merged, boxes=merged.boxes.clip(0, [scene.width, scene.height] * 2))
        cells = (centres(merged.boxes)[:, ::-1] // details.step_px).astype(int)
        cells = cells.clip(0, np.subtract(epistemic.shape, 1))
        # A box can lie away from its window, so its own centre must be on unmasked data too.
        kept = np.isfinite(epistemic[*cells.T]) & (sizes(merged.boxes) >= 1).all(1)
        merged, at_boxes = merged[kept], novelty[*cells[kept].T]
        reported = at_boxes[merged.scores >= DEFAULT_MIN_SCORE]
        unfamiliar = _mostly_novel(novelty) or (
            len(reported) >= _FEWEST_TO_JUDGE_A_SCENE and _mostly_novel(reported)
        )
        merged = replace(merged, boxes=merged.boxes / np.tile(zoom, 2))
        return Scan(merged, epistemic, surveyed, scene, zoom, at_boxes, unfamiliar)


def _mostly_novel(novelty: np.ndarray) -> bool:
    return bool((novelty > NOVEL_ABOVE).sum() > (novelty <= NOVEL_ABOVE).sum())


def _zoom(scene: Scene, seen: Scene) -> Float[np.ndarray, " 2"]:
    return np.array([seen.width / scene.width, seen.height / scene.height])


def prepared(scene: Scene, details: SarDetails) -> tuple[Scene, Float[np.ndarray, " 2"]]:
    """The scene as the model is to see it, in a scan and in training, and its zoom in x and y."""
    check_fits(scene, details)
    if details.restores_amplitude:
        scene = with_amplitude_restored(scene)
    elif scene.scale_source in ("unknown", "rising"):
        raise RadarEdgeError(
            f"{scene.name} does not say what its values are, and this model needs to know. "
            "Pass --scale power (calibrated sigma0 or gamma0), --scale amplitude or --scale db."
        )
    seen = resampled(scene, details)
    return seen, _zoom(scene, seen)


def load_sar_model(path: Path | None = None, provider: Provider = "auto", threads: int = 1) -> Model:
    """`path` is a model folder or a store. The default is the shipped ship detector."""
    return load_model(path or SHIPPED_MODEL, TASK, provider, threads)
