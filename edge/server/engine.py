"""Counts queued frames, in batches across sensors, and answers each."""

import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from edge.counting import Count, CountingModel, SensorMemory, count_frames
from edge.errors import RadarEdgeError
from edge.server.intake import Intake
from edge.server.sensor import Arrival, Reading, Sensor
from edge.stream.messages import VERSION, CountMessage, RdiMessage, encode

log = logging.getLogger(__name__)

_SENSORS_PER_TURN = 32
_REPLAY_FRAMES_PER_TURN = 16


@dataclass(slots=True)
class Counted:
    """Times are on the monotonic clock. `model_s` is this frame's share of its batch."""

    sensor: Sensor
    arrival: Arrival
    count: Count
    model: str
    encoded: bytes
    started_s: float
    model_s: float


class Engine:
    def __init__(self, intake: Intake, model_for: Callable[[str], CountingModel]) -> None:
        self._intake = intake
        self._model_for = model_for

    def turn(self) -> list[Counted]:
        """Read what has arrived, then count a fair share of it."""
        self._intake.read()
        waiting = self._intake.waiting
        batches: dict[tuple[CountingModel, Sensor | None], list[tuple[Sensor, Arrival]]] = defaultdict(list)
        for sensor in list(itertools.islice(waiting, _SENSORS_PER_TURN)):
            del waiting[sensor]
            model = self._model_for(sensor.name)
            if sensor.queue and self._covers(model, sensor):
                share = 1 if sensor.queue[0].header.live else min(len(sensor.queue), _REPLAY_FRAMES_PER_TURN)
                batches[model, sensor if sensor.counted_alone else None] += [
                    (sensor, sensor.queue.popleft()) for _ in range(share)
                ]
            if sensor.queue:
                waiting[sensor] = None
        return [
            counted
            for (model, _), batch in batches.items()
            for counted in self._count_or_isolate(model, batch)
        ]

    def _covers(self, model: CountingModel, sensor: Sensor) -> bool:
        if sensor.covered_by is not model or sensor.memory is None:
            header = sensor.queue[0].header
            try:
                model.check_covers(header.profile, header.range_bins, sensor.excluded_ranges_m)
            except RadarEdgeError as error:
                self._refuse(sensor, header, "not_covered", f"{sensor.name}: {error}")
                sensor.drop_queue()
                return False
            sensor.covered_by = model
        return True

    def _count_or_isolate(self, model: CountingModel, batch: list[tuple[Sensor, Arrival]]) -> list[Counted]:
        try:
            return self._count(model, batch)
        except Exception as error:  # whatever one sensor's frame causes, the others must go on
            sensor, arrival = batch[0]
            if all(other is sensor for other, _ in batch):
                detail = f"Could not count frame {arrival.header.frame} of {sensor.name!r}: {error}"
                self._refuse(sensor, arrival.header, "failed", detail)
                sensor.memory = None
            for sensor, _ in batch:
                sensor.dropped["refused"] += 1
                sensor.counted_alone = True
            return []

    def _refuse(self, sensor: Sensor, header: RdiMessage, reason: str, detail: str) -> None:
        if sensor.refusal != reason:
            log.warning("%s", detail)
        sensor.refusal, sensor.reading = reason, None
        self._intake.refuse(sensor.peer, header, reason, detail)

    def _count(self, model: CountingModel, batch: list[tuple[Sensor, Arrival]]) -> list[Counted]:
        started_s = time.monotonic()
        frames = []
        for sensor, arrival in batch:
            if sensor.memory is None:
                sensor.memory = SensorMemory(arrival.header.profile, sensor.excluded_ranges_m)
            frames.append((sensor.memory, arrival.rdi))
        counts = count_frames(model, frames)
        model_s = (time.monotonic() - started_s) / len(batch)
        identity = model.card.identity
        return [
            Counted(
                sensor,
                arrival,
                count,
                identity,
                self._answer(sensor, arrival, count, identity),
                started_s,
                model_s,
            )
            for (sensor, arrival), count in zip(batch, counts, strict=True)
        ]

    def _answer(self, sensor: Sensor, arrival: Arrival, count: Count, identity: str) -> bytes:
        header = arrival.header
        sensor.last_reply = encode(
            CountMessage(
                version=VERSION,
                sensor=sensor.name,
                stream=header.stream,
                sequence=header.sequence,
                frame=header.frame,
                time_s=header.time_s,
                utc_s=header.utc_s,
                count=count.count,
                occupied=count.occupied,
                confidence=count.confidence,
                reason=count.reason,
                model=identity,
            )
        )
        sensor.reading = Reading(count.count, count.confidence, count.reason, identity, arrival.received_s)
        sensor.counted += 1
        sensor.refusal = None
        if count.reason:
            sensor.unknown[count.reason] += 1
        # Last, since sending lets a scrape in: whoever has the answer must find its frame in the totals.
        self._intake.reply(sensor.peer, sensor.last_reply)
        return sensor.last_reply
