"""Counts a recording from Python."""

from edge.replay.playback import ReplayOptions, replay

__all__ = ["ReplayOptions", "replay"]
