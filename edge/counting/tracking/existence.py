"""The chance that each track is a person, from its history and its neighbours, by a small fitted network."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from jaxtyping import Float32, Float64

from edge.counting.tracking.tracks import Column, Tracks, on_plane

# The width of each layer, from the features to the log odds.
LAYERS = (48, 48, 24, 1)
# A layer is a matrix whose last row is its bias.
LAYER_SHAPES = tuple((inputs + 1, outputs) for inputs, outputs in pairwise(LAYERS))
WEIGHT_TYPE = np.dtype("<f2")
WEIGHT_BYTES = sum(rows * columns for rows, columns in LAYER_SHAPES) * WEIGHT_TYPE.itemsize
# The network is fitted on scenes of about a minute, so longer times count as these.
LONGEST_UNSEEN_S, _LONGEST_S = 20.0, 30.0

_MERGED_M, _FOUND_AGAIN_M, _SHADOW_M, _DOOR_M = 0.7, 1.5, 0.35, 1.0

Features = Float64[np.ndarray, "track feature"]


def features_of(
    tracks: Tracks, age_s: float, map_sums: Float64[np.ndarray, " memory"], doors: Sequence[complex]
) -> Features:
    """`age_s` is the tracker's, and `map_sums` are means of the sum of all detections' scores."""
    place, (range_m, azimuth) = on_plane(tracks.place), tracks.place.T
    others = tracks.others
    times_s = [tracks.age_s, age_s - tracks.age_s, tracks.strong_s, tracks.still_s]
    from_doors_m = abs(np.array([place, tracks.birthplace])[..., None] - np.array(doors))
    columns = [
        tracks.scores.T,
        tracks.mean_scores.T,
        tracks.seen_score.T,
        np.tanh(tracks.seen_speed_m_s.T),
        np.tanh(tracks.seen_range_m_s.T),
        np.log1p(np.minimum(times_s, _LONGEST_S).clip(0)) / 2,
        # Someone may turn round at a door, so it counts only once their echo fades.
        np.exp(-((from_doors_m.min(axis=2, initial=np.inf) / _DOOR_M) ** 2)) * (tracks.scores[:, 0] < 0.5),
        np.tanh((map_sums[:, None] - others) / 2),
        _neighbours(tracks, place),
        [
            np.log1p(np.minimum(tracks.unseen_s, LONGEST_UNSEEN_S)) / 2,
            tracks.best_score,
            np.tanh(tracks.speed_m_s),
            np.tanh(tracks.farthest_from_birthplace_m),
            np.tanh(abs(place - tracks.birthplace) / 2),
            np.log1p(range_m) / 2,
            np.log1p(abs(tracks.birthplace)) / 2,
            azimuth**2,
            abs(np.angle(tracks.birthplace)),
            np.tanh(others),
            np.tanh(others / 5),
            np.tanh(others - tracks.others_when_seen),
            np.tanh(others - tracks.others_at_birth),
        ],
    ]
    return np.concatenate(columns).T


def _neighbours(tracks: Tracks, place: np.ndarray) -> Float64[np.ndarray, "feature track"]:
    """Who may have merged with each track, hide it, cast it as a ghost, or be the same person."""
    range_m, azimuth = tracks.place.T
    apart_m = abs(place[:, None] - place)
    np.fill_diagonal(apart_m, np.inf)
    nearer = range_m < range_m[:, None] - _SHADOW_M
    relations = [
        np.exp(-((apart_m / _MERGED_M) ** 2)),
        np.exp(-((apart_m / _FOUND_AGAIN_M) ** 2)),
        nearer * np.exp(-(((azimuth[:, None] - azimuth) * range_m / _SHADOW_M) ** 2)),
        nearer,
    ]
    seen = tracks.scores[:, 1]
    people = tracks.chance * np.array([seen, 1 - seen, np.tanh(tracks.seen_speed_m_s[:, 0])])
    return np.tanh(people @ np.transpose(relations, (0, 2, 1))).reshape(-1, len(tracks))


def log_odds(features: Features, weights: bytes) -> Column:
    *hidden, last = _layers(weights)
    for layer in hidden:
        features = np.maximum(features @ layer[:-1] + layer[-1], 0)
    return features @ last[:-1, 0] + last[-1, 0]


@lru_cache(maxsize=16)
def _layers(weights: bytes) -> list[Float32[np.ndarray, "input output"]]:
    values = np.nan_to_num(np.frombuffer(weights, WEIGHT_TYPE)).astype(float)
    parts = np.split(values, np.cumsum([rows * columns for rows, columns in LAYER_SHAPES])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, LAYER_SHAPES, strict=True)]
