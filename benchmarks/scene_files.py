"""Simulated scenes on disk in both input recipes, so that several trainings share one simulation."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from trainer.counting.data.runs import Run, runs_of
from trainer.counting.data.scenes import labelled_rdis

from edge.counting.details import GRID_RECIPE, RAW_RECIPE
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import SimulatedRoom

_FIELDS = ("maps", "counts", "density", "watched")


def write_scene(room: SimulatedRoom, stem: Path, raw_stride: int) -> int:
    """Raw inputs are large and need no history, so only each `raw_stride`th is kept."""
    frames = list(labelled_rdis(room))
    for recipe, stride in [(GRID_RECIPE, 1), (RAW_RECIPE, raw_stride)]:
        for index, run in enumerate(runs_of(room.profile, frames, recipe=recipe)):
            arrays = [*(steps[::stride] for steps in (run.maps, run.counts, run.density)), run.watched]
            np.savez(f"{stem}-{index}.{recipe}.npz", **dict(zip(_FIELDS, arrays, strict=True)))
    return len(frames)


def read_scenes(files: Iterable[Path]) -> Iterator[Run]:
    for file in files:
        with np.load(file) as arrays:
            yield Run(REFERENCE_PROFILE, file.name, *(arrays[name] for name in _FIELDS))
