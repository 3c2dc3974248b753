"""Labelled RDIs as unbroken runs of steps, made by the code that serves. No torch: workers import this."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float16, Float32, Int8, Num

from edge.counting.classifier.grid import Grid
from edge.counting.classifier.raw_input import raw_input
from edge.counting.classifier.tracker import MAX_COUNT
from edge.counting.details import GRID_RECIPE, RAW_RECIPE
from edge.counting.evidence.grid import RANGE_AXIS_M, RANGE_CELLS, RangeGates
from edge.counting.memory import MAX_GAP_S
from edge.radar import ChirpProfile, RdiFrame
from edge.radar.step import STEP_S, StepClock

UNLABELLED = -1
# Snapshots are kept as bytes, in steps of 0.36 dB up to 92 dB, so that a million fit in memory.
CODES_PER_LEVEL = 48

_MAX_RUN_BYTES = 2**25
_PERSON_SPREAD_M = 0.25
_LARGEST_HALF = 6e4


class LabelledRdi(NamedTuple):
    """A frame without a count is only history. `ranges_m` has each person's range, if known."""

    rdi: RdiFrame
    count: int | None  # type: ignore[assignment]
    ranges_m: Float[np.ndarray, " person"] | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """`maps` are coded snapshots, or the raw recipe's inputs. `count` and `group` let splits take a run."""

    profile: ChirpProfile
    group: str
    maps: Num[np.ndarray, "step ..."]
    counts: Int8[np.ndarray, " step"]
    density: Float16[np.ndarray, "step range"]
    watched: Float32[np.ndarray, " range"]

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def count(self) -> int:
        return int(self.counts.max())


def runs_of(
    profile: ChirpProfile,
    frames: Iterable[LabelledRdi],
    group: str = "",
    excluded_ranges_m: RangeGates = (),
    recipe: str = GRID_RECIPE,
) -> Iterator[Run]:
    """A new run starts wherever serving would forget, and every few minutes, which bounds memory."""
    clock, grid = StepClock(profile), None
    rows: list[tuple[np.ndarray, int, np.ndarray]] = []
    watched = np.ones(RANGE_CELLS, np.float32)

    def finished() -> Iterator[Run]:
        if any(count != UNLABELLED for _, count, _ in rows):
            maps, counts, density = zip(*rows, strict=True)
            yield Run(profile, group, np.stack(maps), np.array(counts, np.int8), np.stack(density), watched)
        rows.clear()

    for rdi, count, ranges_m in frames:
        if rdi.fault or (steps := clock.advance(rdi.number)) == 0:
            continue
        grid = grid or Grid(profile, rdi.values.shape[-1], excluded_ranges_m)
        restarted = steps is None or steps * STEP_S > MAX_GAP_S
        if recipe == RAW_RECIPE:
            maps = raw_input(profile, rdi, excluded_ranges_m)
            maps = maps.clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)
        else:
            maps = np.rint(grid.snapshot(rdi) * CODES_PER_LEVEL).clip(0, 255).astype(np.uint8)
        if restarted or len(rows) * maps.nbytes > _MAX_RUN_BYTES:
            yield from finished()
        watched = grid.watched
        label = UNLABELLED if count is None else min(count, MAX_COUNT)
        rows += [(maps, label, _density(ranges_m))] * (1 if restarted else steps or 1)
    yield from finished()


def _density(ranges_m: Float[np.ndarray, " person"] | None) -> Float16[np.ndarray, " range"]:
    if ranges_m is None:
        return np.full(RANGE_CELLS, np.nan, np.float16)
    offsets_m = np.minimum(ranges_m, RANGE_AXIS_M[-1])[:, None] - RANGE_AXIS_M
    bumps = np.exp(-0.5 * (offsets_m / _PERSON_SPREAD_M) ** 2)
    return (bumps / bumps.sum(axis=1, keepdims=True)).sum(axis=0).astype(np.float16)
