"""Each track's chance: the existence network's odds, within what people can do.

Someone who has settled does not vanish, but a track that was a mistake must end.
"""

import numpy as np
from jaxtyping import Bool

from edge.counting.tracking.existence import LONGEST_UNSEEN_S
from edge.counting.tracking.settings import TrackerSettings
from edge.counting.tracking.tracks import Column, Tracks, on_plane

# A track that is born this soon was there before the sensor started.
START_UP_S = 3.0
_SETTLED_M_S, _GOT_UP_M = 0.22, 2.0
# The time of strong detections that earns the whole `hold_s`, alone and in company.
_TRUST_ALONE_S, _TRUST_S = 10.0, 120.0
_BRIEF_S, _BRIEF_HOLD_S = 10.0, 5.0
_CHANCE_GAIN, _NEWBORN_S = 0.6, 0.5


def next_chances(
    tracks: Tracks, log_odds: Column, settings: TrackerSettings, age_s: float, elapsed_s: float
) -> Column:
    """`age_s` is the tracker's."""
    log_odds = log_odds - np.maximum(tracks.unseen_s - LONGEST_UNSEEN_S, 0) / settings.hold_s
    # A second track that was seen only briefly and then fell silent is more often an arm or a chair.
    brief = (tracks.others_when_seen > 0.5) * np.maximum(1 - tracks.strong_s / _BRIEF_S, 0)
    log_odds -= brief * tracks.unseen_s / _BRIEF_HOLD_S
    # Each chance depends on the others, and would swing to and fro if it followed at once.
    gain = np.where(tracks.age_s > _NEWBORN_S, _CHANCE_GAIN, 1)
    chance = tracks.chance + gain * (0.5 + np.tanh(log_odds / 2) / 2 - tracks.chance)
    least = tracks.chance * _held_share(tracks, settings.hold_s, elapsed_s)
    if settings.trusts_breathers:
        is_first = (age_s - tracks.age_s < START_UP_S) & (tracks.others < 0.5)
        has_stayed = tracks.farthest_from_birthplace_m == 0
        least = np.maximum(least, tracks.mean_scores[:, 1] * (is_first & has_stayed))
    return np.maximum(chance, least)


def silent_sitters(tracks: Tracks) -> Bool[np.ndarray, " track"]:
    """Who is still likely to be there after a long silence."""
    return (tracks.unseen_s > LONGEST_UNSEEN_S) & (tracks.chance > 0.5)


def _held_share(tracks: Tracks, hold_s: float, elapsed_s: float) -> Column:
    """A settled track keeps more of its chance the longer it was seen well, and most when it was alone."""
    was_alone = tracks.others_when_seen < 0.5
    trust = np.minimum(tracks.strong_s / np.where(was_alone, _TRUST_ALONE_S, _TRUST_S), 1) ** 2
    # Someone who has since appeared nearby may be the same person, who got up.
    nearby = abs(on_plane(tracks.place)[:, None] - tracks.birthplace) < _GOT_UP_M
    newer = (tracks.age_s < tracks.unseen_s[:, None] + 1) & (tracks.chance > 0.5)
    settled = (tracks.seen_speed_m_s.min(axis=1) < _SETTLED_M_S) | silent_sitters(tracks)
    settled &= ~(nearby & newer).any(axis=1)
    return settled * np.exp(-elapsed_s / (hold_s * trust + 1e-3))
