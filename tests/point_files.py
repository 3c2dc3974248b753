"""Point clouds, and the files that people keep them in."""

import json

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


def csv_text(frames):
    rows = [(frame.number, frame.time_s, *point) for frame in frames for point in frame.points.tolist()]
    return "frame,time_s,x,y,z,doppler,intensity\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def visualiser_json(frames, unmoved=-1):
    """As saved for a sensor 2 m up, turned by 20° and tilted by 15°: all frames but one are moved."""
    turn, tilt = np.radians([20, 15])
    tilting = np.array([[1, 0, 0], [0, np.cos(tilt), np.sin(tilt)], [0, -np.sin(tilt), np.cos(tilt)]])
    turning = np.array([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    data = []
    for frame in frames:
        points, tracks = frame.points.astype(float), frame.board_tracks_m.astype(float)
        for values in (points, tracks) if frame is not frames[unmoved] else ():
            values[:, :3] = values[:, :3] @ (turning @ tilting).T + [0, 0, 2]
        saved = {"frameNum": frame.number + 7, "trackData": [[1, *track] for track in tracks.tolist()]}
        if len(points):
            saved["pointCloud"] = [[*point, 0, 255] for point in points.round(3).tolist()]
        data.append({"frameData": saved, "timestamp": 1.7e12 + frame.time_s * 1e3})
    cfg = ["frameCfg 0 2 96 0 55 1 0\n", "sensorPosition 2 20 15\n", "trackingCfg 1 2 800 30 46 96 55\n"]
    return json.dumps({"cfg": cfg, "demo": "3D People Tracking", "data": data})
