"""Our parsers, each with valid inputs to start from."""

import struct
import tempfile
from datetime import UTC
from pathlib import Path

import msgspec
import numpy as np

from edge.boards.infineon_serial import FrameSplitter
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, open_recording, read_profile, write_recording
from edge.recordings.labels import read_labels
from edge.recordings.reassembler import Reassembler, RestartDetector, split_packet
from edge.sar.readers import open_scene
from edge.service.config import load_site
from edge.service.frame_log.label_table import read_spans
from edge.service.frame_log.times import TimeReader
from edge.simulation import simulate_room
from edge.stream import messages
from fuzz.target import Target

_SMALL = msgspec.structs.replace(REFERENCE_PROFILE, rx=1, chirps=2, samples=8, antenna_positions_m=None)
_TINY_CFG = """dfeDataOutputMode 1
channelCfg 1 1 0
adcCfg 2 1
adcbufCfg -1 0 1 1 1
profileCfg 0 60 100 7 60 0 0 20 1 8 2000 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
frameCfg 0 0 2 0 50 1 0
lvdsStreamCfg -1 0 1 0
"""


def _packets(path: Path) -> None:
    reassembler, restarts, indices = Reassembler(16), RestartDetector(), []
    for packet in path.read_bytes().split(b"\n"):
        sequence, position, payload = split_packet(memoryview(packet))
        restarts.restarts(sequence, payload)
        indices += [index for index, _ in reassembler.add(position, payload)]
    indices += [index for index, _ in reassembler.flush()]
    assert indices == sorted(set(indices))


def _capture(path: Path) -> None:
    (config := path.with_name("tiny.cfg")).write_text(_TINY_CFG)
    _read_ends(path, config)


def _read_ends(path: Path, config: Path | None = None) -> None:
    recording = open_recording(path, config)
    assert recording[0].samples.shape == recording[-1].samples.shape == recording.profile.frame_shape


def _serial(path: Path) -> None:
    data = path.read_bytes()
    splitter, whole = FrameSplitter(4, 4), FrameSplitter(4, 4)
    by_pieces = [
        (i, list(codes)) for at in range(0, len(data), 5) for i, codes in splitter.feed(data[at : at + 5])
    ]
    assert by_pieces == [(index, list(codes)) for index, codes in whole.feed(data)]


def _message(path: Path) -> None:
    message, payload = messages.decode([path.read_bytes(), bytes(64)])
    if isinstance(message, messages.RdiMessage):
        assert np.isfinite(message.rdi(payload).to_float()).all()


def _scene(path: Path) -> None:
    with open_scene(path) as scene:
        assert np.isfinite(scene.read(slice(0, min(8, scene.height)), slice(0, min(8, scene.width)))).all()


def _labels(path: Path) -> None:
    (path.parent / "a").mkdir(exist_ok=True)
    read_labels(path)


def _packet(sequence: int, position: int, payload: bytes, with_length: bool = False) -> bytes:
    length = struct.pack("<I", len(payload)) if with_length else b""
    return struct.pack("<I", sequence) + length + position.to_bytes(6, "little") + payload


def _rdi_header() -> bytes:
    numbers = dict.fromkeys(("sequence", "frame", "micro_frames"), 1)
    floats = dict.fromkeys(("time_s", "utc_s", "sent_utc_s", "macro_scale", "micro_scale"), 1.5)
    header = {"version": 1, "type": "rdi", "sensor": "a", "stream": "s", "live": True, "range_bins": 4}
    return messages.encode(header | numbers | floats | {"profile": _SMALL})


def _mcap() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write_recording(path := Path(folder) / "a.mcap", simulate_room(_SMALL, 0.2, people=0))
        return path.read_bytes()


_PHOENIX = (
    b"[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= 128\nnative_header_length= 0\n"
    b"NumberOfRows= 4\nNumberOfColumns= 4\n"
)
_RAW = b"".join(_packet(n + 1, 1456 * n, bytes(range(182)) * 8, with_length=True) for n in range(2))

TARGETS = {
    "cfg": Target(
        "a.cfg", read_profile, [_TINY_CFG.encode(), (FIRMWARE_CFG / "iwr6843_room.cfg").read_bytes()]
    ),
    "infineon": Target("config.json", read_profile, [(FIRMWARE_CFG / "bgt60tr13c_room.json").read_bytes()]),
    "packets": Target("packets", _packets, [b"\n".join(_packet(n + 1, 12 * n, b"x" * 12) for n in range(5))]),
    "capture": Target("a_Raw_0.bin", _capture, [_RAW]),
    "mcap": Target("a.mcap", _read_ends, [_mcap()]),
    "serial": Target("serial", _serial, [(b"B4" + b"\x01\x02" * 4 + b"\r\n") * 3]),
    "messages": Target("header", _message, [_rdi_header()]),
    "site": Target(
        "site.yaml",
        load_site,
        [b"sensors:\n  a:\n    source: {type: simulator, people: [[0, 1]]}\nmodel: m\n"],
    ),
    "labels": Target("labels.csv", _labels, [b"recording,count,start_s,end_s,group\na,1,0.5,2,g\n"]),
    "spans": Target(
        "spans.csv",
        lambda path: read_spans(path, TimeReader(UTC)),
        [
            b"sensor,count,start,end\na,2,2026-03-01 09:00,2026-03-01T10:05:00+01:00\n",
            b"sensor;time;count\na;25.03.2026 09:00;1\na;25.03.2026 9:05 PM;0\n",
        ],
    ),
    "phoenix": Target("chip.015", _scene, [_PHOENIX.ljust(128) + np.ones(32, ">f4").tobytes()]),
}
