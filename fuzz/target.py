"""A parser to fuzz. It must return or raise a clear error; anything else is a bug."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.stream import messages


@dataclass(frozen=True)
class Target:
    """`parse` gets the input as a file named `file_name`."""

    file_name: str
    parse: Callable[[Path], object]
    seeds: list[bytes]

    def run(self, data: bytes, folder: Path) -> None:
        path = folder / self.file_name
        path.write_bytes(data)
        with suppress(RadarEdgeError, messages.MessageError):
            self.parse(path)
