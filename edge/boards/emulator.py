"""What the emulators share: a thread, frames on the board's clock, and a port that can be pulled out."""

import os
import select
import shutil
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, Self, cast

import numpy as np
from jaxtyping import Num

from edge.boards.settings import BoardSettings
from edge.errors import RadarEdgeError
from edge.radar import PointFrame, Source
from edge.recordings.recording import ProfileT

_STEP_S = 0.003
_MAX_CATCH_UP_S = 1.0


class Emulator(ABC, Generic[ProfileT]):
    """A board that sends `source`'s frames, over and over. Use it in a `with` block.

    While `silent`, it stays plugged in and takes commands, but sends no samples. Holding the lock `paused`
    freezes it between two steps.
    """

    def __init__(self, source: Source) -> None:
        if os.name != "posix":
            raise RadarEdgeError("The emulators need pseudo-terminals. Use Linux, macOS or WSL.")
        self.profile = cast(ProfileT, source.profile)
        self.silent = False
        self.streaming = False
        self.frames_sent = 0
        self.failure: Exception | None = None
        self._source = source
        self._contents = self._endless_contents()
        self._due_s = 0.0
        self._plugged = False
        self.paused = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="emulator", daemon=True)

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="radaredge-"))
        self.plug()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self.unplug()
        shutil.rmtree(self.folder)
        if self.failure:
            raise self.failure

    def plug(self) -> None:
        """Power up, with no settings."""
        with self.paused:
            if not self._plugged:
                self._power_on()
                self._plugged = True

    def unplug(self) -> None:
        with self.paused:
            if self._plugged:
                self._power_off()
                self._plugged = self.streaming = False

    @abstractmethod
    def settings(self, config: Path) -> BoardSettings:
        """What connects the real driver to this emulator."""

    @abstractmethod
    def _power_on(self) -> None: ...

    @abstractmethod
    def _power_off(self) -> None: ...

    @abstractmethod
    def _take_commands(self) -> None: ...

    @abstractmethod
    def _send_frame(self, content: Any, /) -> None:
        """`content` is a frame's samples, or a whole `PointFrame`."""

    def _start_streaming(self) -> None:
        self.streaming, self._due_s = True, time.monotonic()

    def _serve(self) -> None:
        try:
            while not self._closing.wait(_STEP_S):
                with self.paused:
                    if self._plugged:
                        self._step()
        except Exception as error:  # raised again when the block ends
            self.failure = error

    def _step(self) -> None:
        self._take_commands()
        now_s = time.monotonic()
        if self.streaming and now_s >= self._due_s:
            self._due_s = max(self._due_s, now_s - _MAX_CATCH_UP_S) + self._source.profile.frame_period_s
            if not self.silent:
                self._send_frame(next(self._contents))
                self.frames_sent += 1

    def _endless_contents(self) -> Iterator[Any]:
        while True:
            frame = None
            for frame in self._source:
                yield frame if isinstance(frame, PointFrame) else frame.samples
            if frame is None:
                raise RadarEdgeError("The emulator's source has no frames. Give one that can be read again.")


class Terminal:
    """The board's end of a serial port. The host opens `link`, which is the same after every plugging."""

    def __init__(self, link: Path) -> None:
        import tty  # absent on Windows

        self._link = link
        self._board_end, self._host_end = os.openpty()
        tty.setraw(self._host_end)
        os.set_blocking(self._board_end, False)
        link.symlink_to(os.ttyname(self._host_end))

    def read(self, size: int = 4096) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._board_end, size)
        return b""

    def write(self, data: bytes, patience_s: float = 0.5) -> None:
        """What the host does not take in time is lost, as on a real link."""
        rest = memoryview(data)
        while rest and select.select([], [self._board_end], [], patience_s)[1]:
            with suppress(BlockingIOError):
                rest = rest[os.write(self._board_end, rest) :]

    def close(self) -> None:
        self._link.unlink()
        os.close(self._board_end)
        os.close(self._host_end)


def adc_codes(values: Num[np.ndarray, "..."], low: int, high: int) -> Num[np.ndarray, "..."]:
    """What an ADC with this range makes of the values."""
    return np.clip(np.rint(values) if values.dtype.kind == "f" else values.astype(np.int32), low, high)
