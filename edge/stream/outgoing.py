"""One run of a sensor's messages to serve. Capture's steps and the uplink's clips both travel in one."""

import logging
import math
import time
import uuid
from collections import deque
from collections.abc import Iterator
from typing import Any

from edge.stream.link import Link
from edge.stream.messages import Buffer, EndMessage, Message, RefusalMessage, encode

log = logging.getLogger(__name__)

_LIVE_WAITING_MESSAGES = 2
_OVERHEAD_BYTES = 200  # CURVE, TCP and IP, with the acknowledgement

# A message's position in the stream, and its parts.
_Queued = tuple[int, list[Buffer]]


class OutgoingStream:
    """A queued message takes one of the `credits` when it is sent, and returns it when it is settled.

    Out of credits, a `live` stream sheds its oldest messages, and after `patience_s` without an answer it
    writes off those that it has sent. Any other stream waits, and sends them again.
    """

    def __init__(self, link: Link, credits: int, patience_s: float, live: bool = False) -> None:
        self.link, self.credits, self.live = link, credits, live
        self.sent_bytes = 0
        self.progress_s = time.monotonic()
        self._id = uuid.uuid4().hex
        self._patience_s = patience_s
        self._waiting: deque[_Queued] = deque(maxlen=_LIVE_WAITING_MESSAGES if live else None)
        self._in_flight: deque[_Queued] = deque()
        self._warning = ""

    @property
    def unanswered(self) -> int:
        return len(self._waiting) + len(self._in_flight)

    def send(self, kind: type[Message], *payload: Buffer, **fields: Any) -> bool:
        """Send a message at once, without a credit. Returns False if serve is away."""
        return self._send(self._parts(kind, payload, fields))

    def queue(self, position: int, kind: type[Message], *payload: Buffer, **fields: Any) -> None:
        self._waiting.append((position, self._parts(kind, payload, fields)))

    def flush(self) -> bool:
        """Send what the credits allow, and say whether that was anything."""
        before = len(self._in_flight)
        while self._waiting and len(self._in_flight) < self.credits and self._send(self._waiting[0][1]):
            if not self._in_flight:
                self.progress_s = time.monotonic()
            self._in_flight.append(self._waiting.popleft())
        return len(self._in_flight) > before

    def replies(self, wait_s: float = 0) -> Iterator[Message]:
        """What serve has said to this stream. Whatever that leaves unanswered for too long counts as lost."""
        yield from (message for message in self.link.receive(wait_s) if message.stream == self._id)
        if self._in_flight and time.monotonic() - self.progress_s > self._patience_s:
            if not self.live:
                self._waiting.extendleft(reversed(self._in_flight))
            self._in_flight.clear()

    def settle(self, position: float = math.inf) -> None:
        """Forget the messages up to this position."""
        self.progress_s = time.monotonic()
        for queue in (self._in_flight, self._waiting):
            while queue and queue[0][0] <= position:
                queue.popleft()

    def warn_of(self, refusal: RefusalMessage) -> None:
        if refusal.detail != self._warning:
            log.warning("%s", refusal.detail)
        self._warning = refusal.detail

    def end(self, frames: int = 0) -> None:
        self.send(EndMessage, frames=frames)

    def _parts(self, kind: type[Message], payload: tuple[Buffer, ...], fields: dict) -> list[Buffer]:
        fields.update(sensor=self.link.sensor, stream=self._id)
        return [encode(kind(**fields)), *payload]

    def _send(self, parts: list[Buffer]) -> bool:
        if sent := self.link.send(parts):
            self.sent_bytes += sum(map(len, parts)) + _OVERHEAD_BYTES
        return sent
