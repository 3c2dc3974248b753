"""A site that misleads any detector: a perfect mirror shows everyone twice."""

from dataclasses import replace

import numpy as np

from edge.radar import PointFrame, PointProfile
from edge.recordings import RecordingWriter

PROFILE = PointProfile(frame_period_s=0.125)
GHOST_OFFSET_M = (0.0, 3.0)


def places_m(seed, people, time_s):
    """Each walks to and fro in a lane of their own."""
    random = np.random.default_rng(seed)
    lanes_m, phases = random.permutation([-1.3, 0.0, 1.3])[:people], random.uniform(0, 7, 3)[:people]
    return np.column_stack([lanes_m, 2.6 + np.sin(0.8 * time_s + phases)]), 0.8 * np.cos(
        0.8 * time_s + phases
    )


def frames(seed, people, seconds, mirror=True):
    random = np.random.default_rng([seed, 1])
    for number in range(round(seconds / PROFILE.frame_period_s)):
        time_s, points = number * PROFILE.frame_period_s, [np.empty((0, 5))]
        for place_m, speed_m_s in zip(*places_m(seed, people, time_s), strict=True):
            for offset_m in [(0, 0), GHOST_OFFSET_M][: 1 + mirror]:
                mean = [*(place_m + offset_m), 0, speed_m_s, 20]
                points.append(random.normal(mean, [0.15, 0.12, 0.3, 0.25, 4], (25, 5)))
        yield PointFrame(np.concatenate(points, dtype=np.float32), number, time_s)


def record(folder, scenes, name="labels.csv", first_seed=0, mirror=True, tracks=False):
    """`scenes` are (people, seconds)."""
    rows = ["recording,count"]
    for seed, (people, seconds) in enumerate(scenes, first_seed):
        with RecordingWriter(folder / f"{seed}.mcap", PROFILE) as writer:
            for frame in frames(seed, people, seconds, mirror):
                writer.write(replace(frame, board_tracks_m=np.ones((1, 3), np.float32)) if tracks else frame)
        rows.append(f"{seed}.mcap,{people}")
    (folder / name).write_text("\n".join(rows))
    return folder / name
