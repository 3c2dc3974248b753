import errno
import json
import socket
import subprocess
import sys

import numpy as np
import pytest
import yaml

from edge.boards import checkup
from edge.boards.checkup import check_board
from edge.boards.emulated import room_config
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import open_recording, read_profile, write_recording
from edge.simulation import simulate_room
from tests.sites import TestSite, wait_for
from tests.ti_files import stacked, write_cfg

INFO_KEYS = "rx tx chirps samples frames frame_period_s range_resolution_m max_range_m max_velocity_m_s"


def sensors(**settings):
    return {name: {"source": board.model_dump(mode="json")} for name, board in settings.items()}


@pytest.fixture
def recording(tmp_path):
    write_recording(
        tmp_path / "rooms/a.mcap", simulate_room(REFERENCE_PROFILE, 0.5, 0, 1), part_bytes=200_000
    )
    return tmp_path / "rooms/a.mcap"


def test_info_describes_a_recording_and_a_config(radaredge, recording):
    info = json.loads(radaredge("info", recording, "--json").stdout)
    expected = [3, 1, 64, 128, 10, 0.05, 0.1572, 10.06, 3.137]
    assert [info[key] for key in INFO_KEYS.split()] == pytest.approx(expected, rel=1e-3)
    text = radaredge("info", "firmware_cfg/awr1843_room.cfg", cwd=recording.parent).stdout
    assert "2 TX × 4 RX" in text and "steps of 0.15 m" in text


def test_info_gives_a_folder_as_a_table_and_lists_what_failed(radaredge, recording):
    (recording.parent / "b.mcap").touch()
    result = radaredge("info", recording.parents[1], fails=True)
    header, row = result.stdout.splitlines()
    assert header.split()[:2] == ["path", "frames"] and row.split()[:4] == [
        "rooms/a.mcap",
        "10",
        "0.5",
        "1×3",
    ]
    assert "1 of 2 could not be read" in result.stderr and "b.mcap is empty" in result.stderr


def test_doctor_passes_a_sound_site_without_starting_its_boards(radaredge, rig, tmp_path):
    rigs = {board: rig(board, room_config(board)) for board in ("awr1843", "bgt60tr13c-serial", "bgt60tr13c")}
    with TestSite(tmp_path, sensors=sensors(**{name: rig.settings for name, rig in rigs.items()})) as site:
        # Many machines do have too small a receive buffer, which is all that may fail.
        fits = all(finding.level == "ok" for finding in check_board(rigs["awr1843"].settings))
        report = radaredge("doctor", "-c", site.path, fails=not fits).stdout
    assert all("receive buffer" in line for line in report.splitlines() if line.startswith("  fail"))
    assert "FPGA 2.8" in report and "xWR18xx" in report and report.count("ok    model coverage") == 3
    assert not any(rig.emulator.frames_sent for rig in rigs.values())


def test_doctor_names_each_fix(radaredge, rig, tmp_path):
    rig = rig(config=write_cfg(tmp_path / "a.cfg", frameCfg="0 1 16 0 10 1 0"))
    rig.emulator.unplug()
    boards = sensors(
        ti=rig.changed(silence_s=0.1, packet_gap_us=500), lost=rig.changed(config=tmp_path / "no.cfg")
    )
    with TestSite(tmp_path, sensors=boards) as site, socket.create_server(("127.0.0.1", site.port)):
        report = radaredge("doctor", "-c", site.path, fails=True).stdout
    failed = {line[8:24].strip(): line for line in report.splitlines() if line.startswith("  fail")}
    assert set(failed) >= {"HTTP port", "profile", "Ethernet rate", "DCA1000", "board", "model coverage"}
    assert "packet_gap_us" in failed["Ethernet rate"] and "Plug the board in" in failed["board"]
    assert "radaredge train" in failed["model coverage"] and "no.cfg does not exist" in failed["profile"]


def test_doctor_names_a_missing_host_address_and_a_small_receive_buffer(rig, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")

    settings = rig("iwr6843", room_config("iwr6843")).settings
    monkeypatch.setattr(checkup, "enlarge_receive_buffer", lambda udp: 2 * 212_992)
    monkeypatch.setattr(socket.socket, "bind", refuse)
    failed = {finding.name: finding.detail for finding in check_board(settings) if finding.level == "fail"}
    assert "net.core.rmem_max" in failed["receive buffer"]
    assert "ip address add 127.0.0.1/24" in failed["DCA1000"]


def test_a_recording_goes_through_emulate_and_record_unchanged(radaredge, tmp_path):
    site, out, recording = tmp_path / "site.yaml", tmp_path / "out.mcap", tmp_path / "a.mcap"
    write_recording(recording, simulate_room(read_profile(room_config("bgt60tr13c-serial")), 1, 0, 1))
    command = [sys.executable, "-m", "edge", "emulate", "bgt60tr13c-serial", "--recording", recording]
    with subprocess.Popen([*command, "--site", site]) as emulator:
        try:
            wait_for(site.exists)
            radaredge("record", "-c", site, "--out", out, "--seconds", 0.3)
            assert "--force" in radaredge("record", "-c", site, "--out", out, fails=True).stderr
        finally:
            emulator.terminate()
    stored = open_recording(out)
    sent = stacked(open_recording(recording))[[frame.number % 10 for frame in stored]]
    assert emulator.returncode == 0 and np.array_equal(stacked(stored), sent)
    assert "Plug the board in" in radaredge("record", "-c", site, "--out", out, "--force", fails=True).stderr
    assert len(open_recording(out)) == len(stored)


def test_emulate_offers_a_simulated_card_on_loopback_only(tmp_path):
    site = tmp_path / "site.yaml"
    with subprocess.Popen([sys.executable, "-m", "edge", "emulate", "IWR6843", "--site", site]) as emulator:
        try:
            wait_for(site.exists)
        finally:
            emulator.terminate()
    source = yaml.safe_load(site.read_text())["sensors"]["iwr6843"]["source"]
    assert (source["card_address"], source["host_address"]) == ("127.0.0.1", "127.0.0.1")
