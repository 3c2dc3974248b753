import json
import random
import sys
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from edge.boards.driver import BoardError, RefusalError
from edge.boards.infineon.sdk_emulator import UUID
from edge.boards.infineon.serial import FrameSplitter
from edge.errors import RadarEdgeError
from tests.sites import wait_for


def edited(config, **values):
    document = json.loads(config.read_text())
    document["device_config"]["fmcw_single_shape"] |= values
    (path := config.with_name("edited.json")).write_text(json.dumps(document))
    return path


def test_every_adc_code_survives_the_sdks_scaling(rig):
    rig = rig(
        "bgt60tr13c", transform=lambda s: (np.arange(s.size) % 4099 % 4096).astype("u2").reshape(s.shape)
    )
    assert rig.places(rig.take(2)) == [0, 1]


def test_a_missing_sdk_says_where_to_get_it(rig, monkeypatch):
    rig = rig("bgt60tr13c")
    monkeypatch.setitem(sys.modules, "ifxradarsdk", None)
    with pytest.raises(RadarEdgeError, match=r"not on PyPI.*Radar Development Kit"):
        rig.take(1, wait_for_board=True)


def test_the_sdk_board_is_chosen_by_its_uuid(rig):
    rig = rig("bgt60tr13c")
    assert rig.take(1, serial_number=UUID.replace("-", "").upper())
    with pytest.raises(BoardError, match=f"serial number 1234.*found: {UUID}"):
        rig.take(1, serial_number="1234")


def test_a_config_that_the_sdk_refuses_is_named(rig):
    rig = rig("bgt60tr13c")
    with pytest.raises(RefusalError, match=r"edited\.json with ErrorRfOutOfRange"):
        rig.take(1, wait_for_board=True, config=edited(rig.settings.config, end_frequency_Hz=65e9))


@pytest.mark.parametrize("error", ["ErrorFifoOverflow", "ErrorFrameAcquisitionFailed"])
def test_an_overrun_restarts_the_board_and_shows_as_a_gap(rig, caplog, error):
    rig = rig("bgt60tr13c")
    with rig.open() as live:
        frames = [next(iter(live))]
        rig.emulator.next_error = error
        wait_for(lambda: error in caplog.text)
        frames += islice(live, rig.emulator.frames_sent + 1)
    assert sum(b.number > a.number + 1 for a, b in pairwise(frames)) == 1


def test_a_timeout_in_the_middle_of_a_frame_shifts_no_later_frame(rig):
    rig = rig("bgt60tr13c")
    with rig.open() as live:
        frames = [next(iter(live))]
        with rig.emulator.paused:
            rig.emulator.stall_s, sent = 1.5, rig.emulator.frames_sent
        frames += islice(live, sent + 5)
    assert len(rig.places(frames)) == len(frames)
    assert max(b.number - a.number for a, b in pairwise(frames)) >= 100


def test_kits_that_share_a_serial_number_are_told_apart_by_usb_location(rig, monkeypatch):
    rig = rig("bgt60tr13c-serial")
    ports = [ListPortInfo(device, True) for device in (str(rig.emulator.folder / "other"), rig.settings.port)]
    for port, location in zip(ports, ("1-1.2:1.0", "1-1.3:1.0"), strict=True):
        port.vid, port.pid, port.serial_number, port.location = 0x058B, 0x027D, "12345678", location
    monkeypatch.setattr(list_ports, "comports", lambda: ports)
    for serial_number in (None, "12345678"):
        with pytest.raises(BoardError, match=r"share a serial number.*USB location 1-1\.3.*usb_location"):
            rig.take(1, port=None, serial_number=serial_number)
    assert rig.places(rig.take(1, port=None, usb_location="1-1.3")) == [0]


@pytest.mark.parametrize("change", [{"num_chirps_per_frame": 16}, {"frame_repetition_time_s": 0.02}])
def test_a_config_that_is_not_the_firmwares_is_refused(rig, change):
    rig = rig("bgt60tr13c-serial")
    with pytest.raises(RefusalError, match=r"3072 samples a frame at \[100\].*firmware was built with"):
        rig.take(1, config=edited(rig.settings.config, **change))


def test_heartbeats_keep_the_serial_stream_alive(rig, monkeypatch):
    rig = rig("bgt60tr13c-serial")
    monkeypatch.setattr("edge.boards.infineon.serial._HEARTBEAT_S", 0.2)
    rig.emulator.heartbeat_timeout_s = 1.5
    assert rig.take(200)[-1].number < 220


def test_another_devices_port_is_named(rig):
    other, rig = rig(), rig("bgt60tr13c-serial")
    with pytest.raises(BoardError, match="does not speak Infineon's streaming protocol"):
        rig.take(1, port=other.settings.port, silence_s=1.0)


@given(st.integers(0, 2**32), st.sets(st.integers(1, 18), max_size=4), st.integers(1, 300))
def test_the_splitter_gives_only_whole_frames_under_their_own_index(seed, damaged, read_size):
    rng = random.Random(seed)
    # CRLF is a valid code, so the samples are full of false ends.
    frames = np.array(
        [[rng.choice([0x0A0D, 0x0342, rng.randrange(4096)]) for _ in range(32)] for _ in range(20)]
    )
    stream = b""
    for index, codes in enumerate(frames):
        packet = b"B4" + codes.astype("<u2").tobytes() + b"\r\n"
        at = rng.randrange(len(packet) - 8)
        stream += packet[:at] + packet[at + rng.randint(1, 7) :] if index in damaged else packet
    splitter = FrameSplitter(4, 32)
    found = [
        f
        for start in range(0, len(stream), read_size)
        for f in splitter.feed(stream[start : start + read_size])
    ]
    assert [index for index, _ in found] == [index for index in range(20) if index not in damaged]
    assert all(np.array_equal(codes, frames[index]) for index, codes in found)
