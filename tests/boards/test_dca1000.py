import socket
from ipaddress import IPv4Address
from itertools import islice, pairwise

import dpkt
import numpy as np
import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from edge.boards import board_profile
from edge.boards.driver import BoardError, RefusalError
from edge.boards.limits import ti_limits
from edge.boards.settings import Dca1000Settings
from edge.boards.ti.console import open_console
from edge.boards.ti.dca1000_card import Code, open_card
from edge.boards.ti.dca1000_card_emulator import Network
from edge.errors import RadarEdgeError
from edge.recordings import FIRMWARE_CFG
from edge.recordings.board_config import read_board_config
from tests.sites import wait_for
from tests.ti_files import ROOM_CFG, write_cfg

QUICK = "0 1 8 0 10 1 0"


def test_loss_reordering_and_duplicates_never_give_a_frame_with_holes(rig, caplog):
    rig = rig(network=Network(loss=0.02, duplicates=0.1, reordering=0.1))
    frames = rig.take(60)
    rig.assert_numbered_as_sent(frames)
    assert all(a.number < b.number for a, b in pairwise(frames)) and frames[-1].number > 65
    assert "frames lost packets" in caplog.text


def test_reordering_and_duplicates_alone_cost_no_frame(rig):
    rig = rig(network=Network(duplicates=0.2, reordering=0.3))
    assert rig.places(rig.take(40)) == list(range(40))


def test_flipped_bits_in_headers_never_stop_the_stream(rig):
    rig = rig(network=Network(flipped_header_bits=0.05))
    frames = rig.take(40)
    rig.assert_numbered_as_sent(frames)
    assert frames[-1].number < 46


def test_an_aops_phase_signs_are_undone_live(rig, tmp_path):
    cfg = write_cfg(tmp_path / "a.cfg", base=ROOM_CFG.replace("=IWR6843ISK", "=IWR6843AOP"), frameCfg=QUICK)
    rig = rig(config=cfg)
    assert np.array_equal(rig.take(1)[0].samples, rig.samples[0])
    first = rig.emulator.frames_sent
    as_sent = rig.take(1, board="IWR6843ISK")[0].samples
    assert np.array_equal(as_sent[1::2], -rig.samples[first % 64, 1::2])


@pytest.mark.parametrize("buffer", ["-1 0 0 1 1", "-1 0 1 0 1"])
def test_the_word_order_comes_from_the_cfg(rig, tmp_path, buffer):
    rig = rig(config=write_cfg(tmp_path / "a.cfg", frameCfg=QUICK, adcbufCfg=buffer))
    assert rig.places(rig.take(3)) == [0, 1, 2]


def test_a_mirrored_board_gives_no_frame_even_to_a_patient_service(rig):
    rig = rig(transform=lambda samples: 1j * samples.conj())
    with (
        rig.open(wait_for_board=True) as live,
        pytest.raises(RadarEdgeError, match=r"mirrored.*iq_order=i_first"),
    ):
        next(iter(live))
    assert not rig.emulator.streaming


def test_five_starts_with_stale_packets_queued(rig):
    rig = rig()
    for _ in range(5):
        first = rig.emulator.frames_sent
        assert rig.places(rig.take(4)) == [(first + step) % 64 for step in range(4)]
        assert not rig.emulator.streaming and not rig.emulator.card.recording
    assert rig.emulator.card.codes_received <= set(Code)  # never the EEPROM write


def test_a_cfg_as_saved_on_windows_with_a_frame_limit_streams_on(rig, tmp_path):
    text = ROOM_CFG.replace("0 1 64 0 50 1 0", "0 1 8 2 10 1 0 # two frames").replace(" ", "\t")
    (tmp_path / "a.cfg").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    rig = rig(config=tmp_path / "a.cfg")
    assert [frame.number for frame in rig.take(6)] == list(range(6))


