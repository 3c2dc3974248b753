"""A SAR model, and its scan of one scene."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Bool, Float, Float32

from edge.errors import RadarEdgeError
from edge.progress import progress_bar
from edge.runtime import Model, load_model
from edge.runtime.providers import Provider
from edge.sar.boxes import centres, sizes
from edge.sar.details import RECIPE, TASK, SarDetails
from edge.sar.scanning.brightness import with_amplitude_restored
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE, Detections, candidates, merge
from edge.sar.scanning.familiarity import novelty_at, patch_centres
from edge.sar.scanning.spacing import resampled
from edge.sar.scanning.survey import SceneOverview, survey
from edge.sar.scanning.windows import RunGraph, TileScanner, WindowFlags, check_fits, grid_shape, plan_tiles
from edge.sar.scene import Scene

SHIPPED_MODEL = Path(__file__).parents[1] / "shipped"


@dataclass(frozen=True)
class Scan:
    """`epistemic` has a value for each window, and NaN for those that are blank or masked.

    Boxes are in the file's pixels. `seen` is the scene as the network saw it, `zoom` times as wide and high.
    It reads from the file, so only while that is open.
    `novelty` is above 1 for a detection in unfamiliar surroundings, and NaN where that cannot be told.
    """

    detections: Detections
    epistemic: Float32[np.ndarray, "row column"]
    survey: SceneOverview
    seen: Scene
    zoom: Float[np.ndarray, " 2"]
    novelty: Float[np.ndarray, " box"]
    unfamiliar: bool

    def undecided(self, epistemic_above: float) -> Bool[np.ndarray, " box"]:
        return (self.detections.epistemic > epistemic_above) | (self.novelty > 1) | self.unfamiliar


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

    def without_familiarity(self) -> "Detector":
        """Gives the same boxes and scores, sooner."""
        return replace(self, details=msgspec.structs.replace(self.details, familiarity=None))

    def scan(
        self, scene: Scene, min_score: float = DEFAULT_MIN_SCORE, masked: WindowFlags | None = None
    ) -> Scan:
        details = self.details
        scene, zoom = prepared(scene, details)
        surveyed = survey(scene)
        plan = plan_tiles(scene, details, self.tile_px)
        tiles = TileScanner(self.run, details, scene, surveyed.level, masked).tiles(plan)
        epistemic = np.full(grid_shape(scene, details), np.nan, np.float32)
        found = []
        with progress_bar(self.show_progress) as bar:
            for tile in filter(None, bar.track(tiles, len(plan), description="Scanning")):
                epistemic[tile.rows, tile.columns] = np.where(tile.usable, tile.outputs["epistemic"], np.nan)
                found.append(candidates(tile, details))

        merged = merge(Detections.join(found), details, min_score)
        merged = replace(merged, boxes=merged.boxes.clip(0, [scene.width, scene.height] * 2))

        def is_scanned(points: np.ndarray) -> np.ndarray:
            cells = (points[:, ::-1] // details.step_px).astype(int).clip(0, np.subtract(epistemic.shape, 1))
            return np.isfinite(epistemic[*cells.T])

        # A box can lie away from its window, so its own centre must be on unmasked data too.
        merged = merged[is_scanned(centres(merged.boxes)) & (sizes(merged.boxes) >= 1).all(1)]
        novelty, unfamiliar = np.full(len(merged), np.nan), False
        if details.familiarity:
            novelty = novelty_at(scene, centres(merged.boxes), details.familiarity)
            patches = patch_centres(scene)
            overall = novelty_at(scene, patches[is_scanned(patches)], details.familiarity)
            unfamiliar = bool((overall > 1).sum() > (overall <= 1).sum())
        merged = replace(merged, boxes=merged.boxes / np.tile(zoom, 2))
        return Scan(merged, epistemic, surveyed, scene, zoom, novelty, unfamiliar)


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
    return seen, np.array([seen.width / scene.width, seen.height / scene.height])


def load_sar_model(path: Path | None = None, provider: Provider = "auto", threads: int = 1) -> Model:
    """`path` is a model folder or a store. The default is the shipped ship detector."""
    return load_model(path or SHIPPED_MODEL, TASK, provider, threads)
