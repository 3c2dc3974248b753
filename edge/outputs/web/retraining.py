"""How far labelling has come, and `radaredge retrain` as the page starts it."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from importlib.util import find_spec

import msgspec
from starlette.requests import Request

from edge.clips.survey import Survey
from edge.config.watcher import ConfigWatcher
from edge.errors import RadarEdgeError
from edge.outputs.site_view import SiteView
from edge.outputs.web.json_routes import json_route
from edge.outputs.web.rate_limit import RateLimiter
from edge.runtime.store import is_model

# -P keeps a folder named `edge` in the working directory from shadowing the package.
RETRAIN_COMMAND = (sys.executable, "-P", "-m", "edge", "retrain")

# What `retrain` asks of a sensor, so that it can hold out a part of two different counts.
_COUNTS_NEEDED, _SECONDS_NEEDED, _LABELS_NEEDED = 2, 120, 5
_KEPT_LINES = 200
_FRESH_S = 1.0


class RetrainRun:
    """One run of `retrain`, in a process of its own, at a lower priority than counting."""

    def __init__(self, arguments: list[str]) -> None:
        self._started_utc_s = time.time()
        self._ended_utc_s: float | None = None
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._stopped = False
        self._process = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            process_group=0,
        )
        os.setpriority(os.PRIO_PGRP, self._process.pid, 19)
        threading.Thread(target=self._follow, name="retrain", daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self._ended_utc_s is None

    def stop(self) -> None:
        if self.is_running:
            self._stopped = True
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)  # its workers too

    def view(self) -> dict[str, object]:
        ended = "finished" if self._process.returncode == 0 else "stopped" if self._stopped else "failed"
        return {
            "state": "running" if self.is_running else ended,
            "started_utc_s": self._started_utc_s,
            "elapsed_s": round((self._ended_utc_s or time.time()) - self._started_utc_s),
            "output": list(self._lines),
        }

    def _follow(self) -> None:
        with self._process:
            for line in self._process.stdout or ():
                self._lines.append(line.rstrip())
        self._ended_utc_s = time.time()


class RetrainingApi:
    def __init__(self, site: SiteView, config: ConfigWatcher, disk: RateLimiter) -> None:
        self._site, self._config, self._disk = site, config, disk
        self._arguments = ["-c", str(config.path.absolute())]
        self._has_trainer = all(map(find_spec, ("trainer", "torch")))
        self._run: RetrainRun | None = None
        self.routes = [
            json_route("GET", "/api/labels/progress", self._progress),
            json_route("GET", "/api/retrain", self._state),
            json_route("POST", "/api/retrain", self._start),
            json_route("POST", "/api/retrain/stop", self._stop),
        ]

    def close(self) -> None:
        if self._run:
            self._run.stop()

    async def _progress(self, _: Request) -> bytes:
        log = self._site.need_log()
        return await self._disk.answer(
            "progress", _FRESH_S, lambda: progress_of(Survey(log.path, log.folder))
        )

    async def _state(self, _: Request) -> bytes:
        return msgspec.json.encode(
            {
                "command": shlex.join(["radaredge", "retrain", *self._arguments]),
                "obstacle": self._obstacle(),
                "run": self._run and self._run.view(),
            }
        )

    async def _start(self, request: Request) -> bytes:
        """Nothing of the request reaches the command. While a run goes on, it starts no second one."""
        if obstacle := self._obstacle():
            raise RadarEdgeError(obstacle)
        if not (self._run and self._run.is_running):
            self._run = RetrainRun([*RETRAIN_COMMAND, *self._arguments])
        return await self._state(request)

    async def _stop(self, request: Request) -> bytes:
        self.close()
        return await self._state(request)

    def _obstacle(self) -> str | None:
        settings = self._config.settings
        if settings.log is None:
            return "The frame log is off, so there is nothing to learn from."
        if settings.model is None or is_model(settings.model):
            return "New versions need a folder. Make an empty one, and give it as “model” in the site's file."
        if not self._has_trainer:
            return "The trainer is not installed here. Install the “train” extra, then run this command."
        return None


def progress_of(survey: Survey) -> dict[str, object]:
    logged_s: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    usable = [label for label in survey.labels if survey.status(label) == "usable"]
    for label in usable:
        logged_s[label.sensor][label.count].append(survey.logged_s(label))
    sensors = []
    for name, own in logged_s.items():
        counts = [_count_labels(count, own[count]) for count in sorted(own)]
        missing = max(0, _COUNTS_NEEDED - sum(each["progress"] == 1 for each in counts))
        sensors.append({"name": name, "counts": counts, "counts_missing": missing})
    needed = {"counts": _COUNTS_NEEDED, "logged_s": _SECONDS_NEEDED, "labels": _LABELS_NEEDED}
    return {"labels": len(survey.labels), "usable": len(usable), "needed": needed, "sensors": sensors}


def _count_labels(count: int, logged_s: list[float]) -> dict[str, float]:
    """A sensor's usable labels of one count. `progress` reaches 1 once they are enough."""
    progress = min(1.0, max(sum(logged_s) / _SECONDS_NEEDED, len(logged_s) / _LABELS_NEEDED))
    return {"count": count, "labels": len(logged_s), "logged_s": round(sum(logged_s)), "progress": progress}
