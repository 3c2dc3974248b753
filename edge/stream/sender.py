"""Sends one stream of RDIs, no faster than serve returns credits."""

import logging
import time
import uuid
from collections import deque

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, RdiFrame
from edge.stream.link import Link
from edge.stream.messages import (
    MAX_PAYLOAD_BYTES,
    VERSION,
    Buffer,
    CountMessage,
    EndMessage,
    RdiMessage,
    RefusalMessage,
    encode,
)

log = logging.getLogger(__name__)

LIVE_CREDITS = 8
REPLAY_CREDITS = 32
_LIVE_WAITING_FRAMES = 2
_MAX_BYTES_IN_FLIGHT = 8 * 1024 * 1024
_GIVE_UP_AFTER_S = 1.0


class RdiSender:
    """Out of credits, a live stream sheds its oldest frames. Any other waits, and resends what was lost."""

    def __init__(self, link: Link, profile: ChirpProfile, live: bool) -> None:
        self._link = link
        self._profile = profile
        self._live = live
        self._stream = uuid.uuid4().hex
        self._sequence = 0
        self._answered = -1
        self._credits = LIVE_CREDITS if live else REPLAY_CREDITS
        self._waiting: deque[tuple[int, list[Buffer]]] = deque(maxlen=_LIVE_WAITING_FRAMES if live else None)
        self._in_flight: deque[tuple[int, list[Buffer]]] = deque()
        self._progress_s = time.monotonic()
        self._warned = False

    @property
    def unanswered(self) -> int:
        return len(self._waiting) + len(self._in_flight)

    @property
    def must_wait(self) -> bool:
        return not self._live and self.unanswered >= self._credits

    def offer(self, rdi: RdiFrame, dsp_s: float = 0) -> None:
        """Queue a frame for the next `exchange`."""
        payload = rdi.values.astype("<i2", copy=False).data.cast("B")
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise RadarEdgeError(
                f"An RDI of this profile is {len(payload):,} bytes; a message holds {MAX_PAYLOAD_BYTES:,}. "
                "Lower max_range_m, or use fewer chirps."
            )
        self._credits = min(self._credits, max(2, _MAX_BYTES_IN_FLIGHT // len(payload)))
        now_utc_s = time.time()
        header = RdiMessage(
            version=VERSION,
            sensor=self._link.sensor,
            stream=self._stream,
            sequence=self._sequence,
            live=self._live,
            frame=rdi.number,
            time_s=rdi.time_s,
            utc_s=now_utc_s if rdi.utc_s is None else rdi.utc_s,
            sent_utc_s=now_utc_s,
            dsp_s=dsp_s,
            profile=self._profile,
            range_bins=rdi.values.shape[-1],
            macro_scale=rdi.macro_scale,
            micro_scale=rdi.micro_scale,
            micro_frames=rdi.micro_frames,
            fault=rdi.fault,
        )
        self._waiting.append((self._sequence, [encode(header), payload]))
        self._sequence += 1

    def exchange(self, wait_s: float = 0) -> list[CountMessage]:
        """Send what the credits allow, and return the results that have arrived or do so within `wait_s`."""
        self._send_waiting()
        results = []
        for message in self._link.receive(wait_s):
            if message.stream != self._stream:
                continue
            if isinstance(message, RefusalMessage):
                self._heed(message)
            elif isinstance(message, CountMessage) and message.sequence > self._answered:
                self._settle(message.sequence)
                results.append(message)
        if self._in_flight and time.monotonic() - self._progress_s > _GIVE_UP_AFTER_S:
            if not self._live:
                self._waiting.extendleft(reversed(self._in_flight))
            self._in_flight.clear()
        self._send_waiting()
        return results

    def end(self) -> None:
        self._link.send([encode(EndMessage(version=VERSION, sensor=self._link.sensor, stream=self._stream))])

    def _send_waiting(self) -> None:
        while self._waiting and len(self._in_flight) < self._credits and self._link.send(self._waiting[0][1]):
            if not self._in_flight:
                self._progress_s = time.monotonic()
            self._in_flight.append(self._waiting.popleft())

    def _settle(self, sequence: int) -> None:
        self._answered, self._progress_s = sequence, time.monotonic()
        for queue in (self._in_flight, self._waiting):
            while queue and queue[0][0] <= sequence:
                queue.popleft()

    def _heed(self, refusal: RefusalMessage) -> None:
        if refusal.reason != "name_taken":
            raise RadarEdgeError(refusal.detail)
        # A killed predecessor's name comes free once it is stale.
        if not self._warned:
            log.warning("%s", refusal.detail)
        self._warned = True
