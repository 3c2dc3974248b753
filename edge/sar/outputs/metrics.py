"""A batch's Prometheus metrics, as a file for the node exporter's textfile collector."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, Metric, write_to_textfile
from prometheus_client.registry import Collector

from edge.runtime.metrics import model_info, stage_latency
from edge.sar.details import TASK
from edge.sar.scan_files import ScanSummary


@dataclass(frozen=True)
class _ModelInfo(Collector):
    identity: str
    providers: frozenset[str]

    def collect(self) -> list[Metric]:
        return [model_info((TASK, self.identity, provider, "") for provider in self.providers)]


def write_metrics(path: Path, summaries: Sequence[ScanSummary], failures: int, identity: str) -> None:
    registry = CollectorRegistry()
    registry.register(_ModelInfo(identity, frozenset(summary.provider for summary in summaries)))
    latency = stage_latency(registry)
    for summary in summaries:
        for stage, seconds in summary.seconds.items():
            latency.labels(f"sar_{stage}").observe(seconds)
    scenes = Gauge("radaredge_sar_scenes", "Scenes in the last batch.", ["result"], registry=registry)
    scenes.labels("scanned").set(len(summaries))
    scenes.labels("failed").set(failures)
    found = Gauge("radaredge_sar_detections", "Detections in the last batch.", ["verdict"], registry=registry)
    found.labels("decided").set(sum(summary.detections - summary.undecided for summary in summaries))
    found.labels("undecided").set(sum(summary.undecided for summary in summaries))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_to_textfile(str(path), registry)
