"""A million frames through one serve while things go wrong around it."""

import itertools
import random
import resource
import shutil
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import msgspec
import psutil

from benchmarks.harness import Report, Table, verdict
from benchmarks.load import FakeSensor
from benchmarks.workloads import POINT_PROFILE
from edge.config.site import load_site, rooms_folder_of
from edge.counting import SHIPPED_MODEL
from edge.outputs.history.store import HistoryStore
from edge.outputs.site_view import DROP_REASONS
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.runtime import ModelStore
from edge.runtime.card import read_card, write_card
from edge.stream import StepSender
from tests.sites import TestSite, wait_for

ROUNDS = 100
FRAMES_PER_ROUND = 10_000
# Each room has a sensor of each kind, on opposite walls.
ROOMS = 4
PROFILES = (REFERENCE_PROFILE, POINT_PROFILE) * ROOMS
SENSORS = len(PROFILES)
FAULTS = ("capture restart", "message loss", "frame loss", "clock step", "full disk", "model swap", "burst")
SERVE_RESTART_ROUNDS = (2, 5)


def run(rounds: int = ROUNDS, frames_per_round: int = FRAMES_PER_ROUND) -> Report:
    with tempfile.TemporaryDirectory() as folder:
        store = ModelStore(Path(folder) / "models")
        versions = [store.add(_renamed_model(Path(folder) / name)) for name in "ab"]
        eager_log = {"clips_per_hour": 36_000, "samples_per_hour": 3600, "budget_mb": 50}
        with TestSite(Path(folder), model=str(store.root), log=eager_log, **_rooms()) as site:
            soak = _Soak(site, store, versions)
            for index, fault in zip(range(rounds), itertools.cycle(FAULTS)):
                soak.round("serve restart" if index in SERVE_RESTART_ROUNDS else fault, frames_per_round)
            soak.add_totals()
            wait_for(lambda: site.metric("history_failing") == 0)
            in_history = HistoryStore(rooms_folder_of(load_site(site.path), site.path)).rooms()
    return _report(soak, len(in_history))


def _renamed_model(folder: Path) -> Path:
    shutil.copytree(SHIPPED_MODEL, folder)
    write_card(folder, msgspec.structs.replace(read_card(folder), name=folder.name))
    return folder


def _rooms() -> dict[str, dict]:
    room = {
        "outline_m": [[0, 0], [8, 0], [8, 7], [0, 7]],
        "zones": {"desks": [[0, 3], [8, 3], [8, 7], [0, 7]]},
        "doors": {"main": [[0, 1], [0, 2]]},
    }
    mounts = [{"x_m": 4, "y_m": 0, "height_m": 2}, {"x_m": 4, "y_m": 7, "height_m": 2, "facing_deg": 180}]
    return {
        "rooms": {f"office{index}": room for index in range(ROOMS)},
        "sensors": {f"room{n}": {"room": f"office{n // 2}", "mount": mounts[n % 2]} for n in range(SENSORS)},
    }


class _Soak:
    def __init__(self, site: TestSite, store: ModelStore, versions: list[str]) -> None:
        self.totals = Counter[str]()
        self.faults = Counter[str]()
        self.usage: list[tuple[float, int]] = []
        self._site, self._store, self._versions = site, store, itertools.cycle(versions)
        self._random = random.Random(0)
        self._serve = psutil.Process(site.start("serve").pid)
        self._sensors = [FakeSensor(site, index, profile) for index, profile in enumerate(PROFILES)]
        self._begin_streams(self._sensors)

    def round(self, fault: str, frames: int) -> None:
        self.faults[fault] += 1
        victim = self._random.choice(self._sensors)
        self._inject(fault, victim)
        for index in range(frames // victim.frames_per_step):
            sensor = self._sensors[index % SENSORS]
            if fault == "frame loss" and self._random.random() < 0.01:
                sensor.step_number += 1
                self.totals["lost before capture"] += sensor.frames_per_step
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
        self.totals["offered"] = sum(sensor.offered_frames for sensor in self._sensors)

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
            sensor.sender = StepSender(sensor.link, sensor.profile, live=True)
            sensor.offer()
            self._settle(sensor)

    def _settle(self, sensor: FakeSensor) -> None:
        while sensor.sender.unanswered:
            sensor.sender.exchange(0.01)


def _report(soak: _Soak, rooms_in_history: int) -> Report:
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
        ("Rooms in the history", rooms_in_history, verdict("all", rooms_in_history == ROOMS)),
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
            f"{ROOMS} rooms, each with a zone, a door, a simulated reference sensor and a point sensor, "
            f"send as fast as serve answers. Each round has one fault: {faults}. The memory figures are of "
            "one process.",
            Table(["Measure", "Value", "Target"], rows),
        ],
    )
