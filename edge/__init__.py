"""The part of radaredge that runs on a sensor or server."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edge.errors import RadarEdgeError
    from edge.radar import ChirpProfile, Frame, PointFrame, PointProfile, RdiProcessor
    from edge.recordings import Recording, open_recording
    from edge.replay.export import export
    from edge.replay.plots import plot

__all__ = [
    "ChirpProfile",
    "Frame",
    "PointFrame",
    "PointProfile",
    "RadarEdgeError",
    "RdiProcessor",
    "Recording",
    "export",
    "open_recording",
    "plot",
]

# ONNX Runtime would store a device id and queue usage events for its vendor. It reads this when imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_HOMES = {
    "RadarEdgeError": "errors",
    "Recording": "recordings",
    "open_recording": "recordings",
    "export": "replay.export",
    "plot": "replay.plots",
}


def __getattr__(name: str) -> object:
    # Resolved on first use, so that the command line starts without NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'edge' has no attribute {name!r}")
    return getattr(import_module(f"edge.{_HOMES.get(name, 'radar')}"), name)
