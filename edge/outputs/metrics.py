"""serve's Prometheus metrics. Those per sensor are read at scrape time, so a stale count is simply absent."""

import time
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Gauge, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from edge.runtime.metrics import model_info, stage_latency
from edge.server.engine import Counted
from edge.server.intake import Intake
from edge.server.models import ServingModels
from edge.server.roster import Roster


class SiteMetrics(Collector):
    def __init__(self, roster: Roster, intake: Intake, models: ServingModels) -> None:
        self._roster, self._intake, self._models = roster, intake, models
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        latency = stage_latency(self.registry)
        self._dsp, self._queue, self._model, self._total = map(
            latency.labels, ("dsp", "queue", "model", "total")
        )

    def flag(self, name: str, meaning: str, is_set: Callable[[], bool]) -> None:
        Gauge(f"radaredge_{name}", meaning, registry=self.registry).set_function(is_set)

    def observe(self, results: list[Counted]) -> None:
        now_s = time.monotonic()
        for counted in results:
            header, _, received_s = counted.arrival
            self._dsp.observe(header.dsp_s)
            self._queue.observe(counted.started_s - received_s)
            self._model.observe(counted.model_s)
            self._total.observe(now_s - received_s)

    def collect(self) -> Iterator[Metric]:
        yield from self._states()
        yield from self._frames()
        yield from self._model_metrics()

    def _states(self) -> list[Metric]:
        people = _gauge("people", "People in the room; absent while unknown.")
        confidence = _gauge("confidence_ratio", "The estimated chance that the count is right.")
        unknown = _gauge("sensor_unknown", "1 while the count is unknown, with the reason.", "reason")
        up = _gauge("sensor_up", "1 while the sensor's messages arrive.")
        last_frame = _gauge(
            "last_frame_timestamp_seconds", "When the sensor was last heard, on serve's clock."
        )
        skew = _gauge("clock_skew_seconds", "The sensor's clock minus serve's, less the transit time.")
        for sensor in self._roster:
            status = sensor.status()
            up.add_metric([sensor.name], status.connected)
            if status.count is None:
                unknown.add_metric([sensor.name, status.reason or "other"], 1)
            else:
                people.add_metric([sensor.name], status.count)
                confidence.add_metric([sensor.name], status.confidence)
            if sensor.heard_utc_s is not None:
                last_frame.add_metric([sensor.name], sensor.heard_utc_s)
            if status.connected:
                skew.add_metric([sensor.name], sensor.skew_s)
        return [people, confidence, unknown, up, last_frame, skew]

    def _frames(self) -> list[Metric]:
        received = _counter("frames_received", "Frames that reached serve.", "sensor")
        counted = _counter("frames_counted", "Frames that got a result, known or not.", "sensor")
        dropped = _counter("frames_dropped", "Frames that got no result.", "sensor", "reason")
        unknown = _counter("frames_unknown", "Frames whose result was unknown.", "sensor", "reason")
        rejected = _counter("messages_rejected", "Messages that serve dropped unread.", "reason")
        for sensor in self._roster:
            received.add_metric([sensor.name], sensor.received)
            counted.add_metric([sensor.name], sensor.counted)
            for family, totals in ((dropped, sensor.dropped), (unknown, sensor.unknown)):
                for reason, total in totals.items():
                    family.add_metric([sensor.name, reason], total)
        for reason, total in self._intake.rejected.items():
            rejected.add_metric([reason], total)
        return [received, counted, dropped, unknown, rejected]

    def _model_metrics(self) -> list[Metric]:
        default = self._models.model_for("")
        in_use = [("counting", default.card.identity, default.provider, "")]
        refused = _gauge("model_refused", "1 while the deployed version is refused and an older one serves.")
        refused.add_metric([""], self._models.is_refused(""))
        for sensor in self._roster:
            if report := sensor.report:
                in_use.append(("counting", report.model, report.provider, sensor.name))
                refused.add_metric([sensor.name], report.model_refused)
            else:
                model = self._models.model_for(sensor.name)
                in_use.append(("counting", model.card.identity, model.provider, sensor.name))
                refused.add_metric([sensor.name], self._models.is_refused(sensor.name))
        return [model_info(in_use), refused]


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"radaredge_{name}", meaning, labels=["sensor", *labels])


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"radaredge_{name}", meaning, labels=labels)
