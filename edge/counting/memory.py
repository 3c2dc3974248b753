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
        if mount is None and isinstance(profile, PointProfile):
            mount, bounds = profile.mount, bounds or profile.bounds
        self.profile, self.excluded_ranges_m = profile, excluded_ranges_m
        self.floor = Floor(mount or Mount(), bounds, area)
        self.latest = Count(None, 0.0, WARMING_UP)
        self.counter: Locator | ClassifyingCounter | None = None
        self._clock = StepClock(profile)
        self._range_bins = 0
        self._changed_kind = False

    def report(self, count: Count) -> None:
        """After a swap to another kind of model, the last count stands while the new one warms up."""
        if count.count is not None or not self._changed_kind:
            self.latest, self._changed_kind = count, False

    def advance(self, step: Step, step_s: float, classifier_recipe: str | None = None) -> int:
        """Make `counter` ready for this step, and return how many steps it stands for.

        That is more than 1 after a gap, and 0 for a faulty frame or one that lies between steps. Without a
        `classifier_recipe`, the model locates.
        """
        if step.fault:
            return 0
        self._clock.step_s = step_s
        steps = self._clock.advance(step.number)
        range_bins = step.values.shape[-1] if isinstance(step, RdiFrame) else 0
        unbroken = range_bins == self._range_bins and steps is not None and steps * step_s <= MAX_GAP_S
        locates = classifier_recipe is None
        if not unbroken or isinstance(self.counter, Locator) != locates:
            self._changed_kind, self._range_bins, steps = unbroken, range_bins, 1
            self.counter = self._new_counter(locates)
        if classifier_recipe and isinstance(self.counter, ClassifyingCounter):
            self.counter.recipe = classifier_recipe
        return steps or 0

    def _new_counter(self, locates: bool) -> Locator | ClassifyingCounter:
        profile, range_bins, gates = self.profile, self._range_bins, self.excluded_ranges_m
        if locates:
            return Locator(evidence_for(profile, range_bins, gates, self.floor.needs_elevation), self.floor)
        assert isinstance(profile, ChirpProfile), "no model that classifies covers point clouds"
        return ClassifyingCounter(profile, range_bins, gates)


def evidence_for(
    profile: Profile,
    range_bins: int | None = None,
    excluded_ranges_m: RangeGates = (),
    with_elevation: bool = False,
) -> Evidence:
    if isinstance(profile, PointProfile):
        return PointEvidence(profile, excluded_ranges_m, with_elevation)
    return RdiEvidence(profile, range_bins or profile.range_bins, excluded_ranges_m, with_elevation)
