"""The command line, from a fresh process: start-up, replay and export."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import Report, Table, verdict
from benchmarks.workloads import PROFILES, TI_MODEL_NOTE, Looped, model_covering
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from tests.sites import TestSite, wait_for

COMMAND = str(Path(sys.executable).with_name("radaredge"))


def run() -> Report:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name, profile in PROFILES.items():
            model, reference = model_covering(profile, scratch), profile == REFERENCE_PROFILE
            peaks_mb = []
            for seconds in (10, 360, 3600) if reference else (10, 100):
                path = scratch / f"{seconds}" / "room.mcap"
                write_recording(path, Looped(profile, seconds), force=True)
                wall_s, peak_mb = measure_command("replay", path, "--json", "--model", model)
                peaks_mb.append(peak_mb)
                met = seconds / wall_s >= 60 and peak_mb < 1.1 * peaks_mb[0]
                judged = verdict("60×, constant memory", met) if seconds == 3600 else ""
                rows.append(
                    (
                        name,
                        "replay",
                        seconds,
                        f"{wall_s:.2f}",
                        f"{seconds / wall_s:.1f}×",
                        f"{peak_mb:.0f}",
                        judged,
                    )
                )
            wall_s, peak_mb = measure_command(
                "export", scratch / "10/room.mcap", "--out", scratch / "rdis.npy", "--force"
            )
            rows.append((name, "export", 10, f"{wall_s:.2f}", f"{10 / wall_s:.1f}×", f"{peak_mb:.0f}", ""))
            if reference:
                starts = _start_up_rows(scratch)
    return Report(
        "Replay and start-up",
        [
            "Simulated MCAP recordings in the page cache; wall time includes start-up. An hour of the TI "
            f"profile would be 113 GB, so its long case is 100 s. {TI_MODEL_NOTE}",
            Table(
                [
                    "Profile",
                    "Command",
                    "Recording (s)",
                    "Wall (s)",
                    "Real time",
                    "Peak memory (MB)",
                    "Target",
                ],
                rows,
            ),
            "The median of five starts. The first count is the first that is known, in an occupied room.",
            Table(["From a fresh process", "Seconds", "Target"], starts),
        ],
    )


def measure_command(*arguments: object) -> tuple[float, float]:
    started_s, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(
        [COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"radaredge {arguments} failed")
    return time.perf_counter() - started_s, peak_bytes / 1e6


def _start_up_rows(scratch: Path) -> list[tuple]:
    hour = scratch / "3600/room.mcap"
    cases = [
        ("`--help`", lambda: measure_command("--help")[0], 0.4),
        ("`info`, 10 s recording", lambda: measure_command("info", scratch / "10/room.mcap")[0], 0.4),
        ("`info`, 1 h recording", lambda: measure_command("info", hour)[0], 0.4),
        ("`replay` to its first count, 1 h recording", lambda: _first_replayed_count_s(hour), 2),
        ("`run` to its first count in `/metrics`", lambda: _first_served_count_s(scratch), 2),
    ]
    medians = [(name, statistics.median(case() for _ in range(5)), limit_s) for name, case, limit_s in cases]
    return [(name, f"{s:.2f}", verdict(f"under {limit_s} s", s < limit_s)) for name, s, limit_s in medians]


def _first_replayed_count_s(path: Path) -> float:
    started_s = time.perf_counter()
    with subprocess.Popen([COMMAND, "replay", path, "--json"], stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout or () if b'"count":null' not in line)
        process.kill()
        return time.perf_counter() - started_s


def _first_served_count_s(scratch: Path) -> float:
    source = {"type": "recording", "path": str(scratch / "10/room.mcap")}
    with TestSite(scratch / "site", sensors={"room": {"source": source}}) as site:
        started_s = time.perf_counter()
        site.start("run")
        wait_for(lambda: site.metric("people"))
        return time.perf_counter() - started_s
