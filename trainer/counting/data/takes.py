"""Spans and simulated rooms as takes: unbroken runs of evidence, made by the code that serves. No torch."""

import itertools
import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from edge.counting.evidence.grid import Snapshot
from edge.counting.tracking.floor import Floor
from edge.processes import map_ahead
from edge.progress import progress_bar
from edge.radar import Mount
from edge.radar.step import STEP_S
from trainer.counting.data.spans import LabelledStep, Setup, Span, stretches
from trainer.counting.detector.scenes import Scene, SceneSeries

log = logging.getLogger(__name__)

_SCENES_AHEAD = 256


@dataclass(frozen=True)
class Take(Scene):
    """A scene with a count at each labelled step. A step's `places` are None until its people are found."""

    places: Sequence[Any]
    counts: Sequence[int | None]
    floor: Floor = Floor(Mount())  # noqa: RUF009 (frozen)

    @property
    def labelled(self) -> list[int]:
        return [step for step, count in enumerate(self.counts) if count is not None]


def takes_of(spans: Iterable[Span]) -> list[Take]:
    with progress_bar() as bar:
        reading = bar.track(list(stretches(spans)), description="Reading")
        takes = [take for source, steps in reading for take in _takes(source.setup, steps)]
    return [take for take in takes if take.labelled]


def simulated_takes(
    series: SceneSeries, indices: range, processes: int | None, most_s: float = math.inf
) -> list[Take]:
    """Simulate these scenes, or as many of them as fit into `most_s`."""
    if not indices:
        return []
    log.info("Simulating %d scenes", len(indices))  # a log file gets no bar
    deadline_s, takes = time.monotonic() + most_s, []
    with closing(map_ahead(series.scene, indices, processes, _SCENES_AHEAD)) as scenes, progress_bar() as bar:
        for scene in bar.track(scenes, len(indices), description="Simulating"):
            if scene.snapshots:
                takes.append(Take(**vars(scene), counts=list(map(len, scene.places))))
            if takes and time.monotonic() > deadline_s:
                break
    return takes


def _takes(setup: Setup, steps: Iterable[LabelledStep]) -> Iterator[Take]:
    """A new take starts wherever serve would forget."""
    memory = setup.new_memory()

    def rows() -> Iterator[tuple[Any, Snapshot, int | None]]:
        for step, span in steps:
            if repeats := memory.advance(step, STEP_S, locates=True):
                evidence = memory.counter.evidence  # type: ignore[union-attr]
                snapshot = evidence.snapshot(step).for_history()  # type: ignore[arg-type]
                yield from [(evidence, snapshot, span.count if span else None)] * repeats

    for evidence, own in itertools.groupby(rows(), lambda row: row[0]):
        _, snapshots, counts = zip(*own, strict=True)
        sensor = evidence.watched, evidence.resolution, evidence.has_angle
        yield Take(evidence.recipe, snapshots, [None] * len(counts), *sensor, counts, memory.floor)
