"""Selects the windows to fine-tune on: confident errors or, as controls, random windows or all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float

from edge.sar.boxes import centres, sizes
from edge.sar.details import SarDetails
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE
from edge.sar.scanning.detector import Detector
from edge.sar.scanning.windows import TileScanner, WindowFlags, grid_shape, plan_tiles
from edge.sar.scene import Scene
from trainer.sar.data.atlas import Example
from trainer.sar.model.draws import detector_of
from trainer.sar.model.losses import CORE_SHARE_OF_SIZE, CORE_STEPS, RING_RADIUS
from trainer.sar.model.networks import SarNetwork

WindowChoice = Literal["confident", "random", "all"]
METHODS: tuple[WindowChoice, ...] = ("confident", "random", "all")


@dataclass(frozen=True)
class ScannedScene:
    """A window that is neither `target` nor `clutter` shows part of a target, and is never an error."""

    example: Example
    target: WindowFlags
    clutter: WindowFlags
    alarm: WindowFlags
    epistemic: Float[np.ndarray, "row column"]

    @property
    def misses(self) -> WindowFlags:
        return self.target & ~self.alarm

    @property
    def false_alarms(self) -> WindowFlags:
        return self.clutter & self.alarm


def scan_examples(network: SarNetwork, examples: Sequence[Example]) -> list[ScannedScene]:
    detector = detector_of(network.with_novelty(None))
    return [_scan_example(detector, example) for example in examples]


def _scan_example(detector: Detector, example: Example) -> ScannedScene:
    details, scene = detector.details, Scene.of(example.amplitude)
    usable, alarm = np.zeros((2, *grid_shape(scene, details)), bool)
    epistemic = np.zeros(alarm.shape)
    for tile in filter(
        None, TileScanner(detector.run, details, scene, level=1.0).tiles(plan_tiles(scene, details))
    ):
        place = tile.rows, tile.columns
        usable[place], epistemic[place] = tile.usable, tile.outputs["epistemic"]
        alarm[place] = 1 - tile.outputs["probability"][0] >= DEFAULT_MIN_SCORE
    target, near = window_truth(example, alarm.shape, details)
    return ScannedScene(example, target & usable, ~near & usable, alarm, epistemic)


def window_truth(
    example: Example, shape: tuple[int, ...], details: SarDetails
) -> tuple[WindowFlags, WindowFlags]:
    """Windows centred on a target, and those that touch one. Few ships could reach an IoU of 0.5 with any."""
    target, near = np.zeros((2, *shape), bool)
    y, x = ((np.arange(count) + 0.5) * details.step_px for count in shape)
    for centre, size in zip(centres(example.boxes), sizes(example.boxes), strict=True):
        # Only the windows around the box, so that the work does not grow as boxes times area.
        reach = size + details.window_px
        columns, rows = (
            slice(*line.searchsorted([centre[n] - reach[n], centre[n] + reach[n]]))
            for n, line in enumerate((x, y))
        )
        across, down = np.abs(x[columns] - centre[0]), np.abs(y[rows] - centre[1])[:, None]
        if details.regresses_boxes:
            core = np.maximum(size * CORE_SHARE_OF_SIZE, CORE_STEPS * details.step_px)
            distance = np.hypot(across / core[0], down / core[1])
            target[rows, columns] |= distance <= 1
            near[rows, columns] |= distance <= RING_RADIUS
        else:
            target[rows, columns] |= np.maximum(across, down) <= details.step_px / 2
            near[rows, columns] |= (across < reach[0] / 2) & (down < reach[1] / 2)
    return target, near


def select_windows(
    scenes: Sequence[ScannedScene], method: WindowChoice, confident_share: float, seed: int
) -> list[WindowFlags]:
    """`confident_share` of the misses and of the false alarms, least uncertain first; or a control."""
    if method == "all":
        return [np.ones_like(scene.target) for scene in scenes]
    misses = _most_confident(scenes, [scene.misses for scene in scenes], confident_share)
    alarms = _most_confident(scenes, [scene.false_alarms for scene in scenes], confident_share)
    if method == "confident":
        return [missed | alarmed for missed, alarmed in zip(misses, alarms, strict=True)]
    # As many targets and as much clutter: uniform picks would be nearly all empty sea.
    random = np.random.default_rng(seed)
    targets = _at_random([scene.target for scene in scenes], misses, random)
    clutter = _at_random([scene.clutter for scene in scenes], alarms, random)
    return [first | second for first, second in zip(targets, clutter, strict=True)]


def _most_confident(
    scenes: Sequence[ScannedScene], errors: list[WindowFlags], share: float
) -> list[WindowFlags]:
    pairs = list(zip(scenes, errors, strict=True))
    values = np.concatenate([scene.epistemic[flags] for scene, flags in pairs])
    threshold = np.quantile(values, share) if len(values) else 0
    return [flags & (scene.epistemic <= threshold) for scene, flags in pairs]


def _at_random(
    pool: list[WindowFlags], like: list[WindowFlags], random: np.random.Generator
) -> list[WindowFlags]:
    flat = np.concatenate([flags.ravel() for flags in pool])
    chosen = np.zeros_like(flat)
    chosen[random.choice(np.flatnonzero(flat), sum(int(flags.sum()) for flags in like), replace=False)] = True
    parts = np.split(chosen, np.cumsum([flags.size for flags in pool])[:-1])
    return [part.reshape(flags.shape) for part, flags in zip(parts, pool, strict=True)]


def without(scenes: Sequence[ScannedScene], held_out: Sequence[Example]) -> list[ScannedScene]:
    groups = {example.group for example in held_out}
    return [scene for scene in scenes if scene.example.group not in groups]
