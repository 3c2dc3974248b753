"""The Prometheus metrics that counting and SAR share."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily

_BUCKETS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300)


def stage_latency(registry: CollectorRegistry) -> Histogram:
    disable_created_metrics()
    return Histogram(
        "radaredge_stage_latency_seconds",
        "Time that a frame or scene spent in each stage.",
        ["stage"],
        buckets=_BUCKETS_S,
        registry=registry,
    )


def model_info(models: Iterable[tuple[str, str, str, str]]) -> GaugeMetricFamily:
    """Each model is (task, identity, provider, sensor); the sensor is empty for a default model."""
    family = GaugeMetricFamily(
        "radaredge_model_info",
        "The model in use, and where it runs.",
        labels=["task", "model", "provider", "sensor"],
    )
    for labels in models:
        family.add_metric(labels, 1)
    return family
