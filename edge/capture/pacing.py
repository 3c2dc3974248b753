"""Plays frames at the speed they were taken."""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from edge.radar import Frame, PointFrame

AnyFrame = TypeVar("AnyFrame", bound=Frame | PointFrame)


def in_real_time(frames: Iterable[AnyFrame], stop: threading.Event) -> Iterator[AnyFrame]:
    origin_s = None
    for frame in frames:
        if origin_s is None:
            origin_s = time.monotonic() - frame.time_s
        if stop.wait(max(0, origin_s + frame.time_s - time.monotonic())):
            return
        yield frame
