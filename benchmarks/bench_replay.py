"""Long recordings through `replay`, `plot`, `export` and the Python API."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Report, Table, verdict
from benchmarks.long_recordings import write_looped
from benchmarks.processes import Cost, measure_command
from benchmarks.workloads import NAMES, POINT_PROFILE, TI_PROFILE
from edge.radar import Profile
from edge.radar.bgt60 import REFERENCE_PROFILE

# Each profile's long recording in seconds, and the target of `replay` against real time.
CASES = {REFERENCE_PROFILE: (600, 150), TI_PROFILE: (100, 30), POINT_PROFILE: (600, 300)}
PLOT_TARGET = 50
_PYTHON = """import sys, edge
recording = edge.open_recording(sys.argv[1])
processor = edge.RdiProcessor(recording.profile)
for frame in recording:
    processor.process(frame)
"""


def run() -> Report:
    rows = []
    for profile in CASES:
        with tempfile.TemporaryDirectory() as folder:
            rows += [(NAMES[profile], *row) for row in _rows(profile, Path(folder))]
    return Report(
        "Replay",
        [
            "Simulated recordings of three people, from the page cache. The times are CPU time with "
            "start-up. “Python” is `open_recording`, and `RdiProcessor` on every frame.",
            Table(["Profile", "Work", "Recording (s)", "Against real time", "Peak MB", "Target"], rows),
        ],
    )


def _rows(profile: Profile, scratch: Path) -> Iterator[tuple]:
    long_s, target = CASES[profile]
    short_s = long_s // 10
    short, long = (write_looped(profile, seconds, scratch) for seconds in (short_s, long_s))
    yield _row("`replay`", short_s, measure_command("replay", short, "--json"))
    yield _row("`replay`", long_s, measure_command("replay", long, "--json"), target)
    yield _row("`plot`, .png", long_s, measure_command("plot", long, "--out", scratch / "a.png"), PLOT_TARGET)
    if profile == REFERENCE_PROFILE:
        yield _row(
            "`plot`, .mp4", 20, measure_command("plot", short, "--to-s", 20, "--out", scratch / "a.mp4")
        )
        yield _row("`export`, .npy", short_s, measure_command("export", short, "--out", scratch / "a.npy"))
        yield _row("Python", long_s, measure_command("-c", _PYTHON, long, program=sys.executable))


def _row(work: str, seconds: int, cost: Cost, target: int | None = None) -> tuple:
    ratio = seconds / cost.cpu_s
    judged = verdict(f"{target}×", ratio >= target) if target else ""
    return work, seconds, f"{ratio:.0f}×", f"{cost.peak_mb:.0f}", judged
