"""What serve knows of one sensor."""

import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import msgspec

from edge.counting import UNKNOWN_REASONS, Count, CountingModel, Person, SensorMemory
from edge.counting.result import WARMING_UP
from edge.outputs.result import Arrival, Result
from edge.outputs.site_view import DROP_REASONS, FrameTotals
from edge.radar import Profile, Step
from edge.radar.step import StepClock
from edge.server.fleet import ClipInbox, Requests
from edge.server.setup import SensorSetup, remounted
from edge.stream.messages import (
    MAX_CAUSES,
    Buffer,
    MapsMessage,
    RdiMessage,
    ReportMessage,
    StepMessage,
)
from edge.stream.packing import pack
from edge.stream.sender import REPLAY_CREDITS

STALE_AFTER_S = 2.0
LIVE_QUEUE_STEPS = 4
REASONS = (*UNKNOWN_REASONS, "never_connected", "stale", "ended", "not_covered", "other")


class Sensor:
    """A sensor's state. Only the counting thread writes it, `requests` apart. Plain times are monotonic."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.setup = SensorSetup()
        self.view = self.setup.expected_view()
        self.stream: str | None = None
        self.peer = b""
        self.ended = False
        self.begun_s = self.heard_s = -math.inf
        self.heard_utc_s: float | None = None
        self.skew_s = 0.0
        self.totals = FrameTotals()
        self.last_result: Result | None = None
        self._source_damaged: Mapping[str, int] = {}
        # For a sensor that streams steps.
        self.queue: deque[Arrival] = deque()
        self.latest: Arrival | None = None
        self.last_reply: bytes | None = None
        self.memory: SensorMemory | None = None
        self.covered_by: CountingModel | None = None
        self.refusal: str | None = None
        self.counted_alone = False  # after a batch that it was in failed
        self._clock: StepClock | None = None
        # For a sensor that counts by itself.
        self.report: ReportMessage | None = None
        self.maps: tuple[MapsMessage, bytes] | None = None
        self.maps_s = -math.inf
        self.requests, self.inbox = Requests(), ClipInbox()

    @property
    def profile(self) -> Profile | None:
        return latest.header.profile if (latest := self.latest) else None

    def is_fresh(self, then_s: float) -> bool:
        period_s = profile.frame_period_s if (profile := self.profile) else 0
        return not self.ended and time.monotonic() - then_s < max(STALE_AFTER_S, min(2.5 * period_s, 30))

    def fresh_result(self) -> Result | None:
        if (last := self.last_result) is None:
            return None
        return last if self.is_fresh(last.arrival.received_s if last.arrival else self.heard_s) else None

    def result(self) -> Result:
        """Staleness is judged when asked, so a stuck counting thread cannot freeze a count."""
        if fresh := self.fresh_result():
            return fresh
        last = self.last_result
        reason = "never_connected" if self.stream is None else "ended" if self.ended else "stale"
        if last is None and self.is_fresh(self.begun_s):
            reason = WARMING_UP  # its first step is still queued
        # Capture ends when it is refused, and the refusal is what an operator needs to see.
        if self.refusal:
            reason = self.refusal if self.refusal in REASONS else "other"
        model, connected = last.model if last else "", self.is_fresh(self.heard_s)
        return Result(self.name, Count(None, 0.0, reason), model, connected, self.stream or "")

    def set_up(self, setup: SensorSetup) -> None:
        """Counting starts afresh, since the last count was of other places."""
        self.setup, self.view = setup, setup.expected_view()
        self.memory = self.last_result = None
        self.begun_s = self.heard_s

    def begin(self, stream: str) -> None:
        self.drop_queue()
        self.last_result, self.begun_s, self._clock = None, time.monotonic(), None
        self.stream, self.ended, self.counted_alone = stream, False, False
        self.latest = self.last_reply = self.memory = self.covered_by = self.report = self.maps = None

    def end(self, trailing_frames: int) -> None:
        if not self.ended and self.last_result:
            self.totals.received += trailing_frames
            self.totals.counted += trailing_frames
        self.ended = True

    def hear(self, peer: bytes, sent_utc_s: float) -> None:
        self.peer, self.heard_s, self.heard_utc_s = peer, time.monotonic(), time.time()
        self.skew_s = sent_utc_s - self.heard_utc_s

    def enqueue(self, header: StepMessage, step: Step, payload: Buffer) -> None:
        if self.latest:
            last = self.latest.header
            read = header.sequence - last.sequence
            self.totals.dropped["capture"] += max(0, read - header.frames)
            self.totals.dropped["source"] += max(0, header.frame - last.frame - read)
            # Counting keeps time by frame numbers, so it would repeat its last count for ever.
            if header.frame == last.frame and not step.fault:
                step = replace(step, fault="repeated")
        self.totals.received += header.frames
        self.add_damaged(header.damaged_packets)
        self.latest = Arrival(header, step, self._packed(header, step, payload), self.heard_s)
        self.queue.append(self.latest)
        if len(self.queue) > (LIVE_QUEUE_STEPS if header.live else REPLAY_CREDITS):
            self.totals.dropped["overload"] += self.queue.popleft().header.frames

    def drop_queue(self) -> None:
        self.totals.dropped["refused"] += sum(arrival.header.frames for arrival in self.queue)
        self.queue.clear()

    def take_report(self, report: ReportMessage) -> None:
        # The first report of a stream only sets the baseline: its totals may have been added before.
        previous, totals = self.report or report, self.totals
        totals.received += max(0, report.frames_received - previous.frames_received)
        totals.counted += max(0, report.frames_counted - previous.frames_counted)
        for cause in DROP_REASONS:
            totals.dropped[cause] += max(
                0, report.frames_dropped.get(cause, 0) - previous.frames_dropped.get(cause, 0)
            )
        self.add_damaged(report.damaged_packets)
        self.report = report
        count = _reported_count(report)
        if own := report.view:
            self.view = msgspec.structs.replace(
                own, mount=msgspec.structs.replace(own.mount, **self.setup.mount)
            )
            people = count.people and tuple(
                remounted(each, own.mount, self.view.mount) for each in count.people
            )
            count = replace(count, people=people)
        self.last_result = Result(self.name, count, report.model, report.connected, report.stream)

    def _packed(self, header: StepMessage, step: Step, payload: Buffer) -> bytes | None:
        if step.fault:
            return None
        if type(header) is not RdiMessage:
            return bytes(payload)
        # This sender leaves the choice of steps, and their packing, to serve.
        self._clock = self._clock or StepClock(header.profile)
        if self.covered_by:
            self._clock.step_s = self.covered_by.step_s
        return pack(step) if self._clock.is_step(step.number) else None

    def add_damaged(self, running_totals: Mapping[str, int]) -> None:
        """A source's totals outlive a stream, and one that falls has started again from zero."""
        damaged = dict(self.totals.damaged_packets)  # a copy, since a scrape may be reading it
        for cause, total in running_totals.items():
            before = self._source_damaged.get(cause, 0)
            if cause in damaged or len(damaged) < MAX_CAUSES:
                damaged[cause] = damaged.get(cause, 0) + (total - before if total >= before else total)
        self.totals.damaged_packets, self._source_damaged = damaged, running_totals


def _reported_count(report: ReportMessage) -> Count:
    if report.count is None:
        return Count(None, 0.0, report.reason if report.reason in REASONS else "other")
    if not report.connected:  # its radar is silent, so this count is an old one
        return Count(None, 0.0, "stale")
    people = msgspec.convert(report.people, tuple[Person, ...] | None, from_attributes=True)
    return Count(report.count, report.confidence, None, people, report.at_least)
