"""Our parsers, each with valid inputs to start from."""

import hashlib
import json
import struct
import tempfile
from collections.abc import Callable
from datetime import UTC
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from mcap.writer import Writer

from edge.boards.infineon.serial import FrameSplitter
from edge.clips.clip import Clip, ClipInfo, LoggedFrame, decode_clip, encode_clip
from edge.clips.labelling.table import read_spans
from edge.config.site import load_site
from edge.radar import FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, open_recording, read_profile, write_recording
from edge.recordings.labels import read_labels
from edge.recordings.mcap.format import CHIRPS_TOPIC, StoredFrame
from edge.recordings.ti.reassembler import Reassembler, RestartDetector, split_packet
from edge.sar.readers import open_scene
from edge.simulation import simulate_room
from edge.stream import messages
from edge.stream.packing import pack
from edge.times import TimeReader
from fuzz import point_targets, sar_targets
from fuzz.target import Target
from tests.recordings.test_board_configs import studio_document
from tests.ti_files import packets_of, write_pcap

_SMALL = msgspec.structs.replace(REFERENCE_PROFILE, rx=1, chirps=2, samples=8, antenna_positions_m=None)
_ROOM = simulate_room(_SMALL, 0.2, people=0)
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
        assert np.isfinite(message.unpack(payload).to_float()).all()


def _scene(path: Path) -> None:
    with open_scene(path) as scene:
        assert np.isfinite(scene.read(slice(0, min(8, scene.height)), slice(0, min(8, scene.width)))).all()


def _clip(path: Path) -> None:
    """The checksum is made to fit, or no edit would get past it."""
    data = path.read_bytes()
    clip = decode_clip(data[:14] + hashlib.sha256(data[46:]).digest() + data[46:])
    assert all(rdi.values.shape == clip.info.shape for rdi in clip.steps())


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


def _other_headers() -> list[bytes]:
    count = {"count": 1, "confidence": 0.5, "reason": None, "model": "m"}
    totals = {"frames_received": 1, "frames_counted": 1, "frames_dropped": {"source": 1}}
    speeds = dict.fromkeys(("macro_speeds_m_s", "micro_speeds_m_s"), (-1.0, 1.0))
    bodies = {
        "report": {"sent_utc_s": 1.5, "connected": True, "provider": "cpu"} | count | totals,
        "maps": {"rows": 4, "columns": 8, "max_range_m": 5.0} | speeds,
        "chunk": {"clip": "c", "size_bytes": 64, "offset_bytes": 0},
    }
    header = {"version": 1, "sensor": "a", "stream": "s"}
    return [messages.encode(header | {"type": kind} | body) for kind, body in bodies.items()]


def _written(name: str, write: Callable[[Path], object]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder) / name)
        return path.read_bytes()


def _mcap_without_checksums(path: Path) -> None:
    """As another tool may rewrite one. Edits to it reach the frames' decoder."""
    with path.open("wb") as file:
        writer = Writer(file, use_chunking=False, enable_crcs=False, enable_data_crcs=False)
        writer.start()
        profile = msgspec.json.encode(_SMALL).decode()
        described = {"version": "1", "recording": "r", "part": "0", "profile": profile}
        channel = writer.register_channel(CHIRPS_TOPIC, "msgpack", 0, described)
        for frame in _ROOM:
            writer.add_message(channel, 0, msgspec.msgpack.encode(StoredFrame.of(frame)), 0)
        writer.finish()


def _clip_seed() -> bytes:
    rdi = FrontEnd(_SMALL).process(next(iter(_ROOM)))
    times = dict.fromkeys(("history_utc_s", "start_utc_s", "end_utc_s", "skew_s"), 1.0)
    said = {"sensor": "a", "reason": "sample", "count": 1, "confidence": 0.5, "model": "m"}
    info = ClipInfo(profile=_SMALL, range_bins=4, **said, **times)
    return encode_clip(Clip(info, [LoggedFrame(0, 0.0, 1.0, 1, 1.0, 1.0, 1, 0.5, pack(rdi))]))


_PHOENIX = (
    b"[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= 128\nnative_header_length= 0\n"
    b"NumberOfRows= 4\nNumberOfColumns= 4\n"
)
_STREAM = bytes(range(192)) * 2
_RAW = b"".join(_packet(n + 1, 1456 * n, bytes(range(182)) * 8, with_length=True) for n in range(2))

TARGETS = {
    "cfg": Target(
        "a.cfg", read_profile, [_TINY_CFG.encode(), (FIRMWARE_CFG / "iwr6843_room.cfg").read_bytes()]
    ),
    "infineon": Target("config.json", read_profile, [(FIRMWARE_CFG / "bgt60tr13c_room.json").read_bytes()]),
    "studio": Target("a.mmwave.json", read_profile, [json.dumps(studio_document()).encode()]),
    "packets": Target("packets", _packets, [b"\n".join(_packet(n + 1, 12 * n, b"x" * 12) for n in range(5))]),
    "capture": Target("a_Raw_0.bin", _capture, [_RAW]),
    "pcap": Target(
        "a.pcap", _capture, [_written("a.pcap", partial(write_pcap, packets=packets_of(_STREAM, 96)))]
    ),
    "mcap": Target(
        "a.mcap",
        _read_ends,
        [
            _written("a.mcap", write)
            for write in (partial(write_recording, source=_ROOM), _mcap_without_checksums)
        ],
    ),
    "clip": Target("a.clip", _clip, [_clip_seed()]),
    "serial": Target("serial", _serial, [(b"B4" + b"\x01\x02" * 4 + b"\r\n") * 3]),
    "messages": Target("header", _message, [_rdi_header(), *_other_headers()]),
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
    **point_targets.TARGETS,
    **sar_targets.TARGETS,
}
