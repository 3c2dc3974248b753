"""A live board as a source of frames that outlasts unplugging, silence and restarts."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Self

from edge.boards.driver import POLL_S, BoardError, RefusalError, Stopped
from edge.boards.infineon.sdk import InfineonSdkDriver
from edge.boards.infineon.serial import InfineonSerialDriver
from edge.boards.settings import BoardSettings, Dca1000Settings, InfineonSdkSettings, TiUartSettings
from edge.boards.ti.dca1000 import Dca1000Driver
from edge.boards.ti.uart import TiUartDriver
from edge.radar import Frame, PointFrame, Profile

logger = logging.getLogger(__name__)

Driver = TiUartDriver | Dca1000Driver | InfineonSdkDriver | InfineonSerialDriver

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.25, 10.0
_CLOSE_S = 10.0


class LiveBoard:
    """Reads the board in a thread, so that a slow consumer costs the oldest frames and never the link.

    `dropped` counts those frames. Frame numbers jump over them, and over every loss and outage.
    `damaged_packets` has a running total for each cause, if the driver tells causes apart.
    `on_idle` is called in the consumer's thread while it waits for a frame.
    """

    def __init__(self, driver: Driver, stop: threading.Event, wait_for_board: bool, backlog_s: float) -> None:
        self.profile = driver.profile
        self.dropped = 0
        self.damaged_packets: Mapping[str, int] = getattr(driver, "damaged_packets", {})
        self.on_idle: Callable[[], None] = lambda: None
        self._driver = driver
        self._stop = stop
        self._wait_for_board = wait_for_board
        self._closing = threading.Event()
        self._frames: queue.Queue[Frame | PointFrame] = queue.Queue(
            max(2, round(backlog_s / self.profile.frame_period_s))
        )
        self._reader = threading.Thread(target=self._read, name="board", daemon=True)
        self._failure: Exception | None = None
        self._began_s = time.monotonic()
        self._latest: Frame | PointFrame | None = None

    def __enter__(self) -> Self:
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._reader.join(_CLOSE_S)

    def __iter__(self) -> Iterator[Frame | PointFrame]:
        while not self._stop.is_set() and (self._reader.is_alive() or not self._frames.empty()):
            try:
                yield self._frames.get(timeout=POLL_S)
            except queue.Empty:
                self.on_idle()
        self._closing.set()
        if self._failure:
            raise self._failure

    def _read(self) -> None:
        try:
            self._keep_running()
        except Stopped:
            pass
        except Exception as error:  # raised again in the consumer's thread
            self._failure = error

    def _keep_running(self) -> None:
        wait_s, reported = _FIRST_RETRY_S, None
        while True:
            before = self._latest
            try:
                self._run_once()
            except BoardError as error:
                # Settings that have worked once are not at fault, whatever the board says later.
                if self._latest is None and (isinstance(error, RefusalError) or not self._wait_for_board):
                    raise
                if self._latest is not before:
                    wait_s, reported = _FIRST_RETRY_S, None
                if str(error) != reported:
                    logger.warning("%s Trying again until it answers.", reported := str(error))
            if self._closing.wait(wait_s):
                return
            wait_s = min(2 * wait_s, _LONGEST_RETRY_S)

    def _run_once(self) -> None:
        offset = None
        with closing(self._driver.run(self._closing)) as run:
            for index, content in run:
                if self._latest is None:
                    self._began_s = time.monotonic()
                time_s = time.monotonic() - self._began_s
                if offset is None:
                    offset = self._number_after_outage(time_s) - index
                    logger.info("The board is streaming: %s.", self.profile.describe())
                when = index + offset, time_s, time.time()
                if isinstance(content, tuple):
                    points, board_tracks_m = content
                    self._latest = PointFrame(points, *when, board_tracks_m)
                else:
                    self._latest = Frame(content, *when)
                if self._frames.full():
                    with suppress(queue.Empty):
                        self._frames.get_nowait()
                        self.dropped += 1
                self._frames.put_nowait(self._latest)

    def _number_after_outage(self, time_s: float) -> int:
        if self._latest is None:
            return 0
        return self._latest.number + max(
            2, round((time_s - self._latest.time_s) / self.profile.frame_period_s)
        )


def driver_for(settings: BoardSettings) -> Driver:
    """Reads and checks the board's config, and touches no hardware."""
    if isinstance(settings, TiUartSettings):
        return TiUartDriver(settings)
    if isinstance(settings, Dca1000Settings):
        return Dca1000Driver(settings)
    if isinstance(settings, InfineonSdkSettings):
        return InfineonSdkDriver(settings)
    return InfineonSerialDriver(settings)


def board_profile(settings: BoardSettings) -> Profile:
    return driver_for(settings).profile


def open_board(
    settings: BoardSettings, stop: threading.Event, *, wait_for_board: bool = True, backlog_s: float = 1.0
) -> LiveBoard:
    """Use it in a `with` block. Without `wait_for_board`, any fault before the first frame is raised."""
    return LiveBoard(driver_for(settings), stop, wait_for_board, backlog_s)
