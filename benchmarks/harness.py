"""What benchmarks share: reports, timing and the real data."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge.processes import usable_cores


class Unavailable(Exception):
    """The benchmark cannot run here, and says why."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def markdown(self) -> str:
        header, *rows = ("| " + " | ".join(map(str, line)) + " |" for line in [self.header, *self.rows])
        return "\n".join([header, "|---" * len(self.header) + "|", *rows])


@dataclass(frozen=True)
class Report:
    """`parts` are paragraphs and tables. They give the method, and say whether data is real or simulated."""

    title: str
    parts: Sequence[str | Table]


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def real_data(relative: str) -> Path:
    root = os.environ.get("RADAREDGE_DATA")
    if not root or not (Path(root) / relative).exists():
        raise Unavailable(f"set RADAREDGE_DATA to a folder that holds {relative}")
    return Path(root) / relative


def median_seconds(
    cases: Mapping[str, Callable[[], object]],
    calls: int,
    rounds: int = 9,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Seconds a call. Cases take turns, so that a busy moment does not favour one."""
    seconds: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, case in cases.items():
            case()
            started = clock()
            for _ in range(calls):
                case()
            seconds[name].append((clock() - started) / calls)
    return {name: statistics.median(values) for name, values in seconds.items()}


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )
    return f"{name}, {usable_cores()} cores"