@pytest.mark.parametrize(
    ("line", "reply"), [("trackingCfg 1 2", "not recognized"), ("clutterRemoval 1", "Invalid usage")]
)
def test_a_rejected_line_is_reported_with_its_number(rig, tmp_path, line, reply):
    rig = rig(config=(cfg := write_cfg(tmp_path / "a.cfg", line, frameCfg=QUICK)))
    number = cfg.read_text().splitlines().index(line) + 1
    with pytest.raises(RefusalError, match=f"a.cfg line {number}: The board refused '{line}'.*{reply}"):
        rig.take(1, wait_for_board=True)


def test_sensor_start_refused_leaves_the_card_stopped(rig, tmp_path):
    rig = rig(config=write_cfg(tmp_path / "a.cfg", frameCfg=QUICK, aoaFovCfg=None))
    with pytest.raises(RefusalError, match=r"refused 'sensorStart'.*Full configuration.*lacks a command"):
        rig.take(1)
    assert Code.START in rig.emulator.card.codes_received and not rig.emulator.card.recording


def test_a_setting_frozen_by_the_first_start_asks_for_a_reset(rig, tmp_path):
    rig = rig()
    rig.take(1)
    with pytest.raises(BoardError, match=r"crashed at 'sensorStart'.*reset"):
        rig.take(1, config=write_cfg(tmp_path / "b.cfg", frameCfg=QUICK, lowPower="0 1"))


def test_swapped_ports_are_named_whether_the_data_port_is_silent_or_not(rig):
    rig = rig()
    swapped = {"port": str(rig.emulator.data_port), "silence_s": 0.5}
    with pytest.raises(BoardError, match=r"data is silent. It may be the board's data port"):
        rig.take(1, **swapped)
    with rig.open() as live:
        next(iter(live))
        with pytest.raises(BoardError, match=r"sends data but no prompt. It may be the board's data port"):
            rig.take(1, **swapped | {"silence_s": 1.5})


def test_a_card_that_answers_but_sends_nothing(rig):
    rig = rig()
    rig.emulator.silent = True
    with pytest.raises(BoardError, match=r"answers, but sent no samples.*ribbon cable.*firewall"):
        rig.take(1, silence_s=1.5)


def test_a_card_that_does_not_answer_and_a_port_that_is_taken(rig):
    rig = rig()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        port = other.getsockname()[1]
        with pytest.raises(BoardError, match=f"127.0.0.1:{port} does not answer"):
            rig.take(1, card_port=port, silence_s=1.0)
        with pytest.raises(BoardError, match=f"UDP port 127.0.0.1:{port} cannot be opened"):
            rig.take(1, data_port=port)


@pytest.mark.parametrize(
    ("mishap", "report"),
    [
        (lambda board: board.card.report(1 << 7), "memory overflowed"),
        (lambda board: board.card.restart_counters(), "restarted its stream"),
        (lambda board: board.reset_radar(), "firmware crashed or restarted"),
    ],
)
def test_a_radar_or_card_that_loses_its_place_is_started_afresh(rig, caplog, mishap, report):
    rig = rig()
    with rig.open() as live:
        frames = list(islice(live, 8))
        with rig.emulator.paused:
            mishap(rig.emulator)
        wait_for(lambda: report in caplog.text)
        sent = rig.emulator.frames_sent
        frames += islice(live, sent)
    assert len(rig.places(frames)) == sent + 8 and all(a.number < b.number for a, b in pairwise(frames))


