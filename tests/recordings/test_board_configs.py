import csv
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge.errors import RadarEdgeError
from edge.radar import first_profiles
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, open_recording, read_profile, write_recording
from edge.recordings.board_config import is_board_config, read_board_config
from tests.ti_files import ROOM_CFG, write_cfg

ROOM = read_profile(FIRMWARE_CFG / "iwr6843_room.cfg")
INFINEON = json.loads((FIRMWARE_CFG / "bgt60tr13c_room.json").read_text())


def studio_document():
    ramp = {"profileId": 0, "startFreqConst_GHz": 77, "idleTimeConst_usec": 429, "adcStartTimeConst_usec": 7}
    ramp |= {"rampEndTime_usec": 57.14, "freqSlopeConst_MHz_usec": 70, "numAdcSamples": 256}
    chirps = [
        {"chirpStartIdx": i, "chirpEndIdx": i, "profileId": 0, "txEnable": hex(1 << 2 * i)} for i in (0, 1)
    ]
    frame = {
        "chirpStartIdx": 0,
        "chirpEndIdx": 1,
        "numLoops": 16,
        "numFrames": 0,
        "framePeriodicity_msec": 100,
    }
    rf = {
        "waveformType": "legacyFrameChirp",
        "rlChanCfg_t": {"rxChannelEn": "0xF"},
        "rlAdcOutCfg_t": {"fmt": {"b2AdcBits": 2, "b2AdcOutFmt": 1}},
        "rlProfiles": [{"rlProfileCfg_t": ramp | {"digOutSampleRate": 5209}}],
        "rlChirps": [{"rlChirpCfg_t": chirp} for chirp in chirps],
        "rlFrameCfg_t": frame,
    }
    capture = {
        "rlDevDataFmtCfg_t": {"iqSwapSel": 0, "chInterleave": 1},
        "rlDevLaneEnable_t": {"laneEn": "0x3"},
    }
    return {"mmWaveDevices": [{"rfConfig": rf, "rawDataCaptureConfig": capture}]}


def sequence_document():
    chirp = {"type": "chirp", "start_frequency_Hz": 60.5e9, "end_frequency_Hz": 61.5e9, "num_samples": 128}
    chirp |= {"sample_rate_Hz": 2e6, "rx_mask": 7, "tx_mask": 1}
    chirps = {"type": "loop", "num_repetitions": 64, "repetition_time_s": 391.55e-6, "sequence": [chirp]}
    frames = {"type": "loop", "num_repetitions": 0, "repetition_time_s": 0.05, "sequence": [chirps]}
    return {"sequence": [frames]}


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path


def test_a_cfg_and_studios_json_give_the_values_worked_out_by_hand(tmp_path):
    ramp = "0 77 429 7 57.14 0 0 70 1 256 5209 0 0 30"
    cfg = write_cfg(tmp_path / "a.cfg", profileCfg=ramp, frameCfg="0 1 16 0 100 1 0")
    for path in (cfg, write_json(tmp_path / "a.json", studio_document())):
        profile = read_profile(path)
        assert (profile.tx, profile.rx, profile.chirps, profile.samples) == (2, 4, 16, 256)
        assert read_board_config(path).layout().frame_bytes == 131072
        assert profile.start_frequency_hz == pytest.approx(77.49e9)
        assert profile.range_resolution_m == pytest.approx(0.04357, rel=1e-3)
        assert profile.max_velocity_m_s == pytest.approx(0.9732, rel=1e-3)


@pytest.mark.parametrize(
    "saved",
    [
        ROOM_CFG.replace("\n", "\r\n"),
        ROOM_CFG.replace("\n", "\r"),
        "\ufeff" + ROOM_CFG,
        ROOM_CFG.replace(" ", "\t"),
        ROOM_CFG.replace("%", "#"),
        ROOM_CFG.replace("\n", "  % a remark\n"),
        ROOM_CFG.upper(),
        "My radar\n" + ROOM_CFG.rstrip(),
        ROOM_CFG.replace(
            "sensorStart", "trackingCfg 1 2 800 30 46 96 55\nsensorStart\nframeCfg 0 0 1 0 1 1 0"
        ),
    ],
    ids=["crlf", "cr", "bom", "tabs", "hash", "inline", "upper", "title", "other firmware"],
)
def test_a_cfg_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "a.cfg").write_bytes(saved.encode())
    assert read_profile(tmp_path / "a.cfg") == ROOM


