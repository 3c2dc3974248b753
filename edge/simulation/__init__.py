"""Rooms and people to ADC frames or point clouds."""

from edge.simulation.behaviour import MIXED, ONLY_BREATHING, WALKING, Habits
from edge.simulation.faults import FAULT_KINDS, Fault
from edge.simulation.points.room import SimulatedPoints, simulate_points
from edge.simulation.room import SimulatedFrame, SimulatedRoom, simulate_room
from edge.simulation.site import Site, random_site
from edge.simulation.traffic import Traffic

__all__ = [
    "FAULT_KINDS",
    "MIXED",
    "ONLY_BREATHING",
    "WALKING",
    "Fault",
    "Habits",
    "SimulatedFrame",
    "SimulatedPoints",
    "SimulatedRoom",
    "Site",
    "Traffic",
    "random_site",
    "simulate_points",
    "simulate_room",
]
