"""Counts queued steps, in batches across sensors, and answers each."""

import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Callable

from edge.counting import Count, CountingModel, SensorMemory
from edge.counting.model import count_steps
from edge.errors import RadarEdgeError
from edge.outputs.result import Arrival, Result
from edge.server.intake import Intake
from edge.server.sensor import Sensor
from edge.stream.messages import StepMessage, encode

log = logging.getLogger(__name__)

_SENSORS_PER_TURN = 32
_REPLAY_STEPS_PER_TURN = 16

_Arrivals = list[tuple[Sensor, Arrival]]


class Engine:
    def __init__(self, intake: Intake, model_for: Callable[[str], CountingModel]) -> None:
        self._intake = intake
        self._model_for = model_for

    def turn(self) -> list[Result]:
        """Read what has arrived, then count a fair share of it."""
        self._intake.read()
        waiting = self._intake.waiting
        batches: dict[tuple[CountingModel, Sensor | None], _Arrivals] = defaultdict(list)
        for sensor in list(itertools.islice(waiting, _SENSORS_PER_TURN)):
            del waiting[sensor]
            if not sensor.queue:
                continue
            model = self._model_for(sensor.name).for_profile(sensor.queue[0].header.profile)
            if self._covers(model, sensor):
                share = 1 if sensor.queue[0].header.live else min(len(sensor.queue), _REPLAY_STEPS_PER_TURN)
                batches[model, sensor if sensor.counted_alone else None] += [
                    (sensor, sensor.queue.popleft()) for _ in range(share)
                ]
            if sensor.queue:
                waiting[sensor] = None
        return [
            result for (model, _), batch in batches.items() for result in self._count_or_isolate(model, batch)
        ]

    def _covers(self, model: CountingModel, sensor: Sensor) -> bool:
        if sensor.covered_by is not model or sensor.memory is None:
            header = sensor.queue[0].header
            try:
                model.check_covers(header.profile, header.range_bins, sensor.setup.unwatched_ranges_m)
            except RadarEdgeError as error:
                self._refuse(sensor, header, "not_covered", f"{sensor.name}: {error}")
                sensor.drop_queue()
                return False
            sensor.covered_by = model
            sensor.view = sensor.setup.view(header.profile, header.range_bins, model.locates)
        return True

    def _count_or_isolate(self, model: CountingModel, batch: _Arrivals) -> list[Result]:
        try:
            return self._count(model, batch)
        except Exception as error:  # whatever one sensor's step causes, the others must go on
            sensors = dict.fromkeys(sensor for sensor, _ in batch)
            for sensor in sensors:
                sensor.memory, sensor.counted_alone = None, True  # it may have taken in half a step
            if len(sensors) > 1:
                own_batches = ([pair for pair in batch if pair[0] is sensor] for sensor in sensors)
                return [result for own in own_batches for result in self._count_or_isolate(model, own)]
            sensor, first = batch[0]
            detail = f"Could not count frame {first.header.frame} of {sensor.name!r}: {error}"
            self._refuse(sensor, first.header, "failed", detail)
            sensor.totals.dropped["refused"] += sum(arrival.header.frames for _, arrival in batch)
            return []

    def _refuse(self, sensor: Sensor, header: StepMessage, reason: str, detail: str) -> None:
        if sensor.refusal != reason:
            log.warning("%s", detail)
        sensor.refusal, sensor.last_result = reason, None
        self._intake.refuse(sensor.peer, header, reason, detail)

    def _count(self, model: CountingModel, batch: _Arrivals) -> list[Result]:
        started_s = time.monotonic()
        steps = []
        for sensor, arrival in batch:
            if sensor.memory is None:
                profile, setup = arrival.header.profile, sensor.setup
                sensor.memory = SensorMemory(
                    profile, setup.excluded_ranges_m, *setup.placement(profile), setup.area
                )
            steps.append((sensor.memory, arrival.step))
        counts = count_steps(model, steps)
        model_s = (time.monotonic() - started_s) / len(batch)
        return [
            self._answer(sensor, arrival._replace(counted_s=started_s, model_s=model_s), count, model)
            for (sensor, arrival), count in zip(batch, counts, strict=True)
        ]

    def _answer(self, sensor: Sensor, arrival: Arrival, count: Count, model: CountingModel) -> Result:
        result = Result(sensor.name, count, model.card.identity, True, arrival.header.stream, arrival)
        sensor.last_reply = encode(result.count_message(model.step_s))
        sensor.last_result, sensor.refusal = result, None
        sensor.totals.counted += arrival.header.frames
        if count.reason:
            sensor.totals.unknown[count.reason] += arrival.header.frames
        # Last, since sending lets a scrape in: whoever has the answer must find its frames in the totals.
        self._intake.reply(sensor.peer, sensor.last_reply)
        return result
