"""Recordings of ten seconds to an hour, through the command line and the Python API; and start-up."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Report, Table, verdict
from benchmarks.processes import RADAREDGE, Cost, measure_command
from benchmarks.workloads import PROFILES, TI_CONFIG, TI_MODEL_NOTE, Looped, frames_of, model_covering
from edge.radar import ChirpProfile
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from tests.sites import TestSite, wait_for
from tests.ti_files import wire_bytes

SHORT_S, MIDDLE_S, HOUR_S = 10, 360, 3600
_TI_PART_S = 2
_PYTHON = """import sys, edge
recording = edge.open_recording(sys.argv[1])
processor = edge.RdiProcessor(recording.profile)
for frame in recording:
    processor.process(frame)
"""


def run() -> Report:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        rows = [(name, *row) for name, profile in PROFILES.items() for row in _rows(profile, scratch)]
        starts = _start_up_rows(scratch)
    header = ["Profile", "Work", "Recording (s)", "Wall (s)", "Real time", "Peak memory (MB)", "Target"]
    return Report(
        "Replay and start-up",
        [
            "Simulated recordings in the page cache; wall time includes start-up. Those of the reference "
            "profile are MCAP. TI's are DCA1000 captures whose parts all link to one file, since an hour "
            f"is 113 GB. “Python” is `open_recording` and `RdiProcessor` on every frame. {TI_MODEL_NOTE}",
            Table(header, rows),
            "The median of five starts. The first count is the first that is known, in an occupied room.",
            Table(["From a fresh process", "Seconds", "Target"], starts),
        ],
    )


def _rows(profile: ChirpProfile, scratch: Path) -> Iterator[tuple]:
    model, reference = model_covering(profile, scratch), profile == REFERENCE_PROFILE
    write = _write_mcap if reference else _write_capture
    paths = {seconds: write(profile, seconds, scratch) for seconds in (SHORT_S, MIDDLE_S, HOUR_S)}
    costs = {s: measure_command("replay", path, "--json", "--model", model) for s, path in paths.items()}
    met = HOUR_S / costs[HOUR_S].wall_s >= 60 and costs[HOUR_S].peak_mb < 1.1 * costs[SHORT_S].peak_mb
    for seconds, cost in costs.items():
        judged = verdict("60×, constant memory", met) if reference and seconds == HOUR_S else ""
        yield _row("`replay`", seconds, cost, judged)
    for seconds in (SHORT_S, HOUR_S if reference else MIDDLE_S):
        yield _row("Python", seconds, measure_command("-c", _PYTHON, paths[seconds], program=sys.executable))
    for seconds in (SHORT_S, MIDDLE_S) if reference else (SHORT_S,):
        cost = measure_command("export", paths[seconds], "--out", scratch / "rdis.npy", "--force")
        yield _row("`export`", seconds, cost)


def _row(work: str, seconds: int, cost: Cost, judged: str = "") -> tuple:
    return work, seconds, f"{cost.wall_s:.2f}", f"{seconds / cost.wall_s:.1f}×", f"{cost.peak_mb:.0f}", judged


def _write_mcap(profile: ChirpProfile, seconds: int, scratch: Path) -> Path:
    write_recording(path := scratch / f"{seconds}" / "room.mcap", Looped(profile, seconds))
    return path


def _write_capture(profile: ChirpProfile, seconds: int, scratch: Path) -> Path:
    (folder := scratch / f"ti-{seconds}").mkdir()
    (folder / TI_CONFIG.name).write_bytes(TI_CONFIG.read_bytes())
    frames = frames_of(profile)[: round(_TI_PART_S / profile.frame_period_s)]
    first, *others = (folder / f"adc_data_{part}.bin" for part in range(seconds // _TI_PART_S))
    first.write_bytes(wire_bytes(np.stack([frame.samples for frame in frames]), profile.tx))
    for part in others:
        part.hardlink_to(first)
    return first


def _start_up_rows(scratch: Path) -> list[tuple]:
    short, hour = (scratch / f"{seconds}" / "room.mcap" for seconds in (SHORT_S, HOUR_S))
    cases = [
        ("`--help`", lambda: measure_command("--help").wall_s, 0.4),
        ("`info`, 10 s recording", lambda: measure_command("info", short).wall_s, 0.4),
        ("`info`, 1 h recording", lambda: measure_command("info", hour).wall_s, 0.4),
        ("`info`, 1 h TI capture", lambda: measure_command("info", scratch / f"ti-{HOUR_S}").wall_s, 0.4),
        ("`replay` to its first count, 1 h recording", lambda: _first_replayed_count_s(hour), 2),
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
