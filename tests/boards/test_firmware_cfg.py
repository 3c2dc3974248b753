import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from edge.boards import BoardSettings
from edge.boards.emulated import room_config
from edge.boards.infineon.serial_emulator import InfineonSerialEmulator
from edge.boards.limits import bgt60_limits, serial_limits, ti_limits
from edge.boards.ti.firmware_emulator import DemoFirmware
from edge.counting import load_counting_model
from edge.errors import RadarEdgeError
from edge.recordings import FIRMWARE_CFG, read_profile
from edge.recordings.board_config import read_board_config
from edge.simulation import simulate_room
from tests.ti_files import ROOM_CFG, write_cfg


def broken(findings):
    return {finding.name: finding.level for finding in findings if finding.level != "ok"}


@pytest.mark.parametrize("path", sorted(FIRMWARE_CFG.glob("*_room.*")), ids=lambda path: path.name)
def test_each_profile_suits_a_room_and_the_shipped_model(path):
    profile = read_profile(path)
    assert profile.max_range_m >= 8 and profile.range_resolution_m <= 0.16 and profile.max_velocity_m_s >= 2.5
    assert 0.05 <= profile.frame_period_s <= 0.1 and 3 <= profile.micro_window_s <= 6.5
    assert 8 * math.prod((profile.antennas, profile.chirps, profile.range_bins)) < 500_000
    assert profile.antenna_positions_m
    load_counting_model().check_covers(profile)


@pytest.mark.parametrize(("board", "platform"), [("iwr6843", "xWR68xx"), ("awr1843", "xWR18xx")])
def test_ti_profiles_keep_the_limits_and_the_firmware_takes_them_as_they_are(board, platform):
    assert broken(ti_limits(read_board_config(room_config(board)), packet_gap_us=25)) == {}
    firmware = DemoFirmware(platform, lambda stream: None)
    replies = firmware.receive(room_config(board).read_bytes())
    assert firmware.running and b"Error" not in replies and b"not recognized" not in replies


def test_only_the_serial_profile_fits_the_streaming_firmware_and_it_needs_usb():
    for board, findings in (("bgt60tr13c", {"frame size": "fail"}), ("bgt60tr13c-serial", {})):
        config = read_board_config(room_config(board))
        assert broken(bgt60_limits(config)) == {}
        assert broken(serial_limits(config.profile(), 10**6)) == findings | {"UART rate": "warn"}
    with pytest.raises(RadarEdgeError, match="FIFO, and these have 24,576"):
        InfineonSerialEmulator(simulate_room(read_profile(room_config("bgt60tr13c")), None, 0, 0))


@pytest.mark.parametrize(
    ("board", "commands", "finding"),
    [
        ("iwr6843", {"frameCfg": "0 1 190 0 200 1 0"}, "radar cube"),
        ("awr1843", {"frameCfg": "0 1 190 0 200 1 0"}, None),
        ("iwr6843", {"adcCfg": "2 0"}, "samples"),
        ("iwr6843", {"adcCfg": "1 1"}, "samples"),
        ("iwr6843", {"aoaFovCfg": None}, "commands"),
        ("iwr6843", {"bpmCfg": None}, "commands"),
        ("awr1843", {"calibData": None}, "commands"),
        ("awr1843", {"cfarFovCfg": "-1 0 0 9"}, "commands"),
        ("awr1843", {"profileCfg": "0 76.9 100 7 48 0 0 25 1 80 2000 0 0 30"}, "end frequency"),
        ("awr1843", {"profileCfg": "0 76.7 100 7 48 0 0 25 1 80 2000 0 0 30"}, None),
    ],
)
def test_doctor_fails_what_the_demo_firmware_refuses(tmp_path, board, commands, finding):
    path = write_cfg(tmp_path / "a.cfg", base=room_config(board).read_text(), **commands)
    assert broken(ti_limits(read_board_config(path), 25)) == ({finding: "fail"} if finding else {})
    firmware = DemoFirmware(f"xWR{board[3:5]}xx", lambda stream: None)
    firmware.receive(path.read_bytes())
    assert firmware.running == (finding is None)


@pytest.mark.parametrize(
    ("commands", "gap_us", "expected"),
    [
        ({"profileCfg": "0 63.5 144 7 48 0 0 25 1 80 2000 0 0 30"}, 25, {"end frequency": "fail"}),
        ({"profileCfg": "0 60.325 144 9 48 0 0 25 1 80 2000 0 0 30"}, 25, {"end of sampling": "fail"}),
        ({"frameCfg": "0 1 64 0 40 1 0"}, 25, {"duty cycle": "warn"}),
        ({"frameCfg": "0 1 64 0 20 1 0"}, 25, {"duty cycle": "fail"}),
        ({}, 500, {"Ethernet rate": "fail"}),
    ],
)
def test_each_broken_limit_is_named(tmp_path, commands, gap_us, expected):
    assert broken(ti_limits(read_board_config(write_cfg(tmp_path / "a.cfg", **commands)), gap_us)) == expected


def test_the_firmware_emulator_keeps_the_demos_rules():
    firmware = DemoFirmware("xWR68xx", lambda stream: None)
    assert firmware.receive(b"flushCfg\r\n") == b"flushCfg\nDone\n\rmmwDemo:/>\nmmwDemo:/>"
    assert firmware.receive(b"% a\n") == b"% a\nSkipped\n\rmmwDemo:/>"
    assert b"Error -1" in firmware.receive(b"frameCfg 0 1 64 0 50 1 0\n")
    assert b"not recognized" in firmware.receive(b"sensorstop\n")
    firmware.receive(ROOM_CFG.encode() + b"sensorStop\n")
    assert b"Error -1" in firmware.receive(b"sensorStart\n")
    assert b"Done" in firmware.receive(b"sensorStart 0\n") and firmware.running


@given(st.lists(st.sampled_from(ROOM_CFG.encode().splitlines()) | st.binary(max_size=20), max_size=60))
def test_the_firmware_emulator_always_returns_to_its_prompt(lines):
    assert DemoFirmware("xWR68xx", lambda stream: None).receive(b"\n".join(lines) + b"\n").endswith(b":/>")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"serial_number": 83}, "valid string"),
        ({"port": "a", "serial_number": "b"}, "either"),
        ({"prot": 1}, "prot"),
    ],
)
def test_settings_are_strict(values, cause):
    with pytest.raises(ValidationError, match=cause):
        TypeAdapter(BoardSettings).validate_python({"type": "infineon_serial", "config": "a.json", **values})


def test_a_config_is_found_beside_the_site_file_or_among_the_shipped_ones(tmp_path):
    def config(name):
        values = {"type": "infineon_sdk", "config": name}
        return TypeAdapter(BoardSettings).validate_python(values, context={"folder": tmp_path}).config

    assert config("a.json") == tmp_path / "a.json"
    assert config("firmware_cfg/bgt60tr13c_room.json") == room_config("bgt60tr13c")
