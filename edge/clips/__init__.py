"""Clips of what the sensors saw, and the labels that say what was really there."""

from edge.clips.clip import MAX_CLIP_BYTES, Clip, ClipInfo, decode_clip, read_clip
from edge.clips.folder import ClipFolder
from edge.clips.labels import LabelStore, SensorLabel, StoredLabel
from edge.clips.log import FrameLog
from edge.clips.settings import FrameLogSettings

__all__ = [
    "MAX_CLIP_BYTES",
    "Clip",
    "ClipFolder",
    "ClipInfo",
    "FrameLog",
    "FrameLogSettings",
    "LabelStore",
    "SensorLabel",
    "StoredLabel",
    "decode_clip",
    "read_clip",
]
