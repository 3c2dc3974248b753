"""Recordings, one file a format, and their labels."""

from edge.recordings.formats import open_recording
from edge.recordings.recording import Recording

__all__ = ["Recording", "open_recording"]
