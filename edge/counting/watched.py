"""Whether a crop and range gates leave anything to count."""

from edge.counting.grid import RANGE_STEP_M, Grid, RangeGates
from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile

MIN_WATCHED_M = 0.75


def check_watched(profile: ChirpProfile, range_bins: int, excluded_ranges_m: RangeGates) -> None:
    """A sensor that is left nothing to look at would read as an empty room."""
    if range_bins == profile.range_bins and not excluded_ranges_m:
        return
    watched_m = Grid(profile, range_bins, excluded_ranges_m).watched.sum() * RANGE_STEP_M
    if watched_m < MIN_WATCHED_M:
        raise RadarEdgeError(
            f"The maximum range and the excluded ranges leave {watched_m:.2g} m to watch, and counting "
            f"needs {MIN_WATCHED_M} m. Raise the one or narrow the others."
        )
