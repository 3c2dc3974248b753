"""Opening a recording for a user, who must hear what was cut, lost or assumed."""

import logging
from pathlib import Path

from edge.recordings.formats import open_recording
from edge.recordings.recording import AnyRecording

log = logging.getLogger(__name__)


def open_with_notes(
    path: Path, profile: Path | None = None, board: str | None = None, *, frame_s: float | None = None
) -> AnyRecording:
    recording = open_recording(path, profile, board, frame_s=frame_s)
    for note in recording.notes:
        log.warning("note: %s", note)
    return recording
