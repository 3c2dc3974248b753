"""Recordings of ten seconds to an hour, through the command line and the Python API."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Report, Table, verdict
from benchmarks.long_recordings import write_looped
from benchmarks.processes import Cost, measure_command
from benchmarks.workloads import PROFILES, model_covering
from edge.radar import ChirpProfile
from edge.radar.bgt60 import REFERENCE_PROFILE

SHORT_S, MIDDLE_S, HOUR_S = 10, 360, 3600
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
    header = ["Profile", "Work", "Recording (s)", "Wall (s)", "Real time", "Peak memory (MB)", "Target"]
    return Report(
        "Replay",
        [
            "Simulated recordings are read from the page cache, and wall time includes start-up. “Python” "
            "is `open_recording` and `RdiProcessor` on every frame.",
            Table(header, rows),
        ],
    )


def _rows(profile: ChirpProfile, scratch: Path) -> Iterator[tuple]:
    model, reference = model_covering(profile, scratch), profile == REFERENCE_PROFILE
    paths = {seconds: write_looped(profile, seconds, scratch) for seconds in (SHORT_S, MIDDLE_S, HOUR_S)}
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
    for seconds in (SHORT_S, MIDDLE_S):
        cost = measure_command("plot", paths[seconds], "--out", scratch / "overview.png", "--force")
        judged = verdict("50×", seconds / cost.wall_s >= 50) if seconds == MIDDLE_S else ""
        yield _row("`plot` to .png", seconds, cost, judged)


def _row(work: str, seconds: int, cost: Cost, judged: str = "") -> tuple:
    return work, seconds, f"{cost.wall_s:.2f}", f"{seconds / cost.wall_s:.1f}×", f"{cost.peak_mb:.0f}", judged
