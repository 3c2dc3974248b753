"""Sends one stream of steps, no faster than serve returns credits."""

import logging
import time
import uuid
from collections import deque
from collections.abc import Mapping
from typing import Any

from edge.errors import RadarEdgeError
from edge.radar import Frame, PointFrame, PointStep, Profile, Step, Stepper
from edge.stream.link import Link
from edge.stream.messages import (
    MAX_PAYLOAD_BYTES,
    VERSION,
    Buffer,
    CountMessage,
    DamageMessage,
    EndMessage,
    PointStepMessage,
    RdiStepMessage,
    RefusalMessage,
    encode,
)
from edge.stream.packing import pack

log = logging.getLogger(__name__)

LIVE_CREDITS = 8
REPLAY_CREDITS = 32
_LIVE_WAITING_STEPS = 2
_MAX_BYTES_IN_FLIGHT = 8 * 1024 * 1024
_GIVE_UP_AFTER_S = 1.0
_DAMAGE_EVERY_S = 1.0


class StepSender:
    """Out of credits, a live stream sheds its oldest steps. Any other waits, and resends what was lost."""

    def __init__(self, link: Link, profile: Profile, live: bool, max_range_m: float | None = None) -> None:
        self.stepper = Stepper(profile, max_range_m=max_range_m)
        self.damaged_packets: Mapping[str, int] = {}
        self._link = link
        self._profile = profile
        self._live = live
        self._stream = uuid.uuid4().hex
        self._sequence = -1
        self._frames_since_step = 0
        self._dsp_s = 0.0
        self._answered = -1
        self._credits = LIVE_CREDITS if live else REPLAY_CREDITS
        self._waiting: deque[tuple[int, list[Buffer]]] = deque(maxlen=_LIVE_WAITING_STEPS if live else None)
        self._in_flight: deque[tuple[int, list[Buffer]]] = deque()
        self._progress_s = self._damage_sent_s = time.monotonic()
        self._warned = False

    @property
    def unanswered(self) -> int:
        return len(self._waiting) + len(self._in_flight)

    @property
    def must_wait(self) -> bool:
        # The first answer gives the step's length, which a recording needs to get the same counts every time.
        return not self._live and self.unanswered >= (self._credits if self._answered >= 0 else 1)

    def feed(self, frame: Frame | PointFrame) -> bool:
        """Take the source's next frame, and say whether it made a step."""
        started_s = time.perf_counter()
        step = self.stepper.feed(frame)
        self._dsp_s += time.perf_counter() - started_s
        self._frames_since_step += 1
        if step:
            self.offer(step, self._frames_since_step, self._dsp_s)
            self._frames_since_step, self._dsp_s = 0, 0.0
        return step is not None

    def offer(self, step: Step, frames: int = 1, dsp_s: float = 0) -> None:
        """Queue a step, which stands for `frames` frames, for the next `exchange`."""
        if not isinstance(step, PointStep):
            self._limit_credits(step.values.nbytes)
        self._sequence += frames
        self._waiting.append((self._sequence, [encode(self._header(step, frames, dsp_s)), pack(step)]))

    def exchange(self, wait_s: float = 0) -> list[CountMessage]:
        """Send what the credits allow, and return the results that have arrived or do so within `wait_s`."""
        self._send_waiting()
        results = []
        for message in self._link.receive(wait_s):
            if message.stream != self._stream:
                continue
            if isinstance(message, RefusalMessage):
                self._on_refusal(message)
            elif isinstance(message, CountMessage) and message.sequence > self._answered:
                self._settle(message.sequence)
                self.stepper.step_s = message.step_s or self.stepper.step_s
                results.append(message)
        if self._in_flight and time.monotonic() - self._progress_s > _GIVE_UP_AFTER_S:
            if not self._live:
                self._waiting.extendleft(reversed(self._in_flight))
            self._in_flight.clear()
        self._send_waiting()
        return results

    def report_damage(self) -> None:
        """Call it while the source gives no frames, as when all its packets are damaged."""
        quiet_s = time.monotonic() - max(self._progress_s, self._damage_sent_s)
        if quiet_s > _DAMAGE_EVERY_S and any((totals := dict(self.damaged_packets)).values()):
            self._damage_sent_s = time.monotonic()
            message = DamageMessage(
                version=VERSION, sensor=self._link.sensor, stream=self._stream, damaged_packets=totals
            )
            self._link.send([encode(message)])
            self.exchange()

    def end(self) -> None:
        sensor, frames = self._link.sensor, self._frames_since_step
        self._link.send(
            [encode(EndMessage(version=VERSION, sensor=sensor, stream=self._stream, frames=frames))]
        )

    def _header(self, step: Step, frames: int, dsp_s: float) -> RdiStepMessage | PointStepMessage:
        now_utc_s = time.time()
        shared: dict[str, Any] = {
            "version": VERSION,
            "sensor": self._link.sensor,
            "stream": self._stream,
            "sequence": self._sequence,
            "frames": frames,
            "live": self._live,
            "frame": step.number,
            "time_s": step.time_s,
            "utc_s": now_utc_s if step.utc_s is None else step.utc_s,
            "sent_utc_s": now_utc_s,
            "dsp_s": dsp_s,
            "fault": step.fault,
            "damaged_packets": dict(self.damaged_packets),
            "profile": self._profile,
        }
        if isinstance(step, PointStep):
            return PointStepMessage(**shared, point_frames=step.frames)
        return RdiStepMessage(
            **shared,
            range_bins=step.values.shape[-1],
            macro_scale=step.macro_scale,
            micro_scale=step.micro_scale,
            micro_frames=step.micro_frames,
        )

    def _limit_credits(self, unpacked_bytes: int) -> None:
        if unpacked_bytes > MAX_PAYLOAD_BYTES:
            raise RadarEdgeError(
                f"An RDI of this profile is {unpacked_bytes:,} bytes; the limit is {MAX_PAYLOAD_BYTES:,}. "
                "Lower max_range_m, or use fewer chirps."
            )
        self._credits = min(self._credits, max(2, _MAX_BYTES_IN_FLIGHT // unpacked_bytes))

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

    def _on_refusal(self, refusal: RefusalMessage) -> None:
        if refusal.reason != "name_taken":
            raise RadarEdgeError(refusal.detail)
        # A killed predecessor's name comes free once it is stale.
        if not self._warned:
            log.warning("%s", refusal.detail)
        self._warned = True
