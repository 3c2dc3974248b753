"""Recordings, one file a format, their board configs and their labels."""

from edge.recordings.board_config import FIRMWARE_CFG, read_profile
from edge.recordings.formats import open_recording
from edge.recordings.mcap.writer import RecordingWriter, write_recording
from edge.recordings.recording import Recording

__all__ = [
    "FIRMWARE_CFG",
    "Recording",
    "RecordingWriter",
    "open_recording",
    "read_profile",
    "write_recording",
]
