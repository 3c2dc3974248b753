"""The tracker's settings, which are fitted with a detector and kept in its card."""

from typing import Annotated

import msgspec

from edge.counting.tracking.existence import WEIGHT_BYTES

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e5)]
Weight = Annotated[float, msgspec.Meta(ge=-100, le=100)]


class Change(msgspec.Struct, frozen=True):
    """The count changes once the log odds of another, less `margin`, add up over time to `evidence_s`."""

    margin: Weight
    evidence_s: Positive


class TrackerSettings(msgspec.Struct, frozen=True, kw_only=True):
    # The network of `existence.py`. Without one, a track's chance is the mean of its recent scores.
    existence: Annotated[bytes, msgspec.Meta(min_length=WEIGHT_BYTES, max_length=WEIGHT_BYTES)] | None = None
    # The time constant at which the chance of someone who has settled may fall.
    hold_s: Positive = 400.0
    # Whether someone alone and still since start-up has at least their mean score as their chance.
    trusts_breathers: bool = False
    # For the first person to arrive, the last one to leave, and a rise or fall of any other count.
    arrival: Change = Change(0.4, 0.7)
    departure: Change = Change(0.4, 1.6)
    rise: Change = Change(0.9, 2.0)
    fall: Change = Change(-0.7, 16.0)
    # A change needs less evidence until this long after start-up.
    start_up_s: Positive = 20.0
    # Zero is withheld for this long after start-up, since breathing takes that long to show.
    settle_s: Annotated[float, msgspec.Meta(ge=0, le=10)] = 2.0
    # A logistic fit of the chance that the count is right, on `Tracker.confidence_features`.
    confidence_weights: tuple[Weight, Weight, Weight, Weight] = (0.0, 1.0, 0.0, 0.0)
