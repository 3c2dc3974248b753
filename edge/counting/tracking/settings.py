"""The tracker's settings, which are fitted with a detector and kept in its card."""

from typing import Annotated

import msgspec

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e5)]
Weight = Annotated[float, msgspec.Meta(ge=-100, le=100)]


class TrackerSettings(msgspec.Struct, frozen=True, kw_only=True):
    """A track's evidence is the time integral, in seconds, of its detections' scores minus a threshold."""

    # The farthest that a detection may lie from its track's predicted place.
    gate_m: Positive = 1.15
    # The threshold for the first person in a room, for a further one, and for one who is already counted.
    first_score: Weight = 0.47
    further_score: Weight = 0.52
    keep_score: Weight = 0.52
    # Added to the threshold of a newcomer who has not moved: a fan or a curtain never walked in.
    unmoved_score: Weight = 0.17
    # Added for a newcomer who lies beyond everyone, as their ghosts do.
    ghost_score: Weight = 0.15
    # Lowers the thresholds when the whole map holds more people than are counted, and raises them if fewer.
    surplus_weight: Weight = 0.02
    surplus_memory_s: Positive = 4.0
    # The evidence at which the first and a further person are counted, and the most that a track can store.
    first_evidence_s: Positive = 0.25
    further_evidence_s: Positive = 1.0
    most_evidence_s: Positive = 0.85
    # A ghost flickers, so a newcomer who has been clear without a break for this long is counted at once.
    clear_s: Positive = 2.25
    # A track that is this near another, or behind it, loses its evidence this many times more slowly.
    merged_m: Positive = 0.85
    hidden_patience: Annotated[float, msgspec.Meta(ge=1, le=100)] = 4.4
    # The same for any track among others, since people in a crowd are missed more often.
    crowd_patience: Annotated[float, msgspec.Meta(ge=1, le=100)] = 4.0
    # Both take their full effect once the track has been detected strongly for this long.
    established_s: Positive = 6.0
    # A lost person who is found again within this distance keeps their track.
    recovery_m: Positive = 1.9
    # Someone has settled if they were last seen slower than `settled_m_s`, or have been still for `still_s`.
    settled_m_s: Positive = 0.43
    still_s: Positive = 2.5
    # They are then held when their echo fades: for `hold_alone_s` if nobody else is counted, and otherwise
    # for `hold_s` once they were detected strongly for `trust_s`.
    hold_alone_s: Positive = 900.0
    hold_s: Positive = 300.0
    trust_s: Positive = 32.0
    # Zero is withheld for this long after start-up, since breathing takes that long to show.
    settle_s: Annotated[float, msgspec.Meta(ge=0, le=10)] = 2.0
    # A logistic fit of the chance that the count is right, on `Tracker.confidence_features`.
    confidence_weights: tuple[Weight, Weight, Weight, Weight] = (3.0, -2.0, -2.0, -0.5)
