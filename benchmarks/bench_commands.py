"""The commands that no other benchmark times, each on a small input and on one ten times as large."""

import tempfile
from pathlib import Path

from benchmarks.bench_replay import measure_command
from benchmarks.harness import Report, Table
from edge.counting import SHIPPED_MODEL
from edge.service.frame_log import ClipFolder
from tests.sites import TestSite, simulated


def run() -> Report:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (_measure_all(Path(folder) / str(scale), scale) for scale in (1, 10))
    rows = [
        (name, f"{s:.2f}", f"{mb:.0f}", f"{large[name][0]:.2f}", f"{large[name][1]:.0f}")
        for name, (s, mb) in small.items()
    ]
    return Report(
        "Other commands",
        [
            "One run each from a fresh process, on simulated inputs of the reference profile. Memory is the "
            "main process's peak.",
            Table(["Command, and its small input", "Seconds", "MB", "Seconds at 10×", "MB at 10×"], rows),
        ],
    )


def _measure_all(folder: Path, scale: int) -> dict[str, tuple[float, float]]:
    names = [f"room{index}" for index in range(3 * scale)]
    with TestSite(folder, sensors={name: simulated() for name in names}) as site:
        rooms, door, long = folder / "rooms", folder / "door.csv", folder / "long.mcap"
        ClipFolder(folder / "log").create()
        minutes = [f"2026-03-{1 + n // 1440:02}T{n // 60 % 24:02}:{n % 60:02}" for n in range(1000 * scale)]
        door.write_text(
            "sensor,time,count\n" + "".join(f"room0,{m}:00Z,{n % 3}\n" for n, m in enumerate(minutes))
        )
        commands = {
            "`simulate`, 10 s": ("simulate", "--out", long, "--seconds", 10 * scale, "--people", 2),
            "`simulate`, 3 scenes of 5 s": (
                "simulate",
                "--out",
                rooms,
                "--scenes",
                3 * scale,
                "--seconds",
                5,
            ),
            "`info`, those scenes": ("info", rooms),
            "`evaluate`, those scenes": ("evaluate", rooms / "LABELS.csv", "--jobs", 1),
            "`explain`, at 9 s": (
                "explain",
                long,
                "--at-s",
                10 * scale - 1,
                "--count",
                2,
                "--out",
                folder / "a.png",
            ),
            "`label`, 1,000 rows": ("label", door, "-c", site.path),
            "`erase`, those labels": ("erase", "--sensor", "room0", "--force", "-c", site.path),
            "`models deploy`, the same model": (
                "models",
                "deploy",
                SHIPPED_MODEL,
                "--store",
                folder / "models",
            ),
            "`keys`, 3 sensors": ("keys", folder / "keys", *(f"--sensor={name}" for name in names)),
            "`doctor`, 3 sensors": ("doctor", "-c", site.path),
        }
        return {name: measure_command(*arguments) for name, arguments in commands.items()}
