"""One serve process: a single sensor, as many as it holds, its HTTP API meanwhile, and far too many steps."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.harness import Report, Table, verdict
from benchmarks.load import RATE_HZ, FakeSensor, Phase, drive
from benchmarks.workloads import NAMES, POINT_PROFILE, TI_ROOM_PROFILE, Looped, steps_of
from edge.radar import Profile
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from edge.stream import CountMessage, Subscriber
from tests.sites import TestSite

TARGET_SENSORS = {REFERENCE_PROFILE: 128, TI_ROOM_PROFILE: 48, POINT_PROFILE: 200}
MAX_P99_MS = 100
PATHS = ("/", "/metrics", "/api/sensors", "/api/history?sensor=room0", "/api/maps?sensor=room0")
_SHARES_OF_TARGET = (1, 0.75, 0.5, 0.25)


class _Loaded(NamedTuple):
    site: TestSite
    serve: psutil.Process
    sensors: list[FakeSensor]
    reader: Subscriber

    def drive(self, seconds: float, rate_hz: float = RATE_HZ) -> Phase:
        return drive(self.sensors, self.reader, rate_hz, seconds)


def run(seconds: float = 15, targets: dict[Profile, int] = TARGET_SENSORS) -> Report:
    ladders = [row for profile, target in targets.items() for row in _ladder(profile, target, seconds)]
    with _loaded(REFERENCE_PROFILE, max(1, targets[REFERENCE_PROFILE] // 4), seconds) as loaded:
        http, overload = _http(loaded, seconds / 2), _overload(loaded, seconds / 2)
    return Report(
        "Serving",
        [
            _one_sensor(seconds),
            f"Simulated rooms of three people send {RATE_HZ} steps a second for {seconds:g} s, over loopback "
            "TCP with default settings. Latency runs from packing to the count at a subscriber. The senders "
            "share the machine, and their number falls from the target until serve holds them.",
            Table(
                ["Profile", "Sensors", "Dropped", "p50 (ms)", "p99 (ms)", "serve's CPU", "MB", "Target"],
                ladders,
            ),
            http,
            overload,
        ],
    )


def _one_sensor(seconds: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        write_recording(path := Path(folder) / "room.mcap", Looped(REFERENCE_PROFILE, seconds + 10))
        site = TestSite(path.parent, sensors={"room": {"source": {"type": "recording", "path": str(path)}}})
        with site, Subscriber(site.settings["counts"]) as reader:
            serve = psutil.Process(site.start("run").pid)
            reader.follow_counts()
            _next_latencies_s(reader, 3 * RATE_HZ)
            processes = [serve, *serve.children()]
            started_s, cpu_s = time.perf_counter(), _cpu_s(*processes)
            p99_ms = np.percentile(_next_latencies_s(reader, round(seconds * RATE_HZ)), 99) * 1e3
            share = (_cpu_s(*processes) - cpu_s) / (time.perf_counter() - started_s)
            return (
                f"`run` with one reference sensor, played from a recording, takes {share:.1%} of a core. Its "
                f"serve takes {_memory_mb(serve):.0f} MB, and p99 from frame to count is {p99_ms:.1f} ms."
            )


def _next_latencies_s(reader: Subscriber, counts: int) -> list[float]:
    latencies_s: list[float] = []
    while len(latencies_s) < counts:
        message = reader.receive(10)
        assert isinstance(message, CountMessage)
        if message.frame:
            latencies_s.append(time.time() - message.utc_s)
    return latencies_s


@contextmanager
def _loaded(profile: Profile, count: int, warm_up_s: float) -> Iterator[_Loaded]:
    steps_of(profile)
    with (
        tempfile.TemporaryDirectory() as folder,
        TestSite(Path(folder), max_sensors=count) as site,
        Subscriber(site.settings["counts"]) as reader,
    ):
        serve = psutil.Process(site.start("serve").pid)
        sensors = [FakeSensor(site, index, profile) for index in range(count)]
        loaded = _Loaded(site, serve, sensors, reader.follow_counts())
        loaded.drive(min(warm_up_s, 12))  # until each sensor's history is full
        yield loaded


def _ladder(profile: Profile, target: int, seconds: float) -> Iterator[tuple]:
    for count in (max(1, round(target * share)) for share in _SHARES_OF_TARGET):
        with _loaded(profile, count, seconds) as loaded:
            cpu_s = _cpu_s(loaded.serve)
            phase = loaded.drive(seconds)
            usage = f"{(_cpu_s(loaded.serve) - cpu_s) / phase.seconds:.0%}", f"{_memory_mb(loaded.serve):.0f}"
        holds = _holds(phase) and phase.seconds < 1.02 * seconds
        judged = verdict(f"no drops, p99 {MAX_P99_MS} ms", holds) if count == target else ""
        latencies = (f"{phase.latency_ms(percentile):.1f}" for percentile in (50, 99))
        yield NAMES[profile], count, phase.dropped, *latencies, *usage, judged
        if holds:
            return


def _http(loaded: _Loaded, seconds: float) -> str:
    times_s: dict[str, list[float]] = {path: [] for path in PATHS}
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(loaded.drive, seconds)
        while not load.done():
            for path, own in times_s.items():
                own.append(loaded.site.http.get(path).raise_for_status().elapsed.total_seconds())
            time.sleep(0.5)
        load.result()
    medians = (
        f"`{path.partition('?')[0]}` {statistics.median(own) * 1e3:.0f}" for path, own in times_s.items()
    )
    return (
        f"With {len(loaded.sensors)} reference sensors, a median request takes, in ms: {', '.join(medians)}."
    )


def _overload(loaded: _Loaded, seconds: float) -> str:
    # Few sensors at a high rate leave the senders enough of a core to keep the rate up.
    phase = loaded.drive(seconds, 12 * RATE_HZ)
    counted = [phase.counted_by_sensor[sensor.name] for sensor in loaded.sensors]
    loaded.drive(2)
    return (
        f"Offered {phase.offered / phase.seconds:.0f} steps a second, it counts "
        f"{sum(counted) / phase.offered:.0%} with p99 at {phase.latency_ms(99):.0f} ms. "
        f"{verdict('No sensor gets under 90% of the best share', min(counted) >= 0.9 * max(counted))}. "
        f"{verdict('It has recovered 2 s later', _holds(loaded.drive(seconds)))}."
    )


def _holds(phase: Phase) -> bool:
    return not phase.dropped and phase.latency_ms(99) < MAX_P99_MS


def _cpu_s(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _memory_mb(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6
