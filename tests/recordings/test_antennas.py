import json

import numpy as np
import pytest

from edge.errors import RadarEdgeError
from edge.recordings import open_recording, read_profile, write_recording
from edge.recordings.board_config import read_board_config
from edge.recordings.ti.antennas import boards_called
from tests.ti_files import ROOM_CFG, room_samples, wire_bytes, write_cfg

UNNAMED = ROOM_CFG.replace("radaredge:", "")
# TI's antGeometry0, antGeometry1 and antPhaseRot, for TX1, TX2 and TX3 in turn.
GEOMETRY = {
    "IWR6843ISK": ("0 -1 -2 -3 -2 -3 -4 -5 -4 -5 -6 -7", "-1 -1 -1 -1 0 0 0 0 -1 -1 -1 -1", "1 " * 12),
    "iwr6843isk-ods": (
        "0 0 -1 -1 -2 -2 -3 -3 -2 -2 -3 -3",
        "0 -1 -1 0 0 -1 -1 0 -2 -3 -3 -2",
        "1 -1 -1 1 " * 3,
    ),
    "IWR6843AOPEVM": ("-1 -1 0 0 -3 -3 -2 -2 -1 -1 0 0", "-1 0 -1 0 -3 -2 -3 -2 -3 -2 -3 -2", "1 -1 " * 6),
}


def cfg(folder, masks, *lines, ghz=60.325, **commands):
    chirps = [f"chirpCfg {i} {i} 0 0 0 0 0 {mask}" for i, mask in enumerate(masks)]
    commands = {"chirpCfg": None, "frameCfg": f"0 {len(masks) - 1} 32 0 50 1 0"} | commands
    return write_cfg(folder / "a.cfg", *chirps, *lines, base=UNNAMED.replace("60.325", str(ghz)), **commands)


def columns(path, board=None):
    profile = read_profile(path, board)
    positions_m = profile.antenna_positions_m
    return positions_m and [round(2 * right / profile.wavelength_m) for right, _ in positions_m]


@pytest.mark.parametrize("board", GEOMETRY)
def test_a_named_board_has_the_array_that_tis_own_configs_give_it(tmp_path, board):
    named = read_board_config(cfg(tmp_path, (1, 2, 4)), board)
    lines = map("{} {}".format, ("antGeometry0", "antGeometry1", "antPhaseRot"), GEOMETRY[board])
    stated = read_board_config(cfg(tmp_path, (1, 2, 4), *lines), "IWR6843ISK")
    assert named.layout() == stated.layout()
    assert named.profile().antenna_positions_m and not named.notes and not stated.notes


def test_positions_give_the_direction_that_tis_demo_computes():
    """The demo takes x from an FFT along the row, and z from the raised row's phase."""
    (board,) = boards_called("IWR6843ISK")
    right, up = 0.25, 0.3
    positions = np.array(board.array((1, 4, 2), 15).positions_m) / 2.5e-3
    echo = np.exp(-1j * np.pi * positions @ (right, up))
    row, raised = np.fft.fft(echo[:8], 64), np.fft.fft(echo[8:], 64)
    peak = np.abs(row).argmax()
    assert 2 * peak / 64 == right
    assert np.angle(row[peak] / raised[peak]) / np.pi + 2 * right == pytest.approx(up)


ROW = [0, -1, -2, -3, -4, -5, -6, -7]


