"""Point clouds, and the files that people keep them in."""

import numpy as np

from edge.boards.ti.uart_packets import encode_packet
from edge.radar import PointFrame
from edge.recordings.points.config import Firmware

# Half a step of People Tracking's angles, at the farthest point.
POSITION_M = 0.05


def cloud_frames(count=40, period_s=0.055):
    """Every fifth has no points. A point's intensity is its frame's place, plus one."""
    rng, frames = np.random.default_rng(0), []
    for number in range(count):
        size = 0 if number % 5 == 2 else rng.integers(3, 9)
        points = rng.uniform([-2, 1, -1, -2, 0], [2, 5, 1, 2, 0], (size, 5)).astype(np.float32)
        points[:1, 3], points[:, 4] = 0, number % 60 + 1
        tracks_m = points[: number % 2, :3]
        frames.append(PointFrame(points, number, round(number * period_s, 6), None, tracks_m))
    return frames


def packets_of(frames, firmware=Firmware.PEOPLE_TRACKING):
    return [encode_packet(frame, frame.number + 500, firmware) for frame in frames]


def assert_same_points(found, expected, within_m=POSITION_M):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.points.dtype == np.float32
        np.testing.assert_allclose(ours.points, theirs.points, atol=within_m, rtol=0)
