"""Labelled images, read into memory for training."""

from collections.abc import Sequence

import numpy as np

from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.progress import progress_bar
from edge.sar.details import CLUTTER, SarDetails
from edge.sar.evaluate.evaluation import class_indices, read_chip, read_whole, truth_of
from edge.sar.labels import Labelled
from edge.sar.model_input import chip_level, level_of
from edge.sar.readers import open_scene
from edge.sar.scanning.detector import prepared
from edge.sar.scene import ReadOptions
from trainer.sar.data.atlas import Example

# Every pixel stays in memory.
MAX_TOTAL_PIXELS = 2 * 10**9
_CLUTTER_WINDOWS = 1.8


def class_names(items: Sequence[Labelled]) -> tuple[str, ...]:
    """The labels' classes, after clutter. Names that differ only in case are one class."""
    names = {name.casefold(): name for item in reversed(items) for name in item.names}
    names.pop(CLUTTER, None)
    if not names:
        raise RadarEdgeError("The labels name no targets. Add boxes, or a folder of chips for each type.")
    return (CLUTTER, *sorted(names.values()))


def read_examples(items: Sequence[Labelled], details: SarDetails, options: ReadOptions) -> list[Example]:
    examples, pixels = [], 0
    with progress_bar() as bar:
        for item in bar.track(items, description="Reading"):
            if len(unknown := np.flatnonzero(class_indices(item.names, details) < 0)):
                raise RadarEdgeError(
                    f"{item.source} names the class {item.names[unknown[0]]!r}, and the model knows only "
                    f"{', '.join(details.classes)}. Rename it, or train a new model."
                )
            examples.append((_chip if item.is_chip else _scene)(item, details, options))
            if (pixels := pixels + examples[-1].amplitude.size) > MAX_TOTAL_PIXELS:
                raise RadarEdgeError(f"The data has over {MAX_TOTAL_PIXELS:,} pixels. Train on fewer scenes.")
    roomy_px = max(round(_CLUTTER_WINDOWS * details.window_px), 3 * details.step_px)
    if any(item.is_chip for item in items) and not any(
        chip.classes[0] == 0 or max(chip.amplitude.shape) >= roomy_px for chip in examples
    ):
        raise RadarEdgeError(
            "The chips are too tight to show clutter, so a model would call every window a target. Add a "
            f"folder named clutter, or use chips of {roomy_px} px or more."
        )
    return examples


def _chip(item: Labelled, details: SarDetails, options: ReadOptions) -> Example:
    amplitude = read_chip(item, details, options)
    centre = np.array([amplitude.shape[::-1] * 2]) / 2
    relative = amplitude / np.float32(chip_level(amplitude, details.window_px))
    return Example(relative, centre, class_indices(item.names, details), sha256_of(item.image), is_chip=True)


def _scene(item: Labelled, details: SarDetails, options: ReadOptions) -> Example:
    with open_scene(item.image, options) as scene:
        seen, zoom = prepared(scene, details)
        amplitude = read_whole(seen)
        relative = amplitude / np.float32(level_of(amplitude))
        boxes, classes = truth_of(item, scene, details)
        return Example(relative, boxes * np.tile(zoom, 2), classes, sha256_of(item.image))