@pytest.mark.parametrize(
    ("ghz", "masks", "lines", "board", "expected"),
    [
        (60.325, (1, 4), [], None, None),
        (60.325, (1, 4), ["% Platform:xWR68xx"], None, None),  # the ODS has this header too
        (60.325, (1,), ["% Platform:xWR68xx_AOP"], None, [0, 0, 1, 1]),
        (60.325, (1, 4), ["% Platform:xWR68xx_AOP", "% radaredge: board=AOP"], "isk", ROW),
        (60.325, (4, 1), [], "isk", [0, -1, -2, -3, 4, 3, 2, 1]),
        (77, (1, 4), [], None, ROW),
        (77, (1, 2, 4), [], None, None),  # the AOP's order too
        (77, (1,), ["% Platform:xWR18xx"], None, ROW[:4]),
        (77, (1,), ["% Platform:xWR18xx_AOP"], None, [0, 1, 2, 3]),
        (77, (1, 2), ["compRangeBiasAndRxChanPhase 0" + " 1 0" * 8], None, ROW),
        (77, (1, 2), ["adcbufCfg 0 1 1 1"], None, ROW),
        (77, (1, 2), ["adcbufCfg 0 1 0 1"], None, [0, -1, -2, -3, -2, -3, -4, -5]),
        (77, (1, 2), [], "awr1642", ROW),
        (77, (1, 2), [], "AWR1843BOOST", [0, -1, -2, -3, -2, -3, -4, -5]),
    ],
)
def test_angles_need_every_board_that_fits_to_agree(tmp_path, ghz, masks, lines, board, expected):
    path = cfg(tmp_path, masks, *lines, ghz=ghz)
    assert columns(path, board) == expected
    assert ("--board" in "".join(read_board_config(path, board).notes)) == (expected is None)


def test_a_board_of_the_other_band_is_refused(tmp_path):
    with pytest.raises(RadarEdgeError, match="for 60 GHz, and board AWR1843 is not"):
        read_profile(cfg(tmp_path, (1, 4)), "AWR1843")


def test_antennas_fed_in_antiphase_are_turned_back(tmp_path, radaredge):
    path = cfg(tmp_path, (1, 2, 4))
    samples = room_samples(read_profile(path), 2)
    (tmp_path / "a.bin").write_bytes(wire_bytes(samples * np.tile([1, -1, -1, 1], 3)[:, None, None], 3))
    assert np.array_equal(open_recording(tmp_path / "a.bin", board="ODS")[1].samples, samples[1])
    assert "--board" in radaredge("info", tmp_path / "a.bin").stderr
    assert not json.loads(radaredge("info", tmp_path / "a.bin", "--board", "ods", "--json").stdout)["notes"]


@pytest.mark.parametrize("recorded_as", [None, "ISK", "AOP", "ODS"])
def test_a_board_named_after_recording_still_gets_its_signs(tmp_path, recorded_as):
    path = cfg(tmp_path, (1, 2, 4))
    samples = room_samples(read_profile(path), 2)
    np.save(tmp_path / "a.npy", samples * np.tile([1, -1, -1, 1], 3)[:, None, None])
    write_recording(tmp_path / "a.mcap", open_recording(tmp_path / "a.npy", board=recorded_as))
    assert np.array_equal(open_recording(tmp_path / "a.mcap", path, "ODS")[1].samples, samples[1])


@pytest.mark.parametrize(("masks", "pair"), [((5, 5), (0, 1)), ((5, 2, 5), (0, 2))])
def test_bpm_decodes_to_what_the_transmitters_would_give_in_turn(tmp_path, masks, pair):
    path = cfg(tmp_path, masks, "% radaredge: board=ISK", bpmCfg="-1 1 {} {}".format(*pair))
    profile, (first, second) = read_profile(path), pair
    assert columns(path)[4 * second :] == ROW[4:]
    gains = 500 * np.exp(
        -2j * np.pi * np.array(profile.antenna_positions_m)[:, 0] * 0.4 / profile.wavelength_m
    )
    gains = gains.reshape(len(masks), 4, 1, 1)
    loops = np.arange(32)[:, None] + np.arange(len(masks))[:, None, None, None] / len(masks)
    walker = np.exp(2j * np.pi * (loops * 10 / 32 + np.arange(80) * 7 / 80))
    in_turn, together = gains * walker, gains * walker
    together[first] = (gains[first] + gains[second]) * walker[first]
    together[second] = (gains[first] - gains[second]) * walker[second]
    layout = read_board_config(path).layout()
    sent = together.reshape(profile.frame_shape).round()
    decoded = layout.decode(np.frombuffer(wire_bytes(sent[None], len(masks)), "<i2"))
    assert np.abs(decoded - in_turn.reshape(profile.frame_shape)).max() < 2
    assert np.abs(layout.coding.encode(decoded) - sent).max() < 3
