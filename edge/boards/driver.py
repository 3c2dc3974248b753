"""What the drivers share: their frames, their two kinds of fault, and waits that end on request."""

import threading
import time
from collections.abc import Generator, Iterator

import numpy as np
from jaxtyping import Num

from edge.errors import RadarEdgeError
from edge.radar import Profile

# No wait is longer than this before it looks at the stop request.
POLL_S = 0.05

# What a driver's `run` gives: it starts the board, and yields samples with an index that rises by one a frame
# period. However it ends, the board is stopped and its ports are free.
Run = Generator[tuple[int, Num[np.ndarray, "antenna chirp sample"]], None, None]


class BoardError(RadarEdgeError):
    """The board is unplugged, silent or confused. It may pass, so the service tries again."""


class RefusalError(BoardError):
    """The board answers, but will not take the settings. Retrying will not help."""


class Stopped(Exception):
    """Unwinds a driver when the service stops."""


def polls(seconds: float, stop: threading.Event | None = None) -> Iterator[None]:
    """Drives a loop, whose body waits briefly, for up to `seconds`."""
    deadline = time.monotonic() + seconds
    while True:
        if stop and stop.is_set():
            raise Stopped
        yield
        if time.monotonic() >= deadline:
            return


def silence_limit_s(silence_s: float, profile: Profile) -> float:
    return max(silence_s, 4 * profile.frame_period_s)