def test_a_board_is_chosen_by_serial_number_whichever_port_takes_commands(rig, monkeypatch):
    rig = rig()

    def usb(device, serial_number):
        port = ListPortInfo(str(device), skip_link_detection=True)
        port.vid, port.pid, port.serial_number = 0x0451, 0xBEF3, serial_number
        return port

    gone, command_port = rig.emulator.folder / "absent", rig.emulator.command_port
    ports = [usb(rig.emulator.folder / "another", "R1"), usb(gone, "R2"), usb(command_port, "R2")]
    monkeypatch.setattr(list_ports, "comports", lambda: ports)
    assert rig.places(rig.take(1, port=None, serial_number="r2")) == [0]
    with pytest.raises(BoardError, match=r"No board with serial number R3.*serial number R1"):
        rig.take(1, port=None, serial_number="R3")
    with pytest.raises(BoardError, match=r"Several boards.*Choose one with `serial_number`"):
        rig.take(1, port=None)


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        ({"lvdsStreamCfg": "-1 0 0 0"}, r"line \d+ leaves raw streaming off.*lvdsStreamCfg -1 0 1 0"),
        ({"lvdsStreamCfg": None}, "leaves raw streaming off"),
        ({"lvdsStreamCfg": "-1 1 1 1"}, "an LVDS header and software data"),
        ({"adcbufCfg": "0 1 0 1"}, "xWR1443.*replay"),
        ({"guiMonitor": "0 " * 200}, r"line \d+ is not a command"),
    ],
)
def test_a_cfg_that_cannot_stream_is_refused_before_any_hardware(tmp_path, commands, cause):
    loopback = IPv4Address("127.0.0.1")
    cfg = write_cfg(tmp_path / "a.cfg", **commands)
    with pytest.raises(RadarEdgeError, match=cause):
        board_profile(Dca1000Settings(config=cfg, card_address=loopback, host_address=loopback))


def test_an_awr1642(rig, tmp_path):
    text = (FIRMWARE_CFG / "awr1843_room.cfg").read_text().replace("AWR1843", "AWR1642")
    text = text.replace("0 0 0 0 0 4", "0 0 0 0 0 2")
    changes = {"channelCfg": "15 3 0", "compRangeBiasAndRxChanPhase": "0" + " 1 0" * 8, "frameCfg": QUICK}
    lacking = write_cfg(tmp_path / "b.cfg", "bpmCfg -1 0 0 1", base=text, calibData=None, **changes)
    assert "needs calibData" in ti_limits(read_board_config(lacking), 25)[-1].detail
    rig = rig("awr1642", write_cfg(tmp_path / "a.cfg", "bpmCfg -1 0 0 1", base=text, **changes))
    assert rig.places(rig.take(2)) == [0, 1]


@pytest.mark.parametrize("name", ["xwr18_visualizer36_lvds.cfg", "xwr18_pyradar_3d.cfg"])
def test_published_cfgs_start_the_emulator(rig, real_data, name):
    rig = rig("awr1843", real_data / "radar/ti-cfg" / name)
    assert rig.places(rig.take(1)) == [0]


def test_the_emulated_card_replies_with_a_real_cards_bytes(rig, real_data):
    with (real_data / "radar/ti-packets/cmd.pcap").open("rb") as file:
        real = {bytes(dpkt.ethernet.Ethernet(frame).data.data.data) for _, frame in dpkt.pcap.Reader(file)}
    settings = rig().settings
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as host:
        host.bind(("127.0.0.1", settings.reply_port))
        host.settimeout(20)
        for request in ("090000", "010000", "050000", "060000", "0e0000", "0b000600be05350c0000"):
            host.sendto(bytes.fromhex(f"5aa5{request:0<8}aaee"), ("127.0.0.1", settings.card_port))
            reply, (_, port) = host.recvfrom(99)
            assert reply in real and reply[2] == int(request[:2], 16) and port != settings.card_port
    with open_card(settings) as card:
        assert card.version() == "2.8"


def test_a_command_that_is_ignored_while_running_is_not_taken_as_done(rig, tmp_path):
    rig = rig()
    with open_console([rig.settings.port], 20) as console:
        for line in rig.settings.config.read_text().splitlines():
            if line and not line.startswith("%"):
                console.send(line)
        with pytest.raises(RefusalError, match="Ignored"):
            console.send("lvdsStreamCfg -1 0 1 0")
