"""serve's Prometheus metrics. Those per sensor are read at scrape time, so a stale count is simply absent."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from prometheus_client import CollectorRegistry, Gauge, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from edge.outputs.result import Result
from edge.outputs.site_view import SensorState, SiteView
from edge.rooms.state import RoomState
from edge.runtime.metrics import model_info, stage_latency


class SiteMetrics(Collector):
    """`rejected` has serve's running totals of rejected messages, by reason."""

    def __init__(self, site: SiteView, rejected: Mapping[str, int]) -> None:
        self._site, self._rejected = site, rejected
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        latency = stage_latency(self.registry)
        self._dsp, self._queue, self._model, self._total = map(
            latency.labels, ("dsp", "queue", "model", "total")
        )

    def flag(self, name: str, meaning: str, is_set: Callable[[], bool]) -> None:
        Gauge(f"radaredge_{name}", meaning, registry=self.registry).set_function(is_set)

    def observe(self, results: list[Result]) -> None:
        now_s = time.monotonic()
        for arrival in filter(None, (result.arrival for result in results)):
            self._dsp.observe(arrival.header.dsp_s)
            self._queue.observe(arrival.counted_s - arrival.received_s)
            self._model.observe(arrival.model_s)
            self._total.observe(now_s - arrival.received_s)

    def collect(self) -> Iterator[Metric]:
        sensors = self._site.sensors()
        yield from self._states(sensors)
        yield from self._frames(sensors)
        yield from self._models(sensors)
        if rooms := self._site.room_states():
            yield from _rooms(rooms)
            yield self._members()

    def _members(self) -> Metric:
        members = _gauge("sensor_room", "1 for the room that the sensor is in.", "room")
        for room, layout in self._site.room_layouts().items():
            for sensor in layout.sensors:
                members.add_metric([sensor, room], 1)
        return members

    def _states(self, sensors: list[SensorState]) -> list[Metric]:
        people = _gauge("people", "People that the sensor counts; absent while unknown.")
        confidence = _gauge("confidence_ratio", "The estimated chance that the count is right.")
        unknown = _gauge("sensor_unknown", "1 while the count is unknown, with the reason.", "reason")
        up = _gauge("sensor_up", "1 while the sensor's messages arrive.")
        last_frame = _gauge(
            "last_frame_timestamp_seconds", "When the sensor was last heard, on serve's clock."
        )
        skew = _gauge("clock_skew_seconds", "The sensor's clock minus serve's, less the transit time.")
        for sensor in sensors:
            name, count = sensor.result.sensor, sensor.result.count
            up.add_metric([name], sensor.result.connected)
            if count.count is None:
                unknown.add_metric([name, count.reason or "other"], 1)
            else:
                people.add_metric([name], count.count)
                confidence.add_metric([name], count.confidence)
            if sensor.heard_utc_s is not None:
                last_frame.add_metric([name], sensor.heard_utc_s)
            if sensor.result.connected:
                skew.add_metric([name], sensor.skew_s)
        return [people, confidence, unknown, up, last_frame, skew]

    def _frames(self, sensors: list[SensorState]) -> list[Metric]:
        received = _counter("frames_received", "Frames whose step reached serve.", "sensor")
        counted = _counter("frames_counted", "Frames that got a result, known or not.", "sensor")
        dropped = _counter("frames_dropped", "Frames that got no result.", "sensor", "reason")
        unknown = _counter("frames_unknown", "Frames whose result was unknown.", "sensor", "reason")
        rejected = _counter("messages_rejected", "Messages that serve dropped unread.", "reason")
        damaged = _counter("damaged_packets", "Packets that a source could not read.", "sensor", "cause")
        for sensor in sensors:
            name, totals = sensor.result.sensor, sensor.totals
            received.add_metric([name], totals.received)
            counted.add_metric([name], totals.counted)
            split = (dropped, totals.dropped), (unknown, totals.unknown), (damaged, totals.damaged_packets)
            for family, by_reason in split:
                for reason, total in by_reason.items():
                    family.add_metric([name, reason], total)
        for reason, total in self._rejected.items():
            rejected.add_metric([reason], total)
        return [received, counted, dropped, unknown, damaged, rejected]

    def _models(self, sensors: list[SensorState]) -> list[Metric]:
        in_use = {"": self._site.default_model()} | {sensor.result.sensor: sensor.model for sensor in sensors}
        refused = _gauge("model_refused", "1 while the deployed version is refused and an older one serves.")
        for name, model in in_use.items():
            refused.add_metric([name], model.refused)
        rows = [("counting", model.identity, model.provider, name) for name, model in in_use.items()]
        return [model_info(rows), refused]


def _rooms(rooms: list[RoomState]) -> list[Metric]:
    gauge = partial(_gauge, subject="room")
    of_rooms = {
        "count": gauge("room_people", "People in the room; absent while unknown."),
        "occupied": gauge("room_occupied", "1 while someone is in the room, and for hold_s after."),
        "partial": gauge("room_partial", "1 while only some of the room's sensors count."),
        "capacity": gauge("room_capacity", "The most people that the room should hold."),
        "over_capacity": gauge("room_over_capacity", "1 while the count exceeds the capacity."),
    }
    of_zones = {
        "count": gauge("zone_people", "People in the zone; absent while unknown.", "zone"),
        "occupied": gauge("zone_occupied", "1 while someone is in the zone, and for hold_s after.", "zone"),
    }
    unknown = gauge("room_unknown", "1 while the room's count is unknown, with the reason.", "reason")
    crossings = _counter("door_crossings", "People who went through the door.", "room", "door", "direction")
    for room in rooms:
        zones = [(of_zones, [room.name, name], zone) for name, zone in room.zones.items()]
        for families, labels, state in [(of_rooms, [room.name], room), *zones]:
            for field, family in families.items():
                if (value := getattr(state, field)) is not None:
                    family.add_metric(labels, value)
        if room.count is None:
            unknown.add_metric([room.name, room.reason or "other"], 1)
        for direction, totals in (("entered", room.entered), ("left", room.left)):
            for door, total in totals.items():
                crossings.add_metric([room.name, door, direction], total)
    return [*of_rooms.values(), *of_zones.values(), unknown, crossings]


def _gauge(name: str, meaning: str, *labels: str, subject: str = "sensor") -> GaugeMetricFamily:
    return GaugeMetricFamily(f"radaredge_{name}", meaning, labels=[subject, *labels])


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"radaredge_{name}", meaning, labels=labels)
