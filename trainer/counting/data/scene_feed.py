"""Simulated scenes for pools, with progress shown: at once, or epoch by epoch while training runs."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from edge.progress import progress_bar
from trainer import distributed
from trainer.counting.data.pool import Pool
from trainer.counting.data.runs import Run
from trainer.counting.data.scenes import Scenes, simulate_scenes
from trainer.loop import Schedule

log = logging.getLogger(__name__)

# Fresh scenes keep joining the pool over this share of the epochs, so that simulation overlaps training.
_SIMULATING_SHARE = 0.3
_WAITING_SHARE = 0.4


def scene_runs(scenes: Scenes, indices: range, processes: int | None) -> Iterator[Run]:
    for runs in _with_progress(simulate_scenes(scenes, indices, processes), len(indices)):
        yield from runs


@contextmanager
def scene_feed(
    pool: Pool, scenes: Scenes, indices: range, processes: int | None, schedule: Schedule
) -> Iterator[Callable[[int], None]]:
    """A function that brings `pool` up to its share of the scenes before an epoch.

    Under a time limit it waits only so long, and training goes on with the scenes that there are.
    """
    started_s, taken = time.monotonic(), 0

    def feed(epochs_done: int) -> None:
        nonlocal taken
        done = max((epochs_done + 1) / schedule.epochs, (time.monotonic() - started_s) / schedule.max_seconds)
        due = min(len(indices), math.ceil(len(indices) * done / _SIMULATING_SHARE))
        if due > taken:
            wait_s = schedule.max_seconds / schedule.epochs * (_WAITING_SHARE if taken else 1)
            taken += _take(pool, stream, due - taken, wait_s)

    with closing(simulate_scenes(scenes, indices, processes)) as stream:
        yield feed


def _take(pool: Pool, stream: Iterator[list[Run]], scenes: int, wait_s: float = math.inf) -> int:
    deadline_s, added = time.monotonic() + wait_s, 0

    def runs() -> Iterator[Run]:
        nonlocal added
        for scene in _with_progress(stream, scenes):
            added += 1
            yield from scene
            if time.monotonic() > deadline_s:
                return

    pool.add(runs())
    return added


def _with_progress(stream: Iterator[list[Run]], scenes: int) -> Iterator[list[Run]]:
    log.info("Simulating %d scenes", scenes)  # a log file gets no bar
    with progress_bar(distributed.rank() == 0) as bar:
        yield from bar.track(itertools.islice(stream, scenes), scenes, description="Simulating")
