"""Chirp profiles, frames and range-Doppler images: pure maths, no I/O."""

from edge.radar.frame import Frame, FrameSource
from edge.radar.front_end import FrontEnd, RdiFrame
from edge.radar.health import FAULTS
from edge.radar.profile import SPEED_OF_LIGHT_M_S, ChirpProfile
from edge.radar.rdi import RdiProcessor

__all__ = [
    "FAULTS",
    "SPEED_OF_LIGHT_M_S",
    "ChirpProfile",
    "Frame",
    "FrameSource",
    "FrontEnd",
    "RdiFrame",
    "RdiProcessor",
]
