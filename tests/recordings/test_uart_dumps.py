import struct
import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import RadarEdgeError
from edge.radar import Bounds, Mount
from edge.recordings import FIRMWARE_CFG, open_recording
from edge.recordings.formats import find_recordings
from edge.recordings.points import uart_dump
from edge.recordings.points.config import WALL_CONFIG, Firmware
from edge.recordings.points.packets import MAGIC, PacketStream, parse_packets
from tests.point_files import assert_same_points, cloud_frames, packets_of

FRAMES = cloud_frames()


def dump(path, packets, **options):
    path.write_bytes(b"".join(packets))
    return open_recording(path, **options)


@pytest.mark.parametrize(("firmware", "period_s"), list(zip(Firmware, (0.1, 0.055, 0.25), strict=True)))
def test_each_firmware_opens_without_its_config(tmp_path, firmware, period_s):
    recording = dump(tmp_path / "a.dat", [b"half a packet", *packets_of(FRAMES, firmware)])
    assert_same_points(recording, FRAMES)
    assert recording.profile.frame_period_s == period_s and "--frame-s" in recording.notes[0]
    stated = open_recording(tmp_path / "a.dat", frame_s=0.2)
    assert (stated[3].time_s, stated.notes) == (pytest.approx(0.6), [])


def test_only_a_config_for_the_same_firmware_is_used(tmp_path):
    (tmp_path / "b.cfg").write_text((FIRMWARE_CFG / "iwr6843_ceiling.cfg").read_text())
    profile = dump(tmp_path / "a.dat", packets_of(FRAMES)).profile
    assert profile.frame_period_s == 0.12 and profile.bounds == Bounds(-4, 4, -4, 4)
    assert profile.mount == Mount(height_m=2.9, tilt_deg=90)
    assert dump(tmp_path / "c.dat", packets_of(FRAMES, Firmware.IWRL6432)).profile.mount is None
    assert open_recording(tmp_path / "a.dat", WALL_CONFIG).profile.mount.tilt_deg == 15


def test_sdk_2_has_integer_points_a_short_header_and_a_clock(tmp_path):
    body = struct.pack("<2I2H", 1, 16, 1, 9) + struct.pack("<HhHhhh", 9, -3, 70, -256, 1024, 128)
    headers = (struct.pack("<7I", 0x02010004, 64, 0xA1443, n, n * 8_000_000, 1, 1) for n in range(5))
    (tmp_path / "a.cfg").write_text(
        "profileCfg 0 75 150 7 50 0 0 70 1 256 5209 0 0 30\nframeCfg 0 1 24 0 40 1 0"
    )
    recording = dump(tmp_path / "a.dat", [(MAGIC + header + body).ljust(64) for header in headers])
    bin_m_s = 0.004 / (2 * 32 * 400e-6)
    assert recording[0].points.tolist() == [pytest.approx([-0.5, 2, 0.25, -3 * bin_m_s, 70], rel=1e-3)]
    (tmp_path / "a.cfg").unlink()
    assert open_recording(tmp_path / "a.dat").profile.frame_period_s == 0.04


def test_the_older_people_counting_has_a_long_header(tmp_path):
    points = struct.pack("<5f", 0.01, 0.01, 0.5, 0.001, 1) + struct.pack("<bbhHH", 0, 0, 2, 3000, 9)
    body = struct.pack("<2I", 6, 8 + len(points)) + points + struct.pack("<2II3f96x", 7, 120, 1, 0, 3, 0)
    header = struct.pack("<9I2H", 0x03050004, 48 + len(body), 0xA6843, 1, 0, 78, 950, 300, 4000, 2, 0)
    (frame,) = dump(tmp_path / "a.dat", [MAGIC + header + body])
    assert frame.points.tolist() == [pytest.approx([0, 3, 0, 1, 9])]
    assert frame.board_tracks_m.tolist() == [[0, 3, 0]]


def test_numbers_keep_gaps_and_pass_restarts_and_damaged_counters(tmp_path):
    counters = [10, 11, 12, 13, 20, 21, 22, 9000, 24, 25, 26, 1, 2, 3, 4]
    frames = [replace(frame, number=number) for frame, number in zip(FRAMES, counters, strict=False)]
    assert [frame.number for frame in dump(tmp_path / "a.dat", packets_of(frames))] == [
        0,
        1,
        2,
        3,
        *range(10, 21),
    ]


