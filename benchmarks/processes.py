"""The cost of a command, from a fresh process."""

import compileall
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

import edge
import trainer

RADAREDGE = Path(sys.executable).with_name("radaredge")


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def measure_command(*arguments: object, program: object = RADAREDGE) -> Cost:
    """The peak is sampled, and sums the process and its workers."""
    _compile_bytecode()
    command = list(map(str, [program, *arguments]))
    with tempfile.TemporaryFile() as errors:
        started_s, peak_bytes, looked_s, family = time.perf_counter(), 0, 0.0, []
        cpu_s = _children_cpu_s()
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                if time.perf_counter() - looked_s > 0.25:  # finding children reads all of /proc
                    looked_s, family = time.perf_counter(), [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in family))
            time.sleep(0.01)
        wall_s = time.perf_counter() - started_s
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed: {errors.read().decode()}")
    return Cost(wall_s, _children_cpu_s() - cpu_s, peak_bytes / 1e6)


@cache
def _compile_bytecode() -> None:
    """As an install does."""
    for package in (edge, trainer):
        compileall.compile_dir(package.__path__[0], quiet=1)


def _children_cpu_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
