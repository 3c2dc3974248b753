"""Which files a command reads when it opens a recording."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.recordings.board_config import configs_in, locate_config
from edge.recordings.formats import open_recording
from edge.recordings.infineon.reader import find_sensor_folder
from edge.recordings.mcap.format import first_part, later_parts


def recording_files(
    paths: Iterable[Path], profile: Path | None = None, board: str | None = None
) -> Iterator[Path]:
    """Each recording's path, parts, timestamps and board config. A folder stands for all that it holds."""
    if profile:
        yield locate_config(profile)
    for path in paths:
        yield path
        if path.suffix.lower() == ".mcap":  # one part opens alone, but the others are the same recording
            yield from (first_part(path), *later_parts(first_part(path)))
        try:
            # Any frame period will do: without one, some recordings of points do not open.
            files = open_recording(path, profile, board, frame_s=1).files
        except (RadarEdgeError, OSError):
            continue  # the command will fail too, and say why
        yield from files
        yield from configs_in(files[0].parent)
        if sensor_folder := find_sensor_folder(path):
            yield sensor_folder
