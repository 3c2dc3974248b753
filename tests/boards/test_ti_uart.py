import json
import logging
import threading
from contextlib import ExitStack
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from edge.boards import open_board
from edge.boards.checkup import check_board
from edge.boards.emulated import point_emulator
from edge.boards.ti.uart_emulator import TiUartEmulator
from edge.capture.sources import open_source
from edge.config.site import SimulatorSource
from edge.errors import RadarEdgeError
from edge.recordings import FIRMWARE_CFG, open_recording
from edge.recordings.points.config import WALL_CONFIG, read_point_config
from tests.point_files import assert_same_points, cloud_frames
from tests.ti_files import write_cfg

FRAMES = cloud_frames(60)
WALL = WALL_CONFIG.read_text().replace("96 0 55", "8 0 20")
CONFIGS = {
    "wall": WALL,
    "ceiling": (FIRMWARE_CFG / "iwr6843_ceiling.cfg").read_text().replace("224 0 120", "8 0 20"),
    "out of box": (FIRMWARE_CFG / "awr1843_room.cfg")
    .read_text()
    .replace("guiMonitor -1 0", "guiMonitor -1 1")
    .replace("64 0 50", "8 5 20"),
    "xWR14xx": "dfeDataOutputMode 1\nchannelCfg 15 5 0\nadcCfg 2 1\nadcbufCfg 0 1 0 1\n"
    "profileCfg 0 77 430 7 20 0 0 100 1 64 5333 0 0 30\nchirpCfg 0 1 0 0 0 0 0 1\n"
    "frameCfg 0 1 24 0 25 1 0\nguiMonitor 1 0 0 0 0 0\npeakGrouping 1 0 0 1 56\nsensorStart\n",
    "IWRL6432": "sensorStop 0\nchannelCfg 7 3 0\nchirpComnCfg 20 0 0 128 4 30 0\nframeCfg 2 0 300 8 20 0\n"
    "guiMonitor 2 0 0\nbaudRate 1250000\nsensorStart 0 0 0 0\n",
}


@pytest.fixture
def board(tmp_path):
    with ExitStack() as stack:

        def build(text=WALL):
            (path := tmp_path / "board.cfg").write_text(text)
            emulator = stack.enter_context(TiUartEmulator(FRAMES, read_point_config(path)))
            settings = emulator.settings(path).model_copy(update={"silence_s": 20})

            def opened(**changes):
                changed = settings.model_copy(update=changes)
                return open_board(changed, threading.Event(), wait_for_board=False, backlog_s=60)

            return SimpleNamespace(emulator=emulator, settings=settings, open=opened)

        yield build


def place_of(frame):
    return round(frame.points[0, 4]) - 1


def offsets(frames):
    """One value if the frames are numbered as they were sent."""
    return {(place_of(frame) - frame.number) % 60 for frame in frames if len(frame.points)}


@pytest.mark.parametrize("firmware", CONFIGS)
def test_each_firmware_is_set_up_and_its_points_arrive(board, firmware):
    with board(CONFIGS[firmware]).open() as live:
        frames = list(islice(live, 12))
    assert [frame.number for frame in frames] == list(range(12))
    assert_same_points(frames, FRAMES[:12])
    if firmware in ("wall", "ceiling"):
        assert np.array_equal(frames[1].board_tracks_m, FRAMES[1].board_tracks_m)
        assert frames[0].board_tracks_m.shape == (0, 3)
    else:
        assert frames[1].board_tracks_m is None
    assert not any(live.damaged_packets.values())


@pytest.mark.parametrize("firmware", ["wall", "IWRL6432"])
def test_it_attaches_to_a_board_that_is_running(board, firmware):
    rig = board(CONFIGS[firmware])
    for _ in range(2):
        with rig.open() as live:
            assert len(offsets(islice(live, 5))) == 1
    assert rig.emulator.starts == 1


def test_a_board_that_runs_at_another_period_is_set_up_again(board, tmp_path, caplog):
    rig = board()
    with rig.open() as live:
        next(iter(live))
    slower = write_cfg(tmp_path / "slow.cfg", base=WALL, frameCfg="0 2 8 0 100 1 0")
    with caplog.at_level(logging.WARNING), rig.open(config=slower, silence_s=1) as live:
        for _ in islice(live, 1000):
            if rig.emulator.starts == 2:
                break
    assert rig.emulator.starts == 2 and "running another config" in caplog.text


def plug_in(monkeypatch, *ports):
    def info(device):
        found = ListPortInfo(str(device), skip_link_detection=True)
        found.vid, found.pid, found.serial_number, found.location = 0x10C4, 0xEA70, "00E2", "1-2:1.0"
        return found

    monkeypatch.setattr(list_ports, "comports", lambda: [info(port) for port in ports])


