"""Stores a sensor's frames."""

import logging
import threading
from contextlib import AbstractContextManager

from edge.boards import open_board
from edge.capture.sources import open_source
from edge.config.site import RecordingSource, SimulatorSource, SourceSettings
from edge.radar import Source
from edge.recordings import RecordingWriter

log = logging.getLogger(__name__)

# How long the disk may stall before frames are dropped.
_BACKLOG_S = 5.0


def record(
    source: SourceSettings, writer: RecordingWriter, seconds: float | None, stop: threading.Event
) -> int:
    """Write until `stop`, for `seconds`, or to the source's end. Returns how many frames were lost."""
    opened: AbstractContextManager[Source]
    if isinstance(source, RecordingSource | SimulatorSource):
        opened = open_source(source, stop)
    else:
        opened = open_board(source, stop, wait_for_board=False, backlog_s=_BACKLOG_S)
    # A board that falls silent sends no frame to show that the time is up.
    deadline = threading.Timer((seconds or 0) + _BACKLOG_S, stop.set)
    first = last = None
    try:
        with opened as frames:
            for frame in frames:
                if first is None:
                    first = frame
                    log.info("Recording to %s. Ctrl-C ends it.", writer.path)
                    if seconds:
                        deadline.start()
                if stop.is_set() or (seconds and frame.time_s - first.time_s >= seconds - 1e-9):
                    break
                writer.write(last := frame)
    finally:
        deadline.cancel()
    return last.number - first.number + 1 - writer.frames if first and last else 0
