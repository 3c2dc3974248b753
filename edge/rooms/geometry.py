"""A room's shapes, and the floor that a sensor watches. A place is a complex number: x + jy, in metres."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import shapely

from edge.counting.tracking.floor import BEYOND_WALL_M, TRUNK_HEIGHT_M
from edge.radar.mount import FieldOfView
from edge.rooms.settings import RoomPlan

Place = complex

_HALF_ANGLE_RAD = math.radians(60)
_INSIDE_WALL_M = 0.1
# Places are whole millimetres, so this keeps them off the border that two zones share.
_NUDGE_M = 1e-6 + 2e-6j


class RoomGeometry:
    """`counted_area` is where a person counts: the outline and a margin, less the ignored areas."""

    def __init__(self, plan: RoomPlan) -> None:
        self.outline = shapely.Polygon(plan.outline_m)
        ignored = shapely.union_all([shapely.Polygon(corners) for corners in plan.ignore.values()])
        self.floor = self.outline.difference(ignored)
        # The margin grows from what is left, so none lies behind an ignored area.
        self.counted_area = self.floor.buffer(BEYOND_WALL_M, join_style="mitre").difference(ignored)
        self.zones = {name: shapely.Polygon(corners) for name, corners in plan.zones.items()}
        self._doors = {name: (complex(*ends[0]), complex(*ends[1])) for name, ends in plan.doors.items()}
        self._walls = self.outline.exterior
        self._interior = self.outline.buffer(-_INSIDE_WALL_M, join_style="mitre") or self.outline
        self._zone_array = np.array(list(self.zones.values()), object)
        shapely.prepare([self.outline, self.counted_area, self._interior, *self._zone_array])

    def counts(self, place: Place) -> bool:
        return bool(shapely.contains_xy(self.counted_area, place.real, place.imag))

    def depth_m(self, place: Place) -> float:
        """The distance to the nearest wall, negative outside the room."""
        distance_m = self._walls.distance(shapely.Point(place.real, place.imag))
        return distance_m if shapely.contains_xy(self.outline, place.real, place.imag) else -distance_m

    def moved_inside(self, place: Place) -> Place:
        if shapely.contains_xy(self._interior, place.real, place.imag):
            return place
        way = shapely.shortest_line(self._interior, shapely.Point(place.real, place.imag))
        return complex(*way.coords[0])

    def nearest_door(self, place: Place) -> tuple[float, str]:
        """The distance in metres, which is infinite in a room without doors, and the door's name."""
        distances = ((_distance_m(place, *ends), name) for name, ends in self._doors.items())
        return min(distances, default=(math.inf, ""))

    def zone_counts(self, places: Sequence[Place]) -> dict[str, int]:
        nudged = np.array(places, complex) + _NUDGE_M
        inside = shapely.contains_xy(self._zone_array[:, None], nudged.real, nudged.imag)
        return dict(zip(self.zones, inside.sum(axis=1).tolist(), strict=True))

    def watched_m2(self, area: shapely.Geometry, views: Iterable[FieldOfView]) -> float:
        """How much of the area's counted floor these sensors see."""
        watched = shapely.union_all([watched_floor(view) for view in views])
        return area.intersection(self.floor).intersection(watched).area


@lru_cache(maxsize=1024)
def watched_floor(view: FieldOfView) -> shapely.Geometry:
    """Where a person's trunk is within 60° of the boresight, and at a range that is watched."""
    mount = view.mount
    below_m = 0.0 if mount.height_m is None else mount.height_m - TRUNK_HEIGHT_M
    sensor = shapely.Point(mount.x_m, mount.y_m)

    def within(range_m: float) -> shapely.Polygon:
        return sensor.buffer(math.sqrt(max(0.0, range_m**2 - below_m**2)), quad_segs=12)

    ranges = shapely.union_all([within(far_m).difference(within(near_m)) for near_m, far_m in view.ranges_m])
    # The cone cuts a convex shape from the plane at trunk height.
    offsets = np.outer(np.geomspace(0.02, 12, 160), np.exp(1j * np.radians(np.arange(0, 360, 2))))
    x, y, z = mount.axes[1]
    along_m = offsets.real * x + offsets.imag * y - below_m * z
    in_cone = along_m >= (math.cos(_HALF_ANGLE_RAD) - 1e-9) * np.hypot(abs(offsets), below_m)
    ends = in_cone & ~(np.roll(in_cone, 1, axis=0) & np.roll(in_cone, -1, axis=0))
    ends[[0, -1]] = in_cone[[0, -1]]
    border = offsets[ends] + complex(mount.x_m, mount.y_m)
    cone = shapely.multipoints(shapely.points(border.real, border.imag)).convex_hull
    return cone.intersection(ranges).simplify(0.01)


def rings_m(area: shapely.Geometry) -> list[list[list[float]]]:
    """The outer and inner borders, to be filled by the even-odd rule."""
    rings = shapely.get_rings(shapely.get_parts(area))
    return [shapely.get_coordinates(ring)[:-1].round(2).tolist() for ring in rings]


def _distance_m(place: Place, start: Place, end: Place) -> float:
    along = min(1.0, max(0.0, ((place - start) / (end - start)).real))
    return abs(place - start - along * (end - start))
