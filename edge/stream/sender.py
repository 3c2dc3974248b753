"""Sends one stream of steps, no faster than serve returns credits."""

import time
from collections.abc import Mapping
from typing import Any

from edge.errors import RadarEdgeError
from edge.radar import Frame, PointFrame, PointStep, Profile, Step, Stepper
from edge.stream.link import Link
from edge.stream.messages import (
    MAX_PAYLOAD_BYTES,
    CountMessage,
    DamageMessage,
    PointStepMessage,
    RdiStepMessage,
    RefusalMessage,
    StepMessage,
)
from edge.stream.outgoing import OutgoingStream
from edge.stream.packing import pack

LIVE_CREDITS = 8
REPLAY_CREDITS = 32
_MAX_BYTES_IN_FLIGHT = 8 * 1024 * 1024
_GIVE_UP_AFTER_S = 1.0
_DAMAGE_EVERY_S = 1.0


class StepSender:
    """Turns a source's frames into steps. Out of credits, a `live` sender sheds them, and any other waits."""

    def __init__(self, link: Link, profile: Profile, live: bool, max_range_m: float | None = None) -> None:
        self.stepper = Stepper(profile, max_range_m=max_range_m)
        self.damaged_packets: Mapping[str, int] = {}
        self._stream = OutgoingStream(link, LIVE_CREDITS if live else REPLAY_CREDITS, _GIVE_UP_AFTER_S, live)
        self._profile = profile
        self._sequence = self._answered = -1
        self._frames_since_step = 0
        self._dsp_s = 0.0
        self._damage_sent_s = time.monotonic()

    @property
    def unanswered(self) -> int:
        return self._stream.unanswered

    @property
    def must_wait(self) -> bool:
        # The first answer gives the step's length, which a recording needs to get the same counts every time.
        credits = self._stream.credits if self._answered >= 0 else 1
        return not self._stream.live and self.unanswered >= credits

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
        self._sequence += frames
        now_utc_s = time.time()
        kind, own_fields = self._kind_of(step)
        self._stream.queue(
            self._sequence,
            kind,
            pack(step),
            sequence=self._sequence,
            frames=frames,
            live=self._stream.live,
            frame=step.number,
            time_s=step.time_s,
            utc_s=now_utc_s if step.utc_s is None else step.utc_s,
            sent_utc_s=now_utc_s,
            dsp_s=dsp_s,
            fault=step.fault,
            damaged_packets=dict(self.damaged_packets),
            profile=self._profile,
            **own_fields,
        )

    def exchange(self, wait_s: float = 0) -> list[CountMessage]:
        """Send what the credits allow, and return the results that have arrived or do so within `wait_s`."""
        self._stream.flush()
        results = []
        for message in self._stream.replies(wait_s):
            if isinstance(message, RefusalMessage):
                if message.reason != "name_taken":  # a killed predecessor's name comes free once it is stale
                    raise RadarEdgeError(message.detail)
                self._stream.warn_of(message)
            elif isinstance(message, CountMessage) and message.sequence > self._answered:
                self._answered = message.sequence
                self._stream.settle(message.sequence)
                self.stepper.step_s = message.step_s or self.stepper.step_s
                results.append(message)
        self._stream.flush()
        return results

    def report_damage(self) -> None:
        """Call it while the source gives no frames, as when all its packets are damaged."""
        quiet_s = time.monotonic() - max(self._stream.progress_s, self._damage_sent_s)
        if quiet_s > _DAMAGE_EVERY_S and any((totals := dict(self.damaged_packets)).values()):
            self._damage_sent_s = time.monotonic()
            self._stream.send(DamageMessage, damaged_packets=totals)
            self.exchange()

    def end(self) -> None:
        self._stream.end(self._frames_since_step)

    def _kind_of(self, step: Step) -> tuple[type[StepMessage], dict[str, Any]]:
        """The step's type of message, and that type's own fields. Large steps get fewer credits."""
        if isinstance(step, PointStep):
            return PointStepMessage, {"point_frames": step.frames}
        if (size_bytes := step.values.nbytes) > MAX_PAYLOAD_BYTES:
            raise RadarEdgeError(
                f"An RDI of this profile is {size_bytes:,} bytes; the limit is {MAX_PAYLOAD_BYTES:,}. "
                "Lower max_range_m, or use fewer chirps."
            )
        self._stream.credits = min(self._stream.credits, max(2, _MAX_BYTES_IN_FLIGHT // size_bytes))
        scales = {"macro_scale": step.macro_scale, "micro_scale": step.micro_scale}
        return RdiStepMessage, scales | {
            "range_bins": step.values.shape[-1],
            "micro_frames": step.micro_frames,
        }
