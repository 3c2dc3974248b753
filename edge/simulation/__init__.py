"""Rooms and people to ADC frames or point clouds."""

from edge.simulation.chirps.faults import FAULT_KINDS, Fault
from edge.simulation.chirps.room import SimulatedFrame, SimulatedRoom, simulate_room
from edge.simulation.people.behaviour import MIXED, ONLY_BREATHING, WALKING, Habits
from edge.simulation.people.traffic import Traffic
from edge.simulation.points.room import SimulatedPoints, simulate_points
from edge.simulation.site import Site, random_site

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
