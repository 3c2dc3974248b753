"""Capture and serve on one machine."""

import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.service.config_watcher import ConfigWatcher
from edge.service.engine import Counted
from edge.service.periodic import every
from edge.service.serve import Server
from edge.service.sources import source_profile
from edge.service.supervisor import Supervisor


def run_site(
    path: Path, stop: threading.Event, on_counted: Callable[[list[Counted]], None] | None = None
) -> None:
    config = ConfigWatcher(path)
    with Server(config) as server, closing(Supervisor(path)) as supervisor:
        # Checked here, so that a bad source is one error and not a process that keeps restarting.
        for name, sensor in config.settings.sensors.items():
            if sensor.source:
                try:
                    profile = source_profile(sensor.source)
                    server.site.models.model_for(name).check_covers(
                        profile, profile.range_bins_within(sensor.max_range_m), sensor.excluded_ranges_m
                    )
                    if keys := config.settings.key_folder:
                        keys.client_secret("sensors", name)
                except RadarEdgeError as error:
                    raise RadarEdgeError(f"{name}: {error}") from error
        server.on_counted = on_counted or server.on_counted
        supervisor.reconcile(config.settings)
        with every(0.5, lambda: supervisor.reconcile(config.settings), "Supervising capture"):
            server.run(stop)
