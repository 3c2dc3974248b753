"""Simulated scenes kept on disk, so that a stopped build does not simulate them again. No torch."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from edge.counting.evidence.grid import Snapshot
from edge.counting.model import DETECTOR_RECIPES
from edge.files import atomic_file
from edge.processes import map_ahead
from trainer.counting.detector.scenes import Scene, SceneSeries

_SCENES_A_FILE = 50
_FILES_AHEAD = 64
_FEWEST_STEPS = 8


def stored_scenes(series: SceneSeries, count: int, folder: Path, processes: int | None) -> Iterator[Scene]:
    """The first `count` of the series. Each series needs a folder of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    parts = [range(first, min(first + _SCENES_A_FILE, count)) for first in range(0, count, _SCENES_A_FILE)]
    for path in map_ahead(partial(_file_of, series, folder), parts, processes, _FILES_AHEAD):
        yield from read_scenes(path)


def _file_of(series: SceneSeries, folder: Path, indices: range) -> Path:
    path = folder / f"{indices.start}-{indices.stop}.npz"
    if not path.exists():
        scenes = map(series.scene, indices)
        write_scenes([scene for scene in scenes if len(scene.snapshots) > _FEWEST_STEPS], path)
    return path


def write_scenes(scenes: Sequence[Scene], path: Path) -> None:
    snapshots = [snapshot for scene in scenes for snapshot in scene.snapshots]
    places = [people for scene in scenes for people in scene.places]
    with atomic_file(path) as scratch:
        np.savez(
            scratch,
            recipes=[scene.recipe.name for scene in scenes],
            steps=[len(scene.snapshots) for scene in scenes],
            watched=[scene.watched for scene in scenes],
            resolutions=[scene.resolution for scene in scenes],
            have_angle=[scene.has_angle for scene in scenes],
            entries=[len(snapshot.cells) for snapshot in snapshots],
            cells=np.concatenate([snapshot.cells for snapshot in snapshots]),
            levels=np.concatenate([snapshot.levels for snapshot in snapshots]),
            counts=list(map(len, places)),
            places=np.concatenate(places),
        )


def read_scenes(path: Path) -> Iterator[Scene]:
    with np.load(path) as file:
        arrays = dict(file)
    cells, levels = (np.split(arrays[name], arrays["entries"].cumsum()[:-1]) for name in ("cells", "levels"))
    snapshots = list(map(Snapshot, cells, levels))
    places = np.split(arrays["places"], arrays["counts"].cumsum()[:-1])
    for index, end in enumerate(arrays["steps"].cumsum()):
        steps = slice(end - arrays["steps"][index], end)
        yield Scene(
            DETECTOR_RECIPES[arrays["recipes"][index]],
            snapshots[steps],
            places[steps],
            arrays["watched"][index],
            tuple(arrays["resolutions"][index].tolist()),
            bool(arrays["have_angle"][index]),
        )
