"""A million frames through one serve while things go wrong around it."""

import itertools
import random
import resource
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.harness import Report, Table, verdict
from benchmarks.load import FakeSensor
from benchmarks.workloads import model_covering
from edge.outputs.site_view import DROP_REASONS
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.runtime import ModelStore
from edge.stream import StepSender
from tests.sites import TestSite, wait_for

ROUNDS = 100
FRAMES_PER_ROUND = 10_000
SENSORS = 8
FAULTS = ("capture restart", "message loss", "frame loss", "clock step", "full disk", "model swap", "burst")
SERVE_RESTART_ROUNDS = (2, 5)


def run(rounds: int = ROUNDS, frames_per_round: int = FRAMES_PER_ROUND) -> Report:
    with tempfile.TemporaryDirectory() as folder:
        store = ModelStore(Path(folder) / "models")
        versions = [store.add(model_covering(REFERENCE_PROFILE, Path(folder), name)) for name in "ab"]
        eager_log = {"clips_per_hour": 36_000, "samples_per_hour": 3600, "budget_mb": 50}
        with TestSite(Path(folder), model=str(store.root), log=eager_log) as site:
            soak = _Soak(site, store, versions)
            for index, fault in zip(range(rounds), itertools.cycle(FAULTS)):
                soak.round("serve restart" if index in SERVE_RESTART_ROUNDS else fault, frames_per_round)
            soak.add_totals()
    return _report(soak)


class _Soak:
    def __init__(self, site: TestSite, store: ModelStore, versions: list[str]) -> None:
        self.totals = Counter[str]()
        self.faults = Counter[str]()
        self.usage: list[tuple[float, int]] = []
        self._site, self._store, self._versions = site, store, itertools.cycle(versions)
        self._random = random.Random(0)
        self._serve = psutil.Process(site.start("serve").pid)
        self._sensors = [FakeSensor(site, index, REFERENCE_PROFILE) for index in range(SENSORS)]
        self._begin_streams(self._sensors)

    def round(self, fault: str, frames: int) -> None:
        self.faults[fault] += 1
        victim = self._random.choice(self._sensors)
        self._inject(fault, victim)
        for index in range(frames):
            sensor = self._sensors[index % SENSORS]
            if fault == "frame loss" and self._random.random() < 0.01:
                sensor.number += 1
                self.totals["lost before capture"] += 1
            while sensor.sender.unanswered >= 3 and not (fault == "burst" and sensor is victim):
                sensor.sender.exchange(0.01)
            for _ in range(5 if fault == "burst" and sensor is victim else 1):
                sensor.offer()
        vars(victim.link).pop("send", None)
        self._serve.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        # A last frame that arrives shows serve every gap before it.
        for sensor in self._sensors:
            self._settle(sensor)
            sensor.offer()
            self._settle(sensor)
        self.usage.append((self._serve.memory_info().rss / 1e6, self._serve.num_fds()))

    def add_totals(self) -> None:
        metric = self._site.metric
        self.totals["counted"] += int(metric("frames_counted_total"))
        for reason in DROP_REASONS:
            self.totals[reason] += int(metric("frames_dropped_total", reason=reason))
        self.totals["clips"] += int(metric("log_clips_total"))
        self.totals["failed clips"] += int(metric("log_clips_skipped_total", cause="disk"))
        self.totals["offered"] = sum(sensor.offered for sensor in self._sensors)

    def _inject(self, fault: str, victim: FakeSensor) -> None:
        if fault == "serve restart":
            self.add_totals()
            self._serve.kill()
            self._serve.wait()
            self._serve = psutil.Process(self._site.start("serve").pid)
            self._begin_streams(self._sensors)
        elif fault == "capture restart":
            victim.link.close()
            victim.link = self._site.link(victim.name)
            wait_for(lambda: not self._site.metric("sensor_up", sensor=victim.name))
            self._begin_streams([victim])
        elif fault == "message loss":
            send = victim.link.send
            vars(victim.link)["send"] = lambda parts: self._random.random() < 0.02 or send(parts)
        elif fault == "clock step":
            victim.clock_offset_s = self._random.choice([-3600, -5, 0, 5, 3600])
        elif fault == "full disk":
            self._serve.rlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
        elif fault == "model swap":
            self._store.deploy(next(self._versions))

    def _begin_streams(self, sensors: list[FakeSensor]) -> None:
        time.sleep(1.5)  # the links find the new serve
        for sensor in sensors:
            sensor.sender = StepSender(sensor.link, REFERENCE_PROFILE, live=True)
            sensor.offer()
            self._settle(sensor)

    def _settle(self, sensor: FakeSensor) -> None:
        while sensor.sender.unanswered:
            sensor.sender.exchange(0.01)


def _report(soak: _Soak) -> Report:
    totals, span = soak.totals, max(1, len(soak.usage) // 5)
    dropped = sum(totals[reason] for reason in DROP_REASONS)
    missing = totals["offered"] + totals["lost before capture"] - totals["counted"] - dropped
    early, late = (
        [statistics.median(values) for values in zip(*part, strict=True)]
        for part in (soak.usage[span : 2 * span], soak.usage[-span:])
    )
    faults = ", ".join(f"{name} ({times})" for name, times in soak.faults.items())
    rows = [
        ("Frames offered", f"{totals['offered']:,}", ""),
        ("Frames lost before capture", f"{totals['lost before capture']:,}", ""),
        ("Counted", f"{totals['counted']:,}", ""),
        ("Dropped", ", ".join(f"{totals[reason]:,} {reason}" for reason in DROP_REASONS), ""),
        ("Unaccounted for", missing, verdict("none", missing == 0)),
        ("Clips written; refused by the disk", f"{totals['clips']:,}; {totals['failed clips']:,}", ""),
        (
            "Memory (MB), second and last fifth",
            f"{early[0]:.0f}, {late[0]:.0f}",
            verdict("within 5%", late[0] < 1.05 * early[0]),
        ),
        (
            "Descriptors, second and last fifth",
            f"{early[1]:.0f}, {late[1]:.0f}",
            verdict("no growth", late[1] <= early[1]),
        ),
    ]
    return Report(
        "Soak",
        [
            f"{SENSORS} simulated reference sensors send as fast as serve answers, with one fault a round: "
            f"{faults}. The memory figures are of one process.",
            Table(["Measure", "Value", "Target"], rows),
        ],
    )
