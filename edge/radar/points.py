"""Point clouds, which a TI board's firmware detects by itself and sends over USB."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Bool, Float32

from edge.radar.mount import Bounds, Mount

# The columns of a point. Positions are in the sensor's own axes: right, boresight and up.
# Doppler is the speed away from the sensor. Intensity has any unit that rises with the echo's strength.
X_M, Y_M, Z_M, DOPPLER_M_S, INTENSITY = range(5)

Points = Float32[np.ndarray, "point 5"]

# Beyond these a value comes from damage, not from a radar in a room.
MAX_RANGE_M = 100.0
MAX_SPEED_M_S = 50.0


def are_possible(points: Points) -> Bool[np.ndarray, " point"]:
    """Whether each point is finite and within the limits."""
    x_m, y_m, z_m, doppler_m_s, intensity = points.T
    with np.errstate(over="ignore", invalid="ignore"):
        in_range = x_m * x_m + y_m * y_m + z_m * z_m <= MAX_RANGE_M**2
    return in_range & (np.abs(doppler_m_s) <= MAX_SPEED_M_S) & np.isfinite(intensity)


class PointProfile(msgspec.Struct, frozen=True, kw_only=True):
    """What is known of a sensor that gives points. `mount` and `bounds` are those that its config states."""

    frame_period_s: Annotated[float, msgspec.Meta(ge=1e-3, le=3600)]
    mount: Mount | None = None
    bounds: Bounds | None = None

    def describe(self) -> str:
        return f"point clouds, {self.frame_period_s * 1e3:.4g} ms frames"


@dataclass(frozen=True, slots=True)
class PointFrame:
    """One frame's points, which may be none. `number` and the times mean what they do in a `Frame`.

    `board_tracks_m` are the positions of the firmware's own tracks, or None if it has no tracker. They are
    kept for comparison, and never feed the count.
    """

    points: Points
    number: int
    time_s: float
    utc_s: float | None = None
    board_tracks_m: Float32[np.ndarray, "track 3"] | None = None


@dataclass(frozen=True, slots=True)
class PointStep:
    """The points of the `frames` frames that came since the last step, up to and including frame `number`."""

    points: Points
    frames: int
    number: int
    time_s: float
    utc_s: float | None = None
    fault: str | None = None
