"""Capture and serve on one machine."""

import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from edge.capture.sources import source_profiles
from edge.capture.supervisor import Supervisor
from edge.config.site import SiteSettings
from edge.config.watcher import ConfigWatcher
from edge.errors import RadarEdgeError
from edge.outputs.periodic import every
from edge.outputs.result import Result
from edge.radar.step import range_bins_of
from edge.server.models import ServingModels
from edge.server.serve import Server


def run_site(
    path: Path, stop: threading.Event, on_results: Callable[[list[Result]], None] | None = None
) -> None:
    config = ConfigWatcher(path)
    with Server(config) as server, closing(Supervisor(path)) as supervisor:
        _check_sensors(config.settings, server.site.models)
        server.on_results = on_results or server.on_results
        supervisor.reconcile(config.settings)
        with every(0.5, lambda: supervisor.reconcile(config.settings), "Supervising capture"):
            server.run(stop)


def _check_sensors(site: SiteSettings, models: ServingModels) -> None:
    """So that a bad source is one error, and not a process that keeps restarting."""
    profiles = source_profiles(site)
    models.refresh(dict.fromkeys(site.sensors) | profiles)
    for name, profile in profiles.items():
        sensor = site.sensors[name]
        try:
            range_bins = range_bins_of(profile, sensor.max_range_m)
            models.model_for(name).check_covers(profile, range_bins, sensor.excluded_ranges_m)
            if keys := site.key_folder:
                keys.client_secret("sensors", name)
        except RadarEdgeError as error:
            raise RadarEdgeError(f"{name}: {error}") from error