def test_trailing_junk_is_read_as_the_firmware_reads_it_and_reported(tmp_path):
    (tmp_path / "a.cfg").write_text(ROOM_CFG.replace("0 0 0 0 0 4", "0 0 0 0 0 4a"))
    config = read_board_config(tmp_path / "a.cfg")
    assert config.profile() == ROOM
    assert "'4a', which the firmware reads as 4" in config.notes[0]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("dfeDataOutputMode 1", "dfeDataOutputMode 3"), "subframes"),
        (("bpmCfg -1 0", "bpmCfg -1 1"), "bpmCfg must name two chirps"),
        (("0 0 0 0 0 4", "0 0 0 0 0 5"), "BPM"),
        (("lowPower 0 0", "chirpComnCfg 20 0 0 128 1 30 0"), r"frameCfg\) has 7 values, not 6"),
        (("chirpCfg 1 1 0 0", "chirpCfg 1 1 0 9"), "chirps differ"),
        (("chirpCfg 0 0", "% chirpCfg 0 0"), "chirp 0, which it does not define"),
        (("profileCfg 0", "profileCfg 1"), "profile 0, which it does not define"),
        (("frameCfg 0 1 64", "frameCfg 0 1"), r"line \d+ \(frameCfg\) has 6 values, not 7"),
        (("60.325 144", "60,325 144"), "'60,325'"),
        (("\nframeCfg", "\n%"), "no frameCfg"),
        (("80 2000", "80 0"), "sample rate"),
        (("board=IWR6843ISK", "board=AWR2243"), "antennas of board awr2243 are not known"),
        (("lowPower 0 0", "antGeometry0 0 -1"), "a value each for every virtual antenna"),
        (("board=IWR6843ISK", "iq=swap"), "unknown field `iq`"),
    ],
)
def test_what_cannot_be_decoded_is_refused_by_name(tmp_path, edit, cause):
    (tmp_path / "a.cfg").write_text(ROOM_CFG.replace(*edit))
    with pytest.raises(RadarEdgeError, match=f"a.cfg: .*{cause}"):
        read_profile(tmp_path / "a.cfg")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("{", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        (" " * 1_000_001, "over 1,000,000 bytes"),
        ('{"a": 1}', "neither"),
        ('{"device_config": {"fmcw_scene": {}}}', "fmcw_scene"),
        ('{"device_config": {"fmcw_single_shape": {}}}', "start_frequency_Hz"),
        ('{"mmWaveDevices": [{}, {}]}', "2 chips"),
        ('{"mmWaveDevices": {}}', "lacks 'rfConfig'"),
        (json.dumps(studio_document()).replace("legacyFrame", "advancedFrame"), "subframes"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(RadarEdgeError, match=cause):
        read_profile(tmp_path / "a.json")


def test_studios_json_takes_a_setting_as_a_refusal_spells_it(tmp_path):
    config = read_board_config(write_json(tmp_path / "a.json", studio_document()))
    added = json.loads("{" + config.how_to_set("strict_loop", "false")[4:].partition(" at the top")[0] + "}")
    assert config.settings.strict_loop
    assert not read_board_config(write_json(config.path, studio_document() | added)).settings.strict_loop


def test_one_transmitter_that_fires_twice_a_loop_is_one_transmitter(tmp_path):
    (tmp_path / "a.cfg").write_text(ROOM_CFG.replace("0 0 0 0 0 4", "0 0 0 0 0 1"))
    profile = read_profile(tmp_path / "a.cfg")
    assert (profile.tx, profile.chirps, profile.chirp_period_s) == (1, 128, pytest.approx(192e-6))


def test_shipped_profiles_are_found_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read_profile("firmware_cfg/bgt60tr13c_room.json") == REFERENCE_PROFILE


def test_infineons_range_follows_from_the_sampled_part_of_the_ramp():
    assert REFERENCE_PROFILE.bandwidth_hz == pytest.approx(1e9 * 64 / 67.1125)
    assert REFERENCE_PROFILE.start_frequency_hz + REFERENCE_PROFILE.bandwidth_hz == pytest.approx(61.5e9)


def test_the_sdks_sequence_reads_as_the_recorders_config(tmp_path):
    path = write_json(tmp_path / "a.json", sequence_document())
    assert is_board_config(path) and read_profile(path, "BGT60TR13C") == REFERENCE_PROFILE
    assert "--board BGT60TR13C" in read_board_config(path).notes[0]


def test_a_studio_script_is_named_with_what_to_bring_instead(tmp_path, radaredge):
    (tmp_path / "a.lua").write_text("ar1.ProfileConfig(0, 77, 100, 6, 60, 0, 0, 0, 0, 0, 0, slope, 0, 256)")
    assert "Lua script for mmWave Studio" in radaredge("info", tmp_path / "a.lua", fails=True).stderr


def test_profiles_stored_by_the_first_release_are_corrected_once(tmp_path):
    old = open_recording(Path(__file__).parents[1] / "released/files/room.mcap")
    sampling_s = 64 / old.profile.sample_rate_hz
    assert old.profile.bandwidth_hz == pytest.approx(1e9 * sampling_s / (sampling_s + 3.1125e-6))
    write_recording(tmp_path / "a.mcap", old[:2])
    assert open_recording(tmp_path / "a.mcap").profile == old.profile
    mirrored = replace(ROOM, antenna_positions_m=tuple((index * 0.0025, 0.0) for index in range(8)))
    assert first_profiles.corrected(mirrored) == ROOM


LOW_POWER = (
    "channelCfg 7 3 0\nchirpComnCfg 20 0 0 128 1 30 0\nchirpTimingCfg 6 28 0 90 59.75\nframeCfg {} 100 0"
)


@pytest.mark.parametrize(("bursts", "period_s"), [("2 0 300 32", 300e-6), ("64 0 3000 1", 72e-6)])
def test_an_iwrl6432_gives_a_profile_but_its_raw_stream_is_refused(tmp_path, bursts, period_s):
    (tmp_path / "a.cfg").write_text(LOW_POWER.format(bursts))
    profile = read_profile(tmp_path / "a.cfg")
    assert (profile.frame_shape, profile.chirp_period_s) == ((6, 32, 128), pytest.approx(period_s))
    assert profile.max_range_m == pytest.approx(4.164, rel=1e-3)
    (tmp_path / "a.bin").write_bytes(bytes(99_000))
    with pytest.raises(RadarEdgeError, match="IWRL6432, whose raw stream"):
        open_recording(tmp_path / "a.bin")


def test_an_awr294x_has_its_period_one_place_later_and_unknown_antennas(tmp_path):
    path = write_cfg(
        tmp_path / "a.cfg", base=ROOM_CFG.replace("radaredge:", ""), frameCfg="0 1 16 0 80 250 1 0"
    )
    profile = read_profile(path)
    assert (profile.chirps, profile.frame_period_s, profile.antenna_positions_m) == (16, 0.25, None)


def test_info_agrees_with_the_published_configs(real_data, radaredge):
    folder = real_data / "radar/ti-cfg"
    result = radaredge("info", folder, "--json", fails=True)
    found = {info["path"]: info for info in map(json.loads, result.stdout.splitlines())}
    with (folder / "expected.tsv").open() as file:
        expected = [row for row in csv.DictReader(file, delimiter="\t") if row["range_resolution_m"]]
    assert len(found) - 1 == len(expected) == 7
    for row in expected:
        info = found[str(folder / row["file"])]
        assert "{chirps}x{tx}x{rx}x{samples}".format(**info) == row["loops_x_chirps_x_rx_x_samples"]
        assert round(info["range_resolution_m"], 4) == float(row["range_resolution_m"])
    assert "not_cli_pymmw_json.cfg: It is JSON" in result.stderr


NUMBERS = st.sampled_from(["0", "-1", "1e999", "1e300", "0.5", "511", "99999999999", "x", "", "nan"])
VALUES = st.sampled_from([None, -1, 0, 1e300, 10**400, float("nan"), "x", "0x", [], [0], {}, True])


@given(st.data())
def test_a_cfg_with_any_word_changed_gives_a_profile_or_one_error(tmp_path, data):
    lines = [line.split() for line in ROOM_CFG.splitlines() if line.startswith(("adc", "ch", "prof", "fr"))]
    for _ in range(2):
        words = data.draw(st.sampled_from(lines))
        words[data.draw(st.integers(1, len(words) - 1))] = data.draw(NUMBERS | st.text(max_size=4))
    (tmp_path / "a.cfg").write_text("\n".join(map(" ".join, lines)))
    with suppress(RadarEdgeError):
        assert read_board_config(tmp_path / "a.cfg").layout().frame_bytes > 0


@pytest.mark.parametrize(
    "document", [INFINEON, sequence_document(), studio_document()], ids=["infineon", "sequence", "studio"]
)
@given(st.data())
def test_json_with_any_value_changed_gives_a_profile_or_one_error(tmp_path, document, data):
    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from places(node[key])

    changed = json.loads(json.dumps(document))
    node, key = data.draw(st.sampled_from(list(places(changed))))
    node[key] = data.draw(VALUES)
    with suppress(RadarEdgeError):
        assert read_profile(write_json(tmp_path / "a.json", changed)).max_range_m > 0
