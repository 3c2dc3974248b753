"""Opening a recording for a user, who must hear what was cut, lost or assumed."""

import logging
from pathlib import Path

from edge.recordings.formats import open_recording
from edge.recordings.recording import Recording

log = logging.getLogger(__name__)


def open_with_notes(path: Path, profile: Path | None = None, board: str | None = None) -> Recording:
    recording = open_recording(path, profile, board)
    for note in recording.notes:
        log.warning("note: %s", note)
    return recording
