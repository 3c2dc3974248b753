"""Where a sensor is and which way it looks."""

import math
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Float64

Coordinate = Annotated[float, msgspec.Meta(ge=-1e4, le=1e4)]


class Mount(msgspec.Struct, frozen=True, kw_only=True):
    """By default a sensor is level, at an unknown height, above the origin of the floor's axes.

    `facing_deg` turns it clockwise from the room's +y. `tilt_deg` is downward: 90 on a ceiling.
    """

    x_m: Coordinate = 0.0
    y_m: Coordinate = 0.0
    height_m: Annotated[float, msgspec.Meta(ge=0, le=100)] | None = None
    facing_deg: Annotated[float, msgspec.Meta(ge=-360, le=360)] = 0.0
    tilt_deg: Annotated[float, msgspec.Meta(ge=-90, le=90)] = 0.0

    @property
    def axes(self) -> Float64[np.ndarray, "sensor_axis room_axis"]:
        """The sensor's right, boresight and up, as unit vectors in the room."""
        facing_rad, tilt_rad = math.radians(self.facing_deg), math.radians(self.tilt_deg)
        right = np.array([math.cos(facing_rad), -math.sin(facing_rad), 0])
        ahead = np.array([math.sin(facing_rad), math.cos(facing_rad), 0])
        boresight = ahead * math.cos(tilt_rad) - np.array([0, 0, math.sin(tilt_rad)])
        return np.array([right, boresight, np.cross(right, boresight)])


class Bounds(msgspec.Struct, frozen=True):
    """The rectangle of floor that belongs to the room, in the same axes as the sensor's `Mount`."""

    x_from_m: Coordinate
    x_to_m: Coordinate
    y_from_m: Coordinate
    y_to_m: Coordinate


_Range = Annotated[float, msgspec.Meta(ge=0, le=100)]


class FieldOfView(msgspec.Struct, frozen=True):
    """`ranges_m` are the (near, far) slant ranges that a sensor watches. One that `locates` gives places."""

    mount: Mount
    ranges_m: Annotated[tuple[tuple[_Range, _Range], ...], msgspec.Meta(max_length=64)]
    locates: bool
