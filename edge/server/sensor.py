"""What serve knows of one sensor."""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from edge.counting import UNKNOWN_REASONS, CountingModel, SensorMemory
from edge.counting.result import WARMING_UP
from edge.radar import ChirpProfile, RdiFrame
from edge.stream.messages import MapsMessage, RdiMessage, ReportMessage
from edge.stream.sender import REPLAY_CREDITS

STALE_AFTER_S = 2.0
LIVE_QUEUE_FRAMES = 4
REASONS = (*UNKNOWN_REASONS, "never_connected", "stale", "ended", "not_covered", "other")
DROP_REASONS = ("source", "capture", "overload", "refused")

Ranges = Sequence[tuple[float, float]]


class Arrival(NamedTuple):
    header: RdiMessage
    rdi: RdiFrame
    received_s: float


@dataclass(slots=True)
class Reading:
    count: int | None
    confidence: float
    reason: str | None
    model: str
    made_s: float


@dataclass(frozen=True)
class SensorStatus:
    """`connected` says that messages arrive; the count can still be unknown, and `reason` then says why."""

    name: str
    connected: bool
    count: int | None
    confidence: float
    reason: str | None
    model: str

    @property
    def occupied(self) -> bool | None:
        return None if self.count is None else self.count > 0


class Sensor:
    """Only the counting thread writes here, `requests` apart. Times without `utc` are monotonic."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.excluded_ranges_m: Ranges = ()
        self.stream: str | None = None
        self.peer = b""
        self.ended = False
        self.begun_s = self.heard_s = -math.inf
        self.heard_utc_s: float | None = None
        self.skew_s = 0.0
        self.reading: Reading | None = None
        self.received = 0
        self.counted = 0
        self.dropped = dict.fromkeys(DROP_REASONS, 0)
        self.unknown = dict.fromkeys(UNKNOWN_REASONS, 0)
        # For a sensor that streams RDIs.
        self.queue: deque[Arrival] = deque()
        self.latest: Arrival | None = None
        self.last_reply: bytes | None = None
        self.memory: SensorMemory | None = None
        self.covered_by: CountingModel | None = None
        self.refusal: str | None = None
        self.counted_alone = False  # after a batch that it was in failed
        # For a sensor that counts by itself.
        self.report: ReportMessage | None = None
        self.maps: tuple[MapsMessage, bytes] | None = None
        self.maps_s = -math.inf
        self.requests: set[Literal["maps", "clip"]] = set()

    @property
    def profile(self) -> ChirpProfile | None:
        return latest.header.profile if (latest := self.latest) else None

    @property
    def has_fresh_result(self) -> bool:
        return (reading := self.reading) is not None and self.is_fresh(reading.made_s)

    def is_fresh(self, then_s: float) -> bool:
        period_s = profile.frame_period_s if (profile := self.profile) else 0
        return not self.ended and time.monotonic() - then_s < max(STALE_AFTER_S, min(2.5 * period_s, 30))

    def status(self) -> SensorStatus:
        """Staleness is judged when asked, so a stuck counting thread cannot freeze a count."""
        reading, report = self.reading, self.report
        connected = self.is_fresh(self.heard_s) and (report is None or report.connected)
        if reading and self.is_fresh(reading.made_s):
            return SensorStatus(
                self.name, connected, reading.count, reading.confidence, reading.reason, reading.model
            )
        reason = "never_connected" if self.stream is None else "ended" if self.ended else "stale"
        if reading is None and self.is_fresh(self.begun_s):
            reason = WARMING_UP  # its first frame is still queued
        # Capture ends when it is refused, and the refusal is what an operator needs to see.
        if self.refusal:
            reason = self.refusal if self.refusal in REASONS else "other"
        return SensorStatus(self.name, connected, None, 0.0, reason, reading.model if reading else "")

    def begin(self, stream: str) -> None:
        self.drop_queue()
        self.reading, self.begun_s = None, time.monotonic()
        self.stream, self.ended, self.counted_alone = stream, False, False
        self.latest = self.last_reply = self.memory = self.covered_by = self.report = self.maps = None

    def hear(self, peer: bytes, sent_utc_s: float) -> None:
        self.peer, self.heard_s, self.heard_utc_s = peer, time.monotonic(), time.time()
        self.skew_s = sent_utc_s - self.heard_utc_s

    def enqueue(self, header: RdiMessage, rdi: RdiFrame) -> None:
        if self.latest:
            shed = header.sequence - self.latest.header.sequence - 1
            self.dropped["capture"] += shed
            self.dropped["source"] += max(0, header.frame - self.latest.header.frame - 1 - shed)
        self.received += 1
        self.latest = Arrival(header, rdi, self.heard_s)
        self.queue.append(self.latest)
        if len(self.queue) > (LIVE_QUEUE_FRAMES if header.live else REPLAY_CREDITS):
            self.queue.popleft()
            self.dropped["overload"] += 1

    def drop_queue(self) -> None:
        self.dropped["refused"] += len(self.queue)
        self.queue.clear()

    def take_report(self, report: ReportMessage) -> None:
        # The first report of a stream only sets the baseline: its totals may have been added before.
        previous = self.report or report
        self.received += max(0, report.frames_received - previous.frames_received)
        self.counted += max(0, report.frames_counted - previous.frames_counted)
        for cause in DROP_REASONS:
            self.dropped[cause] += max(
                0, report.frames_dropped.get(cause, 0) - previous.frames_dropped.get(cause, 0)
            )
        self.report = report
        reason = None if report.count is not None else report.reason if report.reason in REASONS else "other"
        self.reading = Reading(report.count, report.confidence, reason, report.model, self.heard_s)
