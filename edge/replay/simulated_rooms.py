"""A simulated room as site.yaml would describe it."""

import math
from typing import Any

from edge.simulation import Site
from edge.simulation.floor_plan import FloorPlan

_DOOR_WIDTH_M = 0.9


def mount_of(site: Site) -> dict[str, float]:
    angles = {"facing_deg": math.degrees(site.yaw_rad), "tilt_deg": math.degrees(site.tilt_rad)}
    mount = dict(zip(("x_m", "y_m", "height_m"), site.sensor_m, strict=True)) | angles
    return {key: round(float(value), 2) for key, value in mount.items()}


def room_of(site: Site, zone_names: tuple[str, str]) -> dict[str, Any]:
    """The room's outline and door, with its left and right halves as zones."""
    plan, middle_m = FloorPlan(site), site.width_m / 2
    ends = [plan.door + side * plan.outward * _DOOR_WIDTH_M / 2 for side in (1j, -1j)]

    def strip(from_m: float, to_m: float) -> list[list[float]]:
        corners = (from_m, 0), (to_m, 0), (to_m, site.depth_m), (from_m, site.depth_m)
        return [[round(float(x_m), 2), round(float(y_m), 2)] for x_m, y_m in corners]

    return {
        "outline_m": strip(0, site.width_m),
        "zones": dict(zip(zone_names, (strip(0, middle_m), strip(middle_m, site.width_m)), strict=True)),
        "doors": {"door": [[round(end.real, 2), round(end.imag, 2)] for end in ends]},
    }
