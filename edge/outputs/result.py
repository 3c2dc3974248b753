"""The one type that every output takes."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from edge.counting import Count
from edge.radar import Step
from edge.stream.messages import CountMessage, Position, StepMessage


class Arrival(NamedTuple):
    """A step as it reached serve. `packed` is its bytes for the log, or None if it is not to be logged.

    Times are on the monotonic clock. `model_s` is the step's share of the batch that began at `counted_s`.
    """

    header: StepMessage
    step: Step
    packed: bytes | None
    received_s: float
    counted_s: float = 0.0
    model_s: float = 0.0

    @property
    def rdi(self) -> Step:
        """The documented name of `step`."""
        return self.step


@dataclass(frozen=True, slots=True)
class Result:
    """What is known of one sensor at one moment.

    `connected` says that its messages arrive; the count can still be unknown. `arrival` is the step that was
    counted: None for a silent sensor, and for one that counts by itself.
    """

    sensor: str
    count: Count
    model: str
    connected: bool = True
    stream: str = ""
    arrival: Arrival | None = None

    def message_fields(self) -> dict[str, Any]:
        """What `count` and `report` messages have in common."""
        count = self.count
        return {
            "sensor": self.sensor,
            "count": count.count,
            "confidence": count.confidence,
            "reason": count.reason,
            "people": count.people and tuple(Position(*msgspec.structs.astuple(p)) for p in count.people),
            "at_least": count.at_least,
        }

    def count_message(self, step_s: float | None = None) -> CountMessage:
        header = self.arrival.header if self.arrival else None
        return CountMessage(
            **self.message_fields(),
            stream=self.stream,
            sequence=header.sequence if header else 0,
            frame=header.frame if header else 0,
            time_s=header.time_s if header else 0.0,
            utc_s=header.utc_s if header else time.time(),
            occupied=self.count.occupied,
            model=self.model,
            step_s=step_s,
        )
