"""What the user says of a sensor, and what it then sees."""

import cmath
import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from msgspec.structs import replace

from edge.counting import Person
from edge.counting.evidence.grid import RANGE_STEP_M, RangeGates, open_ranges
from edge.counting.memory import evidence_for, stated_placement
from edge.radar import Bounds, Mount, Profile
from edge.radar.mount import FieldOfView
from edge.rooms.geometry import RoomGeometry

# The shipped models were trained on people up to this far away.
_REACH_M = 8.0


@dataclass(frozen=True)
class SensorSetup:
    """`mount` has the fields of a `Mount` that the user gave. `bounds` and `area` are its room's."""

    excluded_ranges_m: RangeGates = ()
    mount: Mapping[str, float] = field(default_factory=dict)
    max_range_m: float | None = None
    bounds: Bounds | None = None
    area: shapely.Geometry | None = None

    @property
    def unwatched_ranges_m(self) -> RangeGates:
        """The excluded ranges and all beyond `max_range_m`, since a step of points states no reach."""
        beyond = [] if self.max_range_m is None else [(self.max_range_m + RANGE_STEP_M, math.inf)]
        return [*self.excluded_ranges_m, *beyond]

    @cached_property
    def area_wkt(self) -> str | None:
        return None if self.area is None else self.area.wkt

    def within(self, room: RoomGeometry | None) -> "SensorSetup":
        if room is None:
            return self
        x_from_m, y_from_m, x_to_m, y_to_m = room.outline.bounds
        bounds = Bounds(x_from_m, x_to_m, y_from_m, y_to_m)
        return dataclasses.replace(self, bounds=bounds, area=room.counted_area)

    def placement(self, profile: Profile) -> tuple[Mount, Bounds | None]:
        """The user's mount over the board config's. The config's bounds hold while the sensor stays put."""
        old, stated_bounds = stated_placement(profile)
        new = replace(old, **self.mount)
        moved = (new.x_m, new.y_m, new.facing_deg) != (old.x_m, old.y_m, old.facing_deg)
        return new, self.bounds or (None if moved else stated_bounds)

    def expected_view(self) -> FieldOfView:
        """The field of view to assume until the sensor has sent its profile."""
        return FieldOfView(Mount(**self.mount), self._ranges_m(open_ranges(self.excluded_ranges_m)), False)

    def view(self, profile: Profile, range_bins: int | None, model_locates: bool) -> FieldOfView:
        evidence = evidence_for(profile, range_bins, self.excluded_ranges_m)
        mount = self.placement(profile)[0]
        return FieldOfView(mount, self._ranges_m(evidence.watched), model_locates and evidence.has_angle)

    def _ranges_m(self, watched_cells: np.ndarray) -> tuple[tuple[float, float], ...]:
        edges_m = np.flatnonzero(np.diff(watched_cells, prepend=0, append=0)) * RANGE_STEP_M
        edges_m = edges_m.clip(max=min(_REACH_M, self.max_range_m or math.inf)).round(2)
        return tuple((near_m, far_m) for near_m, far_m in edges_m.reshape(-1, 2).tolist() if near_m < far_m)


def remounted(person: Person, old: Mount, new: Mount) -> Person:
    """Move a person's position from the axes of the `old` mount to those of the `new` one."""
    if person.x_m is None or person.y_m is None or old == new:
        return person
    turn = cmath.rect(1, math.radians(old.facing_deg - new.facing_deg))
    place = complex(person.x_m - old.x_m, person.y_m - old.y_m) * turn + complex(new.x_m, new.y_m)
    return replace(person, x_m=round(place.real, 3), y_m=round(place.imag, 3))
