"""One serve process: a single live sensor, as many as it holds, and three times too many frames."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Report, Table, verdict
from benchmarks.load import FakeSensor, Phase, drive
from benchmarks.workloads import PROFILES, Looped, model_covering, rdis_of
from edge.radar import ChirpProfile
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.radar.step import STEP_S
from edge.recordings import write_recording
from edge.stream import CountMessage, Subscriber
from tests.sites import TestSite

RATE_HZ = round(1 / STEP_S)
SECONDS = 20


def run() -> Report:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        live = [_one_sensor(name, profile, scratch) for name, profile in PROFILES.items()]
        ladders = [_ladder(name, profile, scratch) for name, profile in PROFILES.items()]
        overload = _overload(ladders[0][1], scratch)
    most = " and ".join(f"{held} sensors ({name})" for name, (_, held) in zip(PROFILES, ladders, strict=True))
    return Report(
        "Serving",
        [
            "Simulated frames go over loopback TCP, with default settings.",
            "One sensor plays a recording for 40 s, without a driver. Latency runs from a frame to its "
            "count at a subscriber.",
            Table(["Profile", "CPU, both processes", "p50 (ms)", "p99 (ms)", "serve (MB)", "Targets"], live),
            f"Many sensors at {RATE_HZ} steps a second for {SECONDS} s, timed from packing to count. The "
            f"load generator shares the machine. With no drops and p99 under 25 ms, it held {most}.",
            Table(
                [
                    "Profile",
                    "Sensors",
                    "Dropped",
                    "p50 (ms)",
                    "p99 (ms)",
                    "serve's CPU",
                    "serve (MB)",
                    "Target",
                ],
                [row for rows, _ in ladders for row in rows],
            ),
            *overload,
        ],
    )


def _one_sensor(name: str, profile: ChirpProfile, scratch: Path) -> tuple:
    write_recording(scratch / "room.mcap", Looped(profile, 50), force=True)
    sensors = {"room": {"source": {"type": "recording", "path": str(scratch / "room.mcap")}}}
    model = str(model_covering(profile, scratch))
    with (
        TestSite(scratch / "one", sensors=sensors, model=model) as site,
        Subscriber(site.settings["counts"]) as reader,
    ):
        serve = psutil.Process(site.start("run").pid)
        reader.follow_counts()
        latencies_s, processes, started = [], [], None
        while len(latencies_s) < 40 * RATE_HZ:
            message = reader.receive(10)
            assert isinstance(message, CountMessage)
            if message.time_s >= 5:
                latencies_s.append(time.time() - message.utc_s)
                processes = processes or [serve, *serve.children()]
                started = started or (time.perf_counter(), _cpu_s(*processes))
        assert started
        share = (_cpu_s(*processes) - started[1]) / (time.perf_counter() - started[0])
        memory_mb = serve.memory_info().rss / 1e6
    p50_ms, p99_ms = np.percentile(latencies_s, [50, 99]) * 1e3
    checks = [verdict("5%", share < 0.05), verdict("5 ms", p99_ms < 5), verdict("200 MB", memory_mb < 200)]
    judged = "; ".join(checks) if profile == REFERENCE_PROFILE else ""
    return name, f"{share:.1%}", f"{p50_ms:.1f}", f"{p99_ms:.1f}", f"{memory_mb:.0f}", judged


@contextmanager
def _loaded(
    profile: ChirpProfile, count: int, scratch: Path
) -> Iterator[tuple[list[FakeSensor], Subscriber, psutil.Process]]:
    rdis_of(profile)
    settings = {"model": str(model_covering(profile, scratch)), "max_sensors": count}
    with (
        TestSite(Path(tempfile.mkdtemp(dir=scratch)), **settings) as site,
        Subscriber(site.settings["counts"]) as reader,
    ):
        serve = psutil.Process(site.start("serve").pid)
        frames = round(STEP_S / profile.frame_period_s)
        sensors = [FakeSensor(site, index, profile, frames) for index in range(count)]
        drive(sensors, reader.follow_counts(), RATE_HZ, 3)
        yield sensors, reader, serve


def _ladder(name: str, profile: ChirpProfile, scratch: Path) -> tuple[list[tuple], int]:
    rows, held = [], 0
    for count in (64, 96, 128, 160, 192, 256) if profile == REFERENCE_PROFILE else (4, 16, 24, 32, 48, 64):
        with _loaded(profile, count, scratch) as (sensors, reader, serve):
            cpu_s = _cpu_s(serve)
            phase = drive(sensors, reader, RATE_HZ, SECONDS)
            load = f"{(_cpu_s(serve) - cpu_s) / phase.seconds:.0%}", f"{serve.memory_info().rss / 1e6:.0f}"
        holds = not phase.dropped and phase.latency_ms(99) < 25 and phase.seconds < 1.02 * SECONDS
        judged = verdict("no drops, p99 25 ms", holds) if count == 64 and profile == REFERENCE_PROFILE else ""
        rows.append((name, count, phase.dropped, *_latencies(phase), *load, judged))
        if not holds:
            break
        held = count
    return rows, held


def _overload(capacity: int, scratch: Path) -> list[str | Table]:
    # Fewer sensors at a higher rate leave the generator enough of a core to keep the rate up.
    count, rows, phases, fairness, memories_mb = 32, [], [], [], []
    overload_hz = 3 * RATE_HZ * max(capacity, count) / count
    with _loaded(REFERENCE_PROFILE, count, scratch) as (sensors, reader, serve):
        # The frame log looks back 30 s, so its memory takes that long to fill.
        for name, rate_hz in [("Before", RATE_HZ), *[("Overload", overload_hz)] * 6, ("After", RATE_HZ)]:
            phase = drive(sensors, reader, rate_hz, 10)
            shares = [phase.counted_by_sensor[sensor.name] * count / phase.offered for sensor in sensors]
            phases.append(phase)
            fairness.append(min(shares) / max(shares))
            memories_mb.append(serve.memory_info().rss / 1e6)
            memory_mb = f"{memories_mb[-1]:.0f}"
            counted = f"{min(shares):.0%} to {max(shares):.0%}"
            rows.append(
                (name, f"{phase.offered / phase.seconds:.0f}", counted, *_latencies(phase), memory_mb)
            )
    middle, last, after = phases[3], phases[-2], phases[-1]
    bounded = memories_mb[-2] < 1.1 * memories_mb[3] and last.latency_ms(99) < 1.5 * middle.latency_ms(99)
    checks = [
        verdict("No sensor gets under 90% of the best share", min(fairness) >= 0.9),
        verdict(
            "From the third phase of overload to the last, memory grows under 10% and p99 under 50%", bounded
        ),
        verdict("Afterwards no drops, and p99 under 25 ms", not after.dropped and after.latency_ms(99) < 25),
    ]
    return [
        f"Overload: {count} reference sensors aim for three times the rate held above, in phases of 10 s.",
        Table(
            ["Phase", "Offered (steps/s)", "Counted, by sensor", "p50 (ms)", "p99 (ms)", "serve (MB)"], rows
        ),
        f"{'. '.join(checks)}.",
    ]


def _latencies(phase: Phase) -> tuple[str, str]:
    return f"{phase.latency_ms(50):.1f}", f"{phase.latency_ms(99):.1f}"


def _cpu_s(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)
