"""Capture and serve on one machine."""

import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.service.config import SiteSettings
from edge.service.config_watcher import ConfigWatcher
from edge.service.engine import Counted
from edge.service.models import ServingModels
from edge.service.periodic import every
from edge.service.serve import Server
from edge.service.sources import source_profiles
from edge.service.supervisor import Supervisor


def run_site(
    path: Path, stop: threading.Event, on_counted: Callable[[list[Counted]], None] | None = None
) -> None:
    config = ConfigWatcher(path)
    with Server(config) as server, closing(Supervisor(path)) as supervisor:
        _check_sensors(config.settings, server.site.models)
        server.on_counted = on_counted or server.on_counted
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
            range_bins = profile.range_bins_within(sensor.max_range_m)
            models.model_for(name).check_covers(profile, range_bins, sensor.excluded_ranges_m)
            if keys := site.key_folder:
                keys.client_secret("sensors", name)
        except RadarEdgeError as error:
            raise RadarEdgeError(f"{name}: {error}") from error
