"""From a fresh process to its first answer."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Report, Table, verdict
from benchmarks.long_recordings import write_looped
from benchmarks.processes import RADAREDGE, measure_command
from benchmarks.workloads import TI_PROFILE
from edge.radar.bgt60 import REFERENCE_PROFILE
from tests.sites import TestSite, wait_for


def run() -> Report:
    with tempfile.TemporaryDirectory() as folder:
        rows = _start_up_rows(Path(folder))
    return Report(
        "Start-up",
        [
            "Each figure is the median of five starts on simulated recordings of an occupied room, with "
            "the bytecode compiled.",
            Table(["From a fresh process", "Seconds", "Target"], rows),
        ],
    )


def _start_up_rows(scratch: Path) -> list[tuple]:
    short, long = (write_looped(REFERENCE_PROFILE, seconds, scratch) for seconds in (10, 600))
    capture = write_looped(TI_PROFILE, 3600, scratch).parent
    cases = [
        ("`--help`", lambda: measure_command("--help").wall_s, 0.3),
        ("`info`, 10 s recording", lambda: measure_command("info", short).wall_s, 0.3),
        ("`info`, 10 min recording", lambda: measure_command("info", long).wall_s, 0.3),
        ("`info`, 1 h TI capture in 1,800 parts", lambda: measure_command("info", capture).wall_s, 0.3),
        ("`replay` to its first count, 10 min recording", lambda: _first_replayed_count_s(long), 2),
        ("`run` to its first count in `/metrics`", lambda: _first_served_count_s(short, scratch), 2),
    ]
    medians = [(name, statistics.median(case() for _ in range(5)), limit_s) for name, case, limit_s in cases]
    return [(name, f"{s:.2f}", verdict(f"under {limit_s} s", s < limit_s)) for name, s, limit_s in medians]


def _first_replayed_count_s(path: Path) -> float:
    started_s = time.perf_counter()
    with subprocess.Popen([RADAREDGE, "replay", path, "--json"], stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout or () if b'"count":null' not in line)
        process.kill()
        return time.perf_counter() - started_s


def _first_served_count_s(path: Path, scratch: Path) -> float:
    source = {"type": "recording", "path": str(path)}
    with TestSite(scratch / "site", sensors={"room": {"source": source}}) as site:
        started_s = time.perf_counter()
        site.start("run")
        wait_for(lambda: site.metric("people"))
        return time.perf_counter() - started_s
