"""Jobs that worker processes can import."""

import os
import signal
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.files import atomic_file


def shout(source: Path, target: Path) -> str:
    text = source.read_text()
    with source.with_suffix(".runs").open("a") as runs:
        runs.write("x")
    if text == "bad":
        raise RadarEdgeError("it is bad")
    if text == "deadly" and source.with_suffix(".runs").read_text() == "x":
        with atomic_file(target) as scratch:
            scratch.write_text("half")
            os.kill(os.getpid(), signal.SIGKILL)
    target.write_text(text.upper())
    return text.upper()
