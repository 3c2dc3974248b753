"""From a range and an azimuth to a place on the floor."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from edge.counting.evidence.grid import cells_near
from edge.counting.result import Person
from edge.counting.tracking.detections import Detection
from edge.counting.tracking.track import Track
from edge.radar import Bounds, Mount

if TYPE_CHECKING:
    import shapely

# Between the middle of someone who sits and of someone who stands.
TRUNK_HEIGHT_M = 1.0
_STEEP_DEG = 45.0
# Someone who leans on a wall may be measured just beyond it.
BEYOND_WALL_M = 0.3
_ELEVATION_CELLS = 2


@dataclass(frozen=True)
class Floor:
    """People are tracked within `bounds`, and counted within `area`.

    Someone outside `area` keeps their track, which would otherwise pass to their reflection.
    """

    mount: Mount
    bounds: Bounds | None = None
    area: "shapely.Geometry | None" = None

    @property
    def needs_elevation(self) -> bool:
        """Under a sensor that looks down, range and azimuth do not say whether someone is ahead or behind."""
        return self.mount.tilt_deg >= _STEEP_DEG

    def place_m(self, seen: Detection | Track, elevation: float | None) -> tuple[float, float]:
        """In the room's axes. `elevation` is a sine; without it, the person is taken to be ahead."""
        mount, right_m = self.mount, seen.range_m * seen.azimuth
        if elevation is None:
            below_m = 0.0 if mount.height_m is None else mount.height_m - TRUNK_HEIGHT_M
            ahead_m = math.sqrt(max(0.0, seen.range_m**2 - right_m**2 - below_m**2))
        else:
            boresight, tilt_rad = (
                math.sqrt(max(0.0, 1 - seen.azimuth**2 - elevation**2)),
                math.radians(mount.tilt_deg),
            )
            ahead_m = seen.range_m * (boresight * math.cos(tilt_rad) + elevation * math.sin(tilt_rad))
        cosine, sine = math.cos(math.radians(mount.facing_deg)), math.sin(math.radians(mount.facing_deg))
        return mount.x_m + right_m * cosine + ahead_m * sine, mount.y_m + ahead_m * cosine - right_m * sine

    def counts(self, person: Person) -> bool:
        if self.area is None or person.x_m is None:
            return True
        from shapely import contains_xy  # slow to load

        return bool(contains_xy(self.area, person.x_m, person.y_m))

    def contains(self, seen: Detection, elevation: float | None) -> bool:
        if (bounds := self.bounds) is None:
            return True
        x_m, y_m = self.place_m(seen, elevation)
        outside_m = max(
            bounds.x_from_m - x_m, x_m - bounds.x_to_m, bounds.y_from_m - y_m, y_m - bounds.y_to_m
        )
        return outside_m <= BEYOND_WALL_M


def elevation_near(
    seen: Detection | Track, sums: Float[np.ndarray, "2 azimuth range"] | None
) -> float | None:
    """The mean elevation of the echoes around a place, from a snapshot's `elevation`."""
    if sums is None:
        return None
    azimuths, ranges = cells_near(seen.range_m, seen.azimuth, _ELEVATION_CELLS)
    weight, weighted = sums[:, azimuths, ranges].sum(axis=(1, 2)).tolist()
    return weighted / weight if weight > 0 else None
