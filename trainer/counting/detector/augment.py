"""Training examples: steps of scenes, changed in ways that leave them plausible."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from edge.counting.evidence.from_rdis import LEVELS_PER_NEPER, RDI_RECIPE
from edge.counting.evidence.grid import (
    AZIMUTH_AXIS,
    AZIMUTH_CELLS,
    AZIMUTH_STEP,
    GRID_CELLS,
    GRID_SHAPE,
    NO_ANGLE_COLUMN,
    RANGE_AXIS_M,
    RANGE_CELLS,
    RANGE_STEP_M,
    GridMap,
    cells_near,
)
from edge.counting.evidence.history import LEVELS_PER_UNIT, DetectorInput, Windows
from trainer.counting.detector.examples import Batch, People, batch_of, people_at, step_windows, target_map
from trainer.counting.detector.scenes import Scene

_UNITS_PER_DB = math.log(10) / 10 * LEVELS_PER_NEPER / LEVELS_PER_UNIT
_MICRO_PLANES = slice(RDI_RECIPE.planes.index("micro_slow"), None)
# Most of a sensor's time is spent with a full history, and most of a short scene's is not.
_FULL_HISTORY_SHARE = 0.5
_OVERLAY_SHARE, _GHOST_SHARE, _GATE_SHARE = 0.35, 0.3, 0.06
_RIPPLE_DB = 1.5
_TURN_SHARE, _MOST_TURN_RAD, _WIDEST_RAD = 0.5, 0.8, 1.25
_CLOSE_M, _TAIL_SHARE = 1.8, 0.6
_MOST_STRETCH = 0.15
_OVERLAY_TRIES = 30
_CLOSEST_M = 0.35

# How many batches later each one is used again, and whether it is then mirrored.
_REPEATS = ((7, True), (19, False))


def batches(scenes: Sequence[Scene], size: int, random: np.random.Generator) -> Iterator[Batch]:
    """Endless, on the CPU. Making a batch takes longer than learning from it, so each is used three times."""
    recent: deque[tuple[Batch, list[bool]]] = deque(maxlen=_REPEATS[-1][0] + 1)
    while True:
        drawn = [scenes[index] for index in random.integers(len(scenes), size=size)]
        batch = batch_of((augmented(scene, scenes, random) for scene in drawn), size, scenes[0].recipe)
        recent.appendleft((batch, [scene.has_angle for scene in drawn]))
        yield batch
        for age, mirrored in _REPEATS:
            if age < len(recent):
                yield _mirrored(*recent[age]) if mirrored else recent[age][0]


def _mirrored(batch: Batch, have_angle: list[bool]) -> Batch:
    """Left for right, except where a sensor measures no angle."""
    inputs, targets = batch.inputs.flip(2), batch.targets.flip(1)
    unchanged = ~torch.tensor(have_angle)
    inputs[unchanged], targets[unchanged] = batch.inputs[unchanged], batch.targets[unchanged]
    return Batch(inputs, targets)


def augmented(
    scene: Scene, scenes: Sequence[Scene], random: np.random.Generator
) -> tuple[DetectorInput, GridMap]:
    """A random step of `scene`, which may be laid over a step of one of `scenes`."""
    steps, history = len(scene.snapshots), scene.recipe.history_steps
    step = int(random.integers(min(history, steps - 1) * (random.random() < _FULL_HISTORY_SHARE), steps))
    windows, people = _moved(scene, step, random)
    if random.random() < _OVERLAY_SHARE and (other := _overlay_for(scene, step, scenes, random)):
        more_windows, more_people = _moved(other, step, random)
        # Labelling someone whom the other scene's echoes bury would teach the network to guess.
        visible = scene.recipe != RDI_RECIPE or (
            _stand_out(people, windows, more_windows, scene.has_angle)
            and _stand_out(more_people, more_windows, windows, scene.has_angle)
        )
        if visible and _nearest_pair_m(people, more_people) > _CLOSEST_M:
            # Levels are logarithms. Those of power sum to about the larger, and those of points to more.
            is_power = scene.recipe == RDI_RECIPE
            windows = np.maximum(windows, more_windows) if is_power else np.sqrt(windows**2 + more_windows**2)
            people = np.concatenate([people, more_people])
    if scene.recipe == RDI_RECIPE:
        if people[:, 0].min(initial=math.inf) < _CLOSE_M and random.random() < _TAIL_SHARE:
            _add_tail(windows, people[:, 0].min(), scene.has_angle, random)
        _change_gains(windows, random)
        while len(people) and random.random() < _GHOST_SHARE:
            _add_ghost(windows, scene.has_angle, random)
    watched = scene.watched.copy()
    if random.random() < _GATE_SHARE:
        near = random.integers(RANGE_CELLS)
        watched[near : near + random.choice([int(random.integers(2, 12)), RANGE_CELLS])] = 0
    if not watched.all():
        windows *= watched
    target = target_map(people, scene.has_angle) * watched
    return scene.recipe.detector_input(windows, step + 1, watched, scene.resolution), target


def _moved(scene: Scene, step: int, random: np.random.Generator) -> tuple[Windows, People]:
    """Mirrored, and stretched and shifted along both axes, as far as keeps everyone on the grid."""
    windows, people = step_windows(scene, step), people_at(scene, step)
    if scene.recipe != RDI_RECIPE:
        people = _with_points(people, windows)
        if random.random() < _TURN_SHARE:
            windows, people = _turned(windows, people, random)
    stretch = np.exp(random.uniform(-_MOST_STRETCH, _MOST_STRETCH, 2)) * [1, random.choice([-1, 1])]
    nearest_m = people[:, 0].min(initial=3)
    shift = np.array([np.clip(random.normal(0, 0.3), -nearest_m / 4, nearest_m / 3), random.normal(0, 0.1)])
    moved = people * stretch + shift
    if not scene.has_angle or abs(moved[:, 1]).max(initial=0) > 0.95:
        stretch[1], shift[1] = np.sign(stretch[1]) if scene.has_angle else 1, 0
    # Azimuth wraps round, as it does for an array with half a wavelength between its antennas.
    columns = (
        np.floor(((AZIMUTH_AXIS - shift[1]) / stretch[1] + 1) / AZIMUTH_STEP).astype(int) % AZIMUTH_CELLS
    )
    cells = (
        np.rint((RANGE_AXIS_M - shift[0]) / stretch[0] / RANGE_STEP_M).astype(int).clip(0, RANGE_CELLS - 1)
    )
    source = (columns[:, None] * RANGE_CELLS + cells).ravel()
    return windows.reshape(-1, GRID_CELLS).take(source, axis=1).reshape(
        windows.shape
    ), people * stretch + shift


def _with_points(people: People, windows: Windows) -> People:
    """Labelling someone who has given no point would teach the network to make up for them with ghosts."""
    near = (cells_near(range_m, azimuth, reach=2) for range_m, azimuth in people.tolist())
    return people[[bool(windows[..., columns, cells].any()) for columns, cells in near]]


def _turned(windows: Windows, people: People, random: np.random.Generator) -> tuple[Windows, People]:
    """As a sensor would see it that faces another way. Otherwise all that lies far aside is a ghost."""
    angles_rad = np.arcsin(people[:, 1].clip(-1, 1))
    leftmost_rad, rightmost_rad = min(angles_rad, default=0), max(angles_rad, default=0)
    low_rad, high_rad = sorted([-_WIDEST_RAD - leftmost_rad, _WIDEST_RAD - rightmost_rad])
    turn_rad = random.uniform(*np.clip([low_rad, high_rad], -_MOST_TURN_RAD, _MOST_TURN_RAD))
    edges_rad = np.arcsin(np.linspace(-1, 1, AZIMUTH_CELLS + 1))
    shares = np.diff(
        np.clip((edges_rad[:, None] - turn_rad - edges_rad[:-1]) / np.diff(edges_rad), 0, 1), axis=0
    )
    return shares.astype(np.float32) @ windows, np.column_stack([people[:, 0], np.sin(angles_rad + turn_rad)])


def _stand_out(people: People, own: Windows, other: Windows, has_angle: bool) -> bool:
    """Whether each person's recent echo is at least as strong as the other scene's in that place."""
    for range_m, azimuth in people.tolist():
        near = cells_near(range_m, azimuth if has_angle else AZIMUTH_AXIS[NO_ANGLE_COLUMN], reach=1)
        if own[:3, :, *near].max(initial=0) < other[:3, :, *near].max(initial=0):
            return False
    return True


def _overlay_for(
    scene: Scene, step: int, scenes: Sequence[Scene], random: np.random.Generator
) -> Scene | None:
    for index in random.integers(len(scenes), size=_OVERLAY_TRIES):
        other = scenes[index]
        alike = (
            abs(other.resolution[0] - scene.resolution[0]) < 0.01
            and math.dist(other.resolution, scene.resolution) < 0.5
        )
        if alike and step < len(other.places) and len(other.places[step]) + len(scene.places[step]) <= 8:
            return other
    return None


def _nearest_pair_m(some: People, others: People) -> float:
    some_m, others_m = (
        people[:, 0] * np.exp(1j * np.arcsin(people[:, 1].clip(-1, 1))) for people in (some, others)
    )
    return float(abs(some_m[:, None] - others_m).min(initial=math.inf))


def _change_gains(windows: Windows, random: np.random.Generator) -> None:
    """As if the noise were higher or lower, by range, and not by the same amount in the two maps."""
    gain_db = random.uniform(-6, 8) + random.normal(0, 0.7) * (RANGE_AXIS_M - 3)
    by_plane_db = random.standard_normal(windows.shape[1:2])
    by_plane_db[_MICRO_PLANES] += random.normal(0, 2)
    # A smooth ripple keeps a network from knowing a scene by its levels.
    waves = random.standard_normal((2, 3)) * [[1.0], [3.0]]
    phases = (
        RANGE_AXIS_M[:, None] * waves[0] + AZIMUTH_AXIS[:, None, None] * waves[1] + random.uniform(0, 7, 3)
    )
    gain = (by_plane_db[:, None, None] + (gain_db + _RIPPLE_DB * np.sin(phases).sum(axis=-1))).astype(
        np.float32
    )
    gain *= _UNITS_PER_DB
    # A cell that is mostly empty stays so.
    windows += gain * np.minimum(windows * 2, 1)
    np.maximum(windows, 0, out=windows)


def _add_tail(windows: Windows, source_m: float, has_angle: bool, random: np.random.Generator) -> None:
    """Someone close lights up the room: bumps at fixed places, which rise and fall with their own echo."""
    cell = round(source_m / RANGE_STEP_M)
    source = windows[..., max(0, cell - 3) : cell + 3].max(axis=(2, 3), keepdims=True)
    knots = np.linspace(0, RANGE_CELLS, random.integers(10, 28))
    loss_db = np.interp(np.arange(RANGE_CELLS), knots, random.normal(random.uniform(17, 29), 5, len(knots)))
    loss_db += random.uniform(0, 3) * (RANGE_AXIS_M - source_m) + 99 * (source_m + 0.5 > RANGE_AXIS_M)
    loss_db = loss_db + 2 * random.standard_normal((*windows.shape[:2], 1, RANGE_CELLS))
    if has_angle:
        middle = np.interp(np.arange(RANGE_CELLS), knots, random.normal(0, 0.4, len(knots)))
        aside_db = 4 + random.uniform(10, 40) * abs(AZIMUTH_AXIS[:, None] - middle)
        aside_db += random.exponential(5, GRID_SHAPE)
    else:
        aside_db = 99.0 * (np.arange(AZIMUTH_CELLS) != NO_ANGLE_COLUMN)[:, None]
    tail = (source - loss_db * _UNITS_PER_DB).astype(np.float32) - (aside_db * _UNITS_PER_DB).astype(
        np.float32
    )
    np.maximum(windows, tail, out=windows)


def _add_ghost(windows: Windows, has_angle: bool, random: np.random.Generator) -> None:
    """A fainter, flickering copy of everything, farther away. Real rooms have more than are simulated."""
    source = windows[:, :, ::-1] if has_angle and random.random() < 0.5 else windows
    turn = int(random.integers(-AZIMUTH_CELLS // 3, AZIMUTH_CELLS // 3)) * has_angle
    shift = int(random.integers(2, 30))
    loss_db: np.ndarray = 2.5 * random.standard_normal(windows.shape[:2])
    loss_db += random.uniform(10, 26) + 0.3 * shift
    if random.random() < 0.4:  # the mover's shadow changes a strong static echo, which shows in the micro map
        loss_db[:, _MICRO_PLANES] -= random.uniform(0, 15)
    ghost = np.roll(source, (turn, shift), axis=(2, 3))
    ghost[..., :shift] = 0
    ghost -= (loss_db * _UNITS_PER_DB).astype(np.float32)[..., None, None]
    np.maximum(windows, ghost, out=windows)
