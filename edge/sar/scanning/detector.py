"""A SAR model, and its scan of one scene."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from edge.errors import RadarEdgeError
from edge.progress import progress_bar
from edge.runtime import Model, load_model
from edge.runtime.providers import Provider
from edge.sar.boxes import centres, sizes
from edge.sar.details import RECIPE, TASK, SarDetails
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE, Detections, candidates, merge
from edge.sar.scanning.survey import Survey, survey
from edge.sar.scanning.windows import Run, TileScanner, WindowFlags, check_fits, grid_shape, plan_tiles
from edge.sar.scene import Scene

SHIPPED_MODEL = Path(__file__).parents[1] / "shipped"


@dataclass(frozen=True)
class Scan:
    """`epistemic` has a value for each window, and NaN for those that are blank or masked."""

    detections: Detections
    epistemic: Float32[np.ndarray, "row column"]
    survey: Survey


@dataclass(frozen=True)
class Detector:
    """`run` is an ONNX graph at the edge, and a torch module while training."""

    run: Run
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
        details = self.details
        check_fits(scene, details)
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
        # A box can lie away from its window, so its own centre must be on unmasked data too.
        cells = (
            (centres(merged.boxes)[:, ::-1] // details.step_px)
            .astype(int)
            .clip(0, np.subtract(epistemic.shape, 1))
        )
        keep = np.isfinite(epistemic[*cells.T]) & (sizes(merged.boxes) >= 1).all(1)
        return Scan(merged[keep], epistemic, surveyed)


def load_sar_model(path: Path | None = None, provider: Provider = "auto", threads: int = 1) -> Model:
    """`path` is a model folder or a store. The default is the shipped ship detector."""
    return load_model(path or SHIPPED_MODEL, TASK, provider, threads)
