"""The commands that no other benchmark times, each on a small input and on one ten times as large."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Report, Table, verdict
from benchmarks.processes import Cost, measure_command
from benchmarks.sar_scenes import write_coco
from edge.clips import ClipFolder
from edge.counting import SHIPPED_MODEL
from tests.sites import TestSite, simulated

SCALE = 10

# Each command's row and arguments. It runs before the next is made, so later ones can use its output.
Commands = Iterator[tuple[str, list[object]]]


def run() -> Report:
    suites = (_on_recordings, _on_a_site, _on_sar_scenes)
    small, large = (
        {name: cost for each in suites for name, cost in _measure(each, scale)} for scale in (1, SCALE)
    )
    rows = [(name, *_cells(small[name]), *_cells(large[name])) for name in small]
    growth = max(
        after / before for name in small for before, after in zip(small[name], large[name], strict=True)
    )
    return Report(
        "Other commands",
        [
            "Each command runs once in a fresh process, on a small simulated input and on ten times as "
            "much. Memory is the peak over its processes.",
            Table(["Command", "Seconds", "MB", f"Seconds at {SCALE}×", f"MB at {SCALE}×"], rows),
            f"The largest growth is {growth:.1f}×. {verdict('No faster than the job', growth <= SCALE)}.",
        ],
    )


def _measure(commands: Callable[[Path, int], Commands], scale: int) -> list[tuple[str, Cost]]:
    with tempfile.TemporaryDirectory() as folder:
        return [(name, measure_command(*arguments)) for name, arguments in commands(Path(folder), scale)]


def _cells(cost: Cost) -> tuple[str, str]:
    return f"{cost.wall_s:.2f}", f"{cost.peak_mb:.0f}"


def _on_recordings(folder: Path, scale: int) -> Commands:
    rooms = folder / "rooms"
    scenes = ["--scenes", 4 * scale, "--seconds", 3, "--people", 1, "--people", 2]
    yield "`simulate`, 4 scenes of 3 s", ["simulate", "--out", rooms, *scenes]
    yield "`info`, those scenes", ["info", rooms]
    yield "`replay`, those scenes", ["replay", rooms, "--out", folder / "counts"]
    yield "`evaluate`, those scenes", ["evaluate", rooms / "LABELS.csv"]
    yield (
        "`train`, 1 epoch on them",
        ["train", rooms / "LABELS.csv", "--epochs", 1, "--out", folder / "model"],
    )
    explain = ["explain", min(rooms.glob("*.mcap")), "--at-s", 2, "--out", folder / "why.png"]
    yield "`explain`, 16 samples", [*explain, "--samples", 16 * scale]


def _on_a_site(folder: Path, scale: int) -> Commands:
    names = [f"room{index}" for index in range(3 * scale)]
    with TestSite(folder, sensors={name: simulated() for name in names}) as site:
        ClipFolder(folder / "log").create()
        minutes = [f"2026-03-{1 + n // 1440:02}T{n // 60 % 24:02}:{n % 60:02}" for n in range(1000 * scale)]
        rows = "".join(f"room0,{minute}:00Z,{n % 3}\n" for n, minute in enumerate(minutes))
        (door := folder / "door.csv").write_text(f"sensor,time,count\n{rows}")
        config, store = ["-c", site.path], ["--store", folder / "models"]
        yield "`label`, 1,000 rows", ["label", door, *config]
        yield "`label --list`, those rows", ["label", "--list", *config]
        yield "`erase`, those labels", ["erase", "--sensor", "room0", "--force", *config]
        yield "`keys`, 3 sensors", ["keys", folder / "keys", *(f"--sensor={name}" for name in names)]
        yield "`doctor`, 3 sensors", ["doctor", *config]
        yield "`models deploy`, the same model", ["models", "deploy", SHIPPED_MODEL, *store]
        yield "`models list`, that store", ["models", "list", *store]


def _on_sar_scenes(folder: Path, scale: int) -> Commands:
    labels = write_coco(folder / "scenes", 10 * scale)
    scenes = labels.parent.glob("*.png")
    yield "`sar scan`, 10 scenes of 200 × 104 px", ["sar", "scan", *scenes, "--out", folder / "scans"]
    yield "`sar evaluate`, those scenes", ["sar", "evaluate", labels]
    yield "`sar train`, 1 epoch on them", ["sar", "train", labels, "--epochs", 1, "--out", folder / "a"]
