"""Chirp profiles, frames and range-Doppler images: pure maths, no I/O."""

from edge.radar.frame import Frame, FrameSource
from edge.radar.front_end import FrontEnd, RdiFrame
from edge.radar.health import FAULTS
from edge.radar.mount import Bounds, Mount
from edge.radar.points import PointFrame, PointProfile, PointStep
from edge.radar.profile import SPEED_OF_LIGHT_M_S, ChirpProfile
from edge.radar.rdi import RdiProcessor
from edge.radar.step import Profile, Source, Step, Stepper

__all__ = [
    "FAULTS",
    "SPEED_OF_LIGHT_M_S",
    "Bounds",
    "ChirpProfile",
    "Frame",
    "FrameSource",
    "FrontEnd",
    "Mount",
    "PointFrame",
    "PointProfile",
    "PointStep",
    "Profile",
    "RdiFrame",
    "RdiProcessor",
    "Source",
    "Step",
    "Stepper",
]
