"""Plays frames at the speed they were taken."""

import threading
import time
from collections.abc import Iterable, Iterator

from edge.radar import Frame


def in_real_time(frames: Iterable[Frame], stop: threading.Event) -> Iterator[Frame]:
    origin_s = None
    for frame in frames:
        if origin_s is None:
            origin_s = time.monotonic() - frame.time_s
        if stop.wait(max(0, origin_s + frame.time_s - time.monotonic())):
            return
        yield frame
