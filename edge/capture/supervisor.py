"""One capture process for each sensor with a source, kept running."""

import logging
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from edge.capture.sources import source_profiles
from edge.capture.watchdog import Watchdog
from edge.config.site import RecordingSource, SensorSettings, SiteSettings
from edge.config.watcher import ConfigWatcher

log = logging.getLogger(__name__)

_CAPTURED = {"source", "max_range_m"}

_MAX_BACK_OFF_S = 30.0
_STOP_WAIT_S = 8.0


@dataclass
class _Child:
    settings: tuple[object, ...]
    process: subprocess.Popen
    started_s: float
    back_off_s: float
    plays_once: bool
    restart_s: float | None = None

    @property
    def finished(self) -> bool:
        return self.plays_once and self.process.poll() == 0


class Supervisor:
    def __init__(self, config_path: Path) -> None:
        self._config_path = config_path
        self._children: dict[str, _Child] = {}

    def reconcile(self, site: SiteSettings) -> None:
        """Start, stop and restart processes to match `site`. Unchanged sensors are left alone."""
        wanted = {name: _capture_settings(sensor) for name, sensor in site.sensors.items() if sensor.source}
        self._stop([name for name, child in self._children.items() if wanted.get(name) != child.settings])
        now_s = time.monotonic()
        for name in wanted:
            if (child := self._children.get(name)) is None:
                self._start(site, name, back_off_s=1.0)
            elif child.process.poll() is not None and not child.finished and child.restart_s is None:
                if now_s - child.started_s > 2 * _MAX_BACK_OFF_S:
                    child.back_off_s = 1.0
                child.restart_s = now_s + child.back_off_s
                log.warning("%s: capture stopped, and starts again in %g s", name, child.back_off_s)
            elif child.restart_s is not None and now_s >= child.restart_s:
                self._stop([name])
                self._start(site, name, min(2 * child.back_off_s, _MAX_BACK_OFF_S))

    @property
    def finished(self) -> bool:
        return all(child.finished for child in self._children.values())

    def close(self) -> None:
        self._stop(list(self._children))

    def _start(self, site: SiteSettings, name: str, back_off_s: float) -> None:
        # -P keeps a folder named `edge` in the working directory from shadowing the package.
        command = [
            sys.executable,
            "-P",
            "-m",
            "edge",
            "capture",
            f"--config={self._config_path}",
            f"--sensor={name}",
        ]
        # The pipe closes however we end, so no capture outlives us and holds its board.
        process = subprocess.Popen(
            [*command, "--supervised"], stdin=subprocess.PIPE, bufsize=0, start_new_session=True
        )
        assert process.stdin is not None
        # It gets the settings in force, since the file may by now be broken or ahead of them.
        with suppress(BrokenPipeError):  # it has died already, and will be started again
            own = site.model_dump_json(include={"stream": True, "keys": True, "sensors": {name: _CAPTURED}})
            process.stdin.write(own.encode() + b"\n")
        sensor = site.sensors[name]
        plays_once = isinstance(sensor.source, RecordingSource) and not sensor.source.loop
        self._children[name] = _Child(
            _capture_settings(sensor), process, time.monotonic(), back_off_s, plays_once
        )

    def _stop(self, names: list[str]) -> None:
        processes = [self._children.pop(name).process for name in names]
        for process in processes:
            assert process.stdin is not None
            process.stdin.close()
        deadline_s = time.monotonic() + _STOP_WAIT_S
        for process in processes:
            try:
                process.wait(max(0.1, deadline_s - time.monotonic()))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def supervise(config: ConfigWatcher, stop: threading.Event) -> None:
    """Capture every sensor with a source, until `stop` or until all are recordings that have ended."""
    source_profiles(config.settings)  # a bad source is then one error, not a process that keeps restarting
    watchdog = Watchdog()
    with closing(Supervisor(config.path)) as supervisor:
        while True:
            config.poll()
            supervisor.reconcile(config.settings)
            watchdog.beat()
            if stop.wait(0.5) or supervisor.finished:
                return


def _capture_settings(sensor: SensorSettings) -> tuple[object, ...]:
    return sensor.source, sensor.max_range_m
