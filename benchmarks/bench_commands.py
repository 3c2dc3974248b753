"""The commands that no other benchmark times, each on a small input and on one ten times as large."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Report, Table, verdict
from benchmarks.processes import Cost, measure_command
from benchmarks.sar_scenes import write_coco
from benchmarks.workloads import TI_CONFIG, model_covering
from edge.clips import ClipFolder
from edge.counting import SHIPPED_MODEL
from edge.recordings import FIRMWARE_CFG, read_profile
from tests.sites import TestSite, simulated

SCALE = 10

# Each command's row and arguments. It runs before the next is made, so later ones can use its output.
Commands = Iterator[tuple[str, list[object]]]


def run() -> Report:
    suites = {
        "Reference profile": partial(_on_recordings, FIRMWARE_CFG / "bgt60tr13c_room.json"),
        "TI 12 × 128 × 256": partial(_on_recordings, TI_CONFIG),
        "A site": _on_a_site,
        "SAR": _on_sar_scenes,
    }
    tables, growths = [], []
    for title, commands in suites.items():
        small, large = _measure(commands, 1), _measure(commands, SCALE)
        rows = [(name, *_cells(small[name]), *_cells(large[name])) for name in small]
        tables.append(Table([title, "Seconds", "MB", f"Seconds at {SCALE}×", f"MB at {SCALE}×"], rows))
        growths += [
            after / before for name in small for before, after in zip(small[name], large[name], strict=True)
        ]
    return Report(
        "Other commands",
        [
            "Each command runs once in a fresh process, on a small simulated input and on ten times as "
            "much. Memory is the peak over its processes.",
            *tables,
            f"The largest growth is {max(growths):.1f}×. "
            f"{verdict('No faster than the job', max(growths) <= SCALE)}.",
        ],
    )


def _measure(commands: Callable[[Path, int], Commands], scale: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        return {name: measure_command(*arguments) for name, arguments in commands(Path(folder), scale)}


def _cells(cost: Cost) -> tuple[str, str]:
    return f"{cost.wall_s:.2f}", f"{cost.peak_mb:.0f}"


def _on_recordings(config: Path, folder: Path, scale: int) -> Commands:
    rooms, long = folder / "rooms", folder / "long.mcap"
    simulate = ["simulate", "--profile", config, "--people", 1]
    model = ["--model", model_covering(read_profile(config), folder)]
    yield "`simulate`, 10 s", [*simulate, "--out", long, "--seconds", 10 * scale]
    yield "`explain`, at 9 s", ["explain", long, *model, "--at-s", 10 * scale - 1, "--out", folder / "a.png"]
    scenes = ["--scenes", 4 * scale, "--seconds", 3, "--people", 2]
    yield "`simulate`, 4 scenes of 3 s", [*simulate, "--out", rooms, *scenes]
    yield "`info`, those scenes", ["info", rooms]
    yield "`replay`, those scenes", ["replay", *rooms.glob("*.mcap"), *model, "--out", folder / "counts"]
    yield "`evaluate`, those scenes", ["evaluate", rooms / "LABELS.csv", *model]
    train = ["train", "--epochs", 2]
    yield "`train`, 2 epochs on those scenes", [*train, rooms / "LABELS.csv", "--out", folder / "a"]
    scenes = ["--simulate", config, "--scenes", 10 * scale]
    yield "`train`, 2 epochs on 10 scenes that it simulates", [*train, *scenes, "--out", folder / "b"]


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
        record = ["record", *config, "--sensor", "room0", "--out", folder / "room.mcap"]
        yield "`record`, 1 s of a live source", [*record, "--seconds", scale]


def _on_sar_scenes(folder: Path, scale: int) -> Commands:
    labels = write_coco(folder / "scenes", 10 * scale)
    scenes = labels.parent.glob("*.png")
    yield "`sar scan`, 10 scenes of 200 × 104 px", ["sar", "scan", *scenes, "--out", folder / "scans"]
    yield "`sar evaluate`, those scenes", ["sar", "evaluate", labels]
    yield "`sar train`, 1 epoch on them", ["sar", "train", labels, "--epochs", 1, "--out", folder / "a"]
