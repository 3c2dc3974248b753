"""Clips of what the sensors saw, and the labels that say what was really there."""

from edge.service.frame_log.clip import MAX_CLIP_BYTES, Clip, ClipInfo, decode_clip, read_clip
from edge.service.frame_log.folder import ClipFolder
from edge.service.frame_log.labels import LabelStore, Span, StoredLabel
from edge.service.frame_log.log import FrameLog
from edge.service.frame_log.settings import FrameLogSettings

__all__ = [
    "MAX_CLIP_BYTES",
    "Clip",
    "ClipFolder",
    "ClipInfo",
    "FrameLog",
    "FrameLogSettings",
    "LabelStore",
    "Span",
    "StoredLabel",
    "decode_clip",
    "read_clip",
]
