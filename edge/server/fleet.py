"""The server's side of sensors that count by themselves: what it asks of them, and the clips they send."""

import itertools
import logging
import uuid
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from edge.clips import MAX_CLIP_BYTES, FrameLog
from edge.clips.folder import ClipRefused
from edge.errors import RadarEdgeError
from edge.stream.messages import VERSION, Buffer, ChunkMessage, MessageError, ReportMessage, RequestMessage

log = logging.getLogger(__name__)

_ERASURES_PER_REPORT = 4


class Requests:
    """What one sensor is yet to do. Any thread may ask; the counting thread calls `exchange`."""

    def __init__(self) -> None:
        self.maps_wanted = False
        self.labels_revision = -1  # of the log, when its erasures were last read
        self._clips: dict[str, tuple[float, Future[None]]] = {}
        self._erasures: dict[str, tuple[float, float]] = {}
        self._stream = ""
        self._answered: set[str] = set()

    def ask_for_clip(self, since_utc_s: float) -> Future[None]:
        """The future is done once the sensor has the clip on its disk. Cancel it to stop asking."""
        kept: Future[None] = Future()
        self._clips[uuid.uuid4().hex[:16]] = since_utc_s, kept
        return kept

    def ask_to_erase(self, periods: Iterable[tuple[float, float]]) -> None:
        """`periods` are all that were ever erased. Each new stream is told of them all."""
        self._erasures = {f"{start}-{end}": (start, end) for start, end in periods}

    def exchange(self, report: ReportMessage) -> list[RequestMessage]:
        """Take a report's answers, and return the requests to send in reply."""
        wanted = [*self._clip_requests(report), *self._erase_requests(report)]
        if self.maps_wanted:
            self.maps_wanted = False
            wanted.append({"want": "maps"})
        return [
            RequestMessage(version=VERSION, sensor=report.sensor, stream=report.stream, **fields)
            for fields in wanted
        ]

    def _clip_requests(self, report: ReportMessage) -> list[dict[str, Any]]:
        wanted = []
        for key, (since_utc_s, kept) in list(self._clips.items()):
            # Release 0.1.0 gives no answers, so it is asked once and trusted.
            answer = "" if report.answers is None else report.answers.get(key)
            if report.answers is None or (answer is None and not kept.cancelled()):
                wanted.append({"want": "clip", "id": key, "start_utc_s": since_utc_s})
            if answer is None and not kept.cancelled():
                continue
            del self._clips[key]
            if not kept.set_running_or_notify_cancel():
                continue
            if answer:
                kept.set_exception(RadarEdgeError(f"{report.sensor} kept no frames: {answer}"))
            else:
                kept.set_result(None)
        return wanted

    def _erase_requests(self, report: ReportMessage) -> list[dict[str, Any]]:
        if report.answers is None:
            return []
        if report.stream != self._stream:
            self._stream, self._answered = report.stream, set()
        erasures = self._erasures
        for key in (report.answers.keys() & erasures.keys()) - self._answered:
            self._answered.add(key)
            if failure := report.answers[key]:
                log.warning("%s did not erase its own clips: %r", report.sensor, failure)
        waiting = (
            {"want": "erase", "id": key, "start_utc_s": start, "end_utc_s": end}
            for key, (start, end) in erasures.items()
            if key not in self._answered
        )
        return list(itertools.islice(waiting, _ERASURES_PER_REPORT))


@dataclass
class _Transfer:
    clip: str
    size_bytes: int
    skew_s: float
    data: bytearray = field(default_factory=bytearray)
    due: bool = False  # it is whole, and the sensor waits to hear that it is stored
    done: bool = False
    warned: bool = False


class ClipInbox:
    """Each sensor sends one clip at a time, and keeps it until the last receipt, which follows the write."""

    def __init__(self, frame_log: FrameLog) -> None:
        self._frame_log = frame_log
        self._transfers: dict[str, _Transfer] = {}

    def add(self, chunk: ChunkMessage, payload: Buffer, skew_s: float) -> int | None:
        """Returns where the next chunk must start, or None while the clip waits to be stored."""
        if not chunk.offset_bytes + len(payload) <= chunk.size_bytes <= MAX_CLIP_BYTES:
            raise MessageError(
                "malformed", f"a chunk overruns its clip, or the limit of {MAX_CLIP_BYTES} bytes"
            )
        transfer = self._transfers.get(chunk.sensor)
        if transfer is None or (transfer.clip, transfer.size_bytes) != (chunk.clip, chunk.size_bytes):
            transfer = self._transfers[chunk.sensor] = _Transfer(chunk.clip, chunk.size_bytes, skew_s)
        if transfer.done:
            transfer.data.clear()
            return transfer.size_bytes
        if payload and chunk.offset_bytes == len(transfer.data):
            transfer.data += payload
        transfer.due = len(transfer.data) == transfer.size_bytes
        return None if transfer.due else len(transfer.data)

    def store_whole_clips(self) -> None:
        """It checks and writes them, so call it off the counting thread."""
        for sensor, transfer in list(self._transfers.items()):
            if not transfer.due or transfer.done:
                continue
            transfer.due = False
            try:
                self._frame_log.import_clip(bytes(transfer.data), sensor, transfer.skew_s)
                transfer.done = True
            except (RadarEdgeError, OSError) as error:
                # A full disk or budget may pass, so the sensor's next resend brings another try.
                transfer.done = isinstance(error, ClipRefused) and error.cause != "budget"
                if transfer.done or not transfer.warned:
                    log.warning("A clip from %s was not stored: %s", sensor, error)
                transfer.warned = True

    def forget(self, sensor: str) -> None:
        self._transfers.pop(sensor, None)
