"""Rooms and people to ADC frames."""

from edge.simulation.behaviour import MIXED, ONLY_BREATHING, WALKING, Habits
from edge.simulation.faults import FAULT_KINDS, Fault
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
    "SimulatedRoom",
    "Site",
    "Traffic",
    "random_site",
    "simulate_room",
]
