"""The server's side of sensors that count by themselves: what it asks of them, and the clips they send."""

import itertools
import logging
import uuid
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from edge.clips import MAX_CLIP_BYTES, FrameLog
from edge.clips.folder import ClipRefused
from edge.errors import RadarEdgeError
from edge.stream.messages import Buffer, ChunkMessage, MessageError, ReportMessage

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
        """Ask for the last 30 s. The future is done once the sensor has stored them; cancel it to stop."""
        kept: Future[None] = Future()
        self._clips[uuid.uuid4().hex[:16]] = since_utc_s, kept
        return kept

    def ask_to_erase(self, periods: Iterable[tuple[float, float]]) -> None:
        """`periods` are all that were ever erased. Each new stream is told of them all."""
        self._erasures = {f"{start}-{end}": (start, end) for start, end in periods}

    def exchange(self, report: ReportMessage) -> list[dict[str, Any]]:
        """Take a report's answers, and return the fields of the requests to send in reply."""
        wanted = [*self._clip_requests(report), *self._erase_requests(report)]
        if self.maps_wanted:
            self.maps_wanted = False
            wanted.append({"want": "maps"})
        return wanted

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


class ClipInbox:
    """Gathers one sensor's clip. The sensor keeps it until the last receipt, which follows the write."""

    def __init__(self) -> None:
        self._clip = "", 0  # its id and size
        self._data = bytearray()
        self._import: Future | None = None

    def add(self, chunk: ChunkMessage, payload: Buffer, frame_log: FrameLog, skew_s: float) -> int | None:
        """Returns where the next chunk must start, or None while the log's thread stores a clip."""
        if not chunk.offset_bytes + len(payload) <= chunk.size_bytes <= MAX_CLIP_BYTES:
            raise MessageError(
                "malformed", f"a chunk overruns its clip, or the limit of {MAX_CLIP_BYTES} bytes"
            )
        if self._import and not self._import.done():
            return None
        if self._clip != (chunk.clip, chunk.size_bytes):
            self._clip, self._data, self._import = (chunk.clip, chunk.size_bytes), bytearray(), None
        if self._import and _is_final(self._import.exception()):
            self._data.clear()
            return chunk.size_bytes
        if chunk.offset_bytes == len(self._data):
            self._data += payload
        if len(self._data) < chunk.size_bytes:
            return len(self._data)
        self._import = frame_log.submit(
            lambda: frame_log.import_clip(bytes(self._data), chunk.sensor, skew_s)
        )
        return None


def _is_final(error: BaseException | None) -> bool:
    """A full disk or budget may pass, so the sensor's next resend then brings another try."""
    return error is None or (isinstance(error, ClipRefused) and error.cause != "budget")
