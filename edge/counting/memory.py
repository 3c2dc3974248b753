"""What is remembered of one sensor. It lives outside the graph, so it survives a change of model."""

from typing import TYPE_CHECKING

from edge.counting.classifier.counter import ClassifyingCounter
from edge.counting.evidence.from_points import PointEvidence
from edge.counting.evidence.from_rdis import RdiEvidence
from edge.counting.evidence.grid import RangeGates
from edge.counting.locator import Evidence, Locator
from edge.counting.result import WARMING_UP, Count
from edge.counting.tracking.floor import Floor
from edge.radar import Bounds, ChirpProfile, Mount, PointProfile, Profile, RdiFrame, Step
from edge.radar.step import StepClock

if TYPE_CHECKING:
    import shapely

# After a longer silence or fault, anything may have happened in the room.
MAX_GAP_S = 5.0


class SensorMemory:
    """Ranges in `excluded_ranges_m`, as (near, far), are hidden from the model.

    Without a `mount`, a point cloud's profile gives the mount and the bounds, if it has them.
    """

    def __init__(
        self,
        profile: Profile,
        excluded_ranges_m: RangeGates = (),
        mount: Mount | None = None,
        bounds: Bounds | None = None,
        area: "shapely.Geometry | None" = None,
    ) -> None:
        if mount is None:
            mount, stated_bounds = stated_placement(profile)
            bounds = bounds or stated_bounds
        self.profile, self.excluded_ranges_m = profile, excluded_ranges_m
        self.floor = Floor(mount, bounds, area)
        self.latest = Count(None, 0.0, WARMING_UP)
        self.counter: Locator | ClassifyingCounter | None = None
        self._clock = StepClock(profile)
        self._range_bins = 0
        self._changed_kind = False

    def report(self, count: Count) -> None:
        """After a swap to another kind of model, the last count stands while the new one warms up."""
        if count.count is not None or not self._changed_kind:
            self.latest, self._changed_kind = count, False

    def advance(self, step: Step, step_s: float, locates: bool) -> int:
        """Make `counter` ready for this step, and return how many steps it stands for.

        That is more than 1 after a gap, and 0 for a faulty frame or one that lies between steps.
        """
        if step.fault:
            return 0
        self._clock.step_s = step_s
        steps = self._clock.advance(step.number)
        range_bins = step.values.shape[-1] if isinstance(step, RdiFrame) else 0
        unbroken = range_bins == self._range_bins and steps is not None and steps * step_s <= MAX_GAP_S
        if unbroken and steps is not None and isinstance(self.counter, Locator) == locates:
            return steps
        self._changed_kind = unbroken
        self._range_bins = range_bins
        if locates:
            evidence = evidence_for(
                self.profile, range_bins, self.excluded_ranges_m, self.floor.needs_elevation
            )
            self.counter = Locator(evidence, self.floor)
        else:
            assert isinstance(self.profile, ChirpProfile), "no model that classifies covers point clouds"
            self.counter = ClassifyingCounter(self.profile, range_bins, self.excluded_ranges_m)
        return 1


def stated_placement(profile: Profile) -> tuple[Mount, Bounds | None]:
    """The mount and bounds that a point cloud's config gives, or a level sensor and none."""
    if isinstance(profile, PointProfile):
        return profile.mount or Mount(), profile.bounds
    return Mount(), None


def evidence_for(
    profile: Profile,
    range_bins: int | None = None,
    excluded_ranges_m: RangeGates = (),
    with_elevation: bool = False,
) -> Evidence:
    if isinstance(profile, PointProfile):
        return PointEvidence(profile, excluded_ranges_m, with_elevation)
    return RdiEvidence(profile, range_bins or profile.range_bins, excluded_ranges_m, with_elevation)