@pytest.mark.parametrize("named", [False, True])
def test_it_finds_the_two_ports(board, monkeypatch, named):
    rig = board()
    plug_in(monkeypatch, rig.settings.data_port, rig.settings.port)
    with rig.open(port=rig.settings.port if named else None, data_port=None) as live:
        assert_same_points(islice(live, 3), FRAMES[:3])


def test_a_board_with_no_second_port_asks_for_it(board, monkeypatch):
    plug_in(monkeypatch)
    with pytest.raises(RadarEdgeError, match="Set `data_port`"), board().open(data_port=None) as live:
        next(iter(live))


@pytest.mark.parametrize("event", ["unplug", "reset"])
def test_it_comes_back_and_the_numbers_skip_the_outage(board, event):
    rig = board()
    with rig.open(silence_s=1.5) as live:
        frames = iter(live)
        numbers = [next(frames).number]
        if event == "unplug":
            rig.emulator.unplug()
            rig.emulator.plug()
        else:
            with rig.emulator.paused:
                rig.emulator.reset_radar()
        sent = rig.emulator.frames_sent
        numbers += [frame.number for frame in islice(frames, sent + 3)]
    assert rig.emulator.starts >= 2 and np.diff(numbers).min() == 1 and np.diff(numbers).max() > 5


def test_a_silent_port_gives_no_frames(board):
    rig = board()
    rig.emulator.silent = True
    with pytest.raises(RadarEdgeError, match="was silent"), rig.open(silence_s=1.5) as live:
        next(iter(live))


def test_damage_costs_its_packet_alone_and_is_counted(board):
    rig = board()
    harm = {
        3: lambda packet: packet[:-9],
        5: lambda packet: packet[:12] + b"\xff" * 4 + packet[16:],
        8: lambda packet: packet[:48] + b"\xff" * 4 + packet[52:],
    }
    rig.emulator.damage = lambda packet: harm.get(rig.emulator.frames_sent, bytes)(packet)
    with rig.open() as live:
        frames = list(islice(live, 9))
    assert [frame.number for frame in frames] == [0, 1, 2, 4, 6, 7, 9, 10, 11] and offsets(frames) == {0}
    assert live.damaged_packets == {"cut": 1, "impossible_length": 1, "impossible_point": 1, "unknown_tlv": 0}


def test_a_refused_line_is_named(board):
    rig = board(WALL.replace("fovCfg -1 70 20", "fovCfg -1 70"))
    with pytest.raises(RadarEdgeError, match=r"line \d+: The board refused 'fovCfg"), rig.open() as live:
        next(iter(live))


def test_a_config_that_switches_the_points_off_is_refused(board):
    with pytest.raises(RadarEdgeError, match="switches the points off"):
        board().open(config=FIRMWARE_CFG / "iwr6843_room.cfg")


@pytest.mark.parametrize(("name", "tilt_deg"), [("wall", 15), ("ceiling", 90)])
def test_doctor_passes_the_shipped_profiles_and_starts_nothing(name, tilt_deg):
    emulator, config = point_emulator(None, FIRMWARE_CFG / f"iwr6843_{name}.cfg", 1, 0)
    with emulator:
        findings = list(check_board(emulator.settings(config).model_copy(update={"silence_s": 20})))
    assert {finding.level for finding in findings} == {"ok"} and "points will come on" in findings[-1].detail
    assert emulator.starts == 0 and emulator.profile.mount.tilt_deg == tilt_deg


def test_record_stores_the_points(board, radaredge, tmp_path):
    source = board().settings.model_dump(mode="json", exclude_none=True)
    (tmp_path / "site.yaml").write_text(yaml.safe_dump({"sensors": {"a": {"source": source}}}))
    radaredge("record", "--out", "a.mcap", "--seconds", "0.5", cwd=tmp_path)
    recording = open_recording(tmp_path / "a.mcap")
    assert_same_points(recording[:2], FRAMES[:2])
    assert (tmp_path / "a.mcap").stat().st_mode & 0o077 == 0
    info = json.loads(radaredge("info", tmp_path / "a.mcap", "--json").stdout)
    assert (info["kind"], info["frames"], info["mount"]["height_m"]) == ("points", len(recording), 2)


def test_the_simulator_source_gives_points():
    with open_source(SimulatorSource(type="simulator", points=True, people=2), threading.Event()) as source:
        assert source.profile == read_point_config(WALL_CONFIG).profile
        assert sum(len(frame.points) for frame in islice(source, 10)) > 0
