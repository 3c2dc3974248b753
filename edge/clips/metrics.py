"""What the frame log tells Prometheus. A scrape never touches the disk."""

from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edge.clips.clip import REASONS
from edge.clips.folder import ClipFolder

SKIP_CAUSES = ("duplicate", "budget", "disk", "erased", "invalid")


def log_metrics(
    folder: ClipFolder,
    written: Mapping[str, int],
    skipped: Mapping[str, int],
    frames_shed: int,
    failing: bool,
) -> Iterator[Metric]:
    usage = folder.usage
    stored = GaugeMetricFamily("radaredge_log_bytes", "Bytes of clips on disk", labels=["kind"])
    stored.add_metric(["labelled"], usage.labelled_bytes)
    stored.add_metric(["unlabelled"], usage.unlabelled_bytes)
    yield stored
    yield GaugeMetricFamily("radaredge_log_budget_bytes", "The log's disk budget", folder.budget_bytes)
    full = usage.labelled_bytes + usage.largest_bytes > folder.budget_bytes
    yield GaugeMetricFamily("radaredge_log_full", "1 when labelled clips leave no room for another", full)
    yield GaugeMetricFamily("radaredge_log_failing", "1 from a failed write until the next good one", failing)
    kept = CounterMetricFamily("radaredge_log_clips", "Clips written", labels=["reason"])
    for reason in REASONS:
        kept.add_metric([reason], written.get(reason, 0))
    yield kept
    lost = CounterMetricFamily("radaredge_log_clips_skipped", "Clips not written", labels=["cause"])
    for cause in SKIP_CAUSES:
        lost.add_metric([cause], skipped.get(cause, 0))
    yield lost
    yield CounterMetricFamily("radaredge_log_frames_shed", "Frames that the log had no time for", frames_shed)