@pytest.mark.parametrize("block_bytes", [300, 5000, 10**6])
def test_frames_between_breaks_are_numbered_without_being_listed(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(uart_dump, "_BLOCK_BYTES", block_bytes)
    counters = [*range(100), 7777, 8, *range(102, 200), *range(250, 253), *range(260, 300), *range(100)]
    recording = dump(tmp_path / "a.dat", packets_of([replace(FRAMES[2], number=n) for n in counters]))
    expected = [*range(200), *range(250, 253), *range(260, 400)]
    assert [frame.number for frame in recording] == expected
    assert recording.timestamps_s == pytest.approx(np.array(expected) * 0.1)
    assert [frame.number for frame in recording[1::2].between(19.5, 26.2)] == [195, 197, 199, 251, 260]
    assert block_bytes < 10**6 or len(recording.timeline.numbers) < 40


def test_an_unknown_tlv_is_skipped_unless_it_was_the_points():
    packet = packets_of(FRAMES)[1]
    for kind, kept, cause in ((1010, 1, "unknown_tlv"), (1020, 0, "impossible_length")):
        found = parse_packets(packet.replace(struct.pack("<I", kind), struct.pack("<I", 77777), 1), 1)
        assert (len(found.headers), found.damage) == (kept, {cause: 1})


@given(st.sampled_from(Firmware), st.integers(0, 2**32), st.sampled_from([0, 0.01, 0.05]))
def test_pieces_of_any_size_give_the_same_frames_and_damage_no_absurd_point(firmware, seed, share):
    rng = np.random.default_rng(seed)
    data = np.frombuffer(b"".join(packets_of(FRAMES[:15], firmware)), np.uint8).copy()
    hit = rng.random(len(data)) < share
    data[hit] = rng.integers(0, 256, hit.sum())
    data = data[rng.random(len(data)) >= share / 5]
    stream, whole = PacketStream(1), parse_packets(data.tobytes(), 1)
    cuts = np.sort(rng.integers(0, len(data), 60))
    pieces = [stream.feed(piece.tobytes()) for piece in np.split(data, cuts)] + [stream.feed(b"", last=True)]
    assert np.array_equal(np.concatenate([piece.points for piece in pieces]), whole.points)
    assert np.concatenate([piece.headers for piece in pieces]).tolist() == whole.headers.tolist()
    assert sum((piece.damage for piece in pieces), Counter()) == whole.damage
    assert (np.abs(whole.points[:, :4]) <= 100).all() and (np.abs(whole.points) <= 2**16).all()
    assert share or len(whole.headers) == 15


def test_a_long_dump_is_read_a_block_at_a_time_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(uart_dump, "_BLOCK_BYTES", 5000)
    dump(tmp_path / "a.dat", packets_of(FRAMES) * 100)
    tracemalloc.start()
    recording = open_recording(tmp_path / "a.dat")
    assert sum(1 for _ in recording) == 4000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "a.dat").stat().st_size / 2
    assert_same_points(recording[::-37], (FRAMES * 100)[::-37])


def test_the_visualisers_binary_files_are_one_recording(tmp_path):
    for part, frames in ((9, FRAMES[:20]), (10, FRAMES[20:])):
        (tmp_path / f"pHistBytes_{part}.bin").write_bytes(b"".join(packets_of(frames)))
    assert find_recordings(tmp_path) == [tmp_path]
    assert_same_points(open_recording(tmp_path), FRAMES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"MSTR" + bytes(500) + MAGIC, "firmware image"), (MAGIC + b"\xff" * 99, "no packet in it is valid")],
)
def test_what_holds_no_points_is_refused(tmp_path, content, cause):
    with pytest.raises(RadarEdgeError, match=cause):
        dump(tmp_path / "a.bin", [content], profile=FIRMWARE_CFG / "iwr6843_room.cfg")


def test_real_dumps(real_data):
    folder = real_data / "radar/points/uart"
    recording = open_recording(folder / "people_tracking.dat")
    points = np.concatenate([frame.points for frame in recording])
    theirs = np.loadtxt(folder / "owners_decode.csv", delimiter=",", skiprows=1)
    assert len(recording) >= 3404 and np.abs(points[:200] - theirs).max() < 5.1e-5
    assert recording.profile.frame_period_s == 0.055 and "damaged" in recording.notes[0]
    low_power = open_recording(folder / "iwrl6432.bin")
    assert (len(low_power), len(low_power[0].points), low_power.profile.mount) == (100, 3, None)
    demo = open_recording(real_data / "radar/ti-uart/points_only.dat")
    assert (len(demo), len(demo[0].points), demo.profile.frame_period_s) == (70, 12, 0.0909)
