"""The readers of point clouds, each with valid inputs to start from."""

from pathlib import Path

import numpy as np

from edge.radar.points import are_possible
from edge.recordings import open_recording
from edge.recordings.points.config import WALL_CONFIG, Firmware, read_point_config
from edge.recordings.points.packets import PacketStream, parse_packets
from fuzz.target import Target
from tests.point_files import cloud_frames, csv_text, packets_of, visualiser_json

_FRAMES = cloud_frames(4)


def _recording(path: Path) -> None:
    recording = open_recording(path)
    numbers, times_s, _ = recording.timeline.at(np.arange(len(recording)))
    assert (np.diff(numbers) > 0).all() and (np.diff(times_s) > 0).all()
    assert all(are_possible(frame.points).all() for frame in recording[:50])


def _packets(path: Path) -> None:
    data, stream = path.read_bytes(), PacketStream(0.1)
    pieces = [stream.feed(data[at : at + 37]) for at in range(0, len(data), 37)] + [
        stream.feed(b"", last=True)
    ]
    whole = parse_packets(data, 0.1)
    assert np.array_equal(np.concatenate([piece.points for piece in pieces]), whole.points)
    assert sum(len(piece.headers) for piece in pieces) == len(whole.headers)
    _recording(path)


TARGETS = {
    "uart": Target("a.dat", _packets, [b"".join(packets_of(_FRAMES, firmware)) for firmware in Firmware]),
    "points_cfg": Target("wall.cfg", read_point_config, [WALL_CONFIG.read_bytes()]),
    "points_csv": Target(
        "points.csv",
        _recording,
        [
            csv_text(_FRAMES).encode(),
            b"Frame #,# Obj,X,Y,Z,Doppler,,y,m,d,h,m,s\n"
            b"8,1,0,0,0,0,16,2019,7,13,11,18,11.8\n9,1,1,2,0,1,16,2019,7,13,11,18,11.9\n",
        ],
    ),
    "visualiser": Target("replay_1.json", _recording, [visualiser_json(_FRAMES).encode()]),
}
