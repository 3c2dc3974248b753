import shutil
from contextlib import contextmanager, suppress

import dpkt
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.errors import RadarEdgeError
from edge.radar import FrontEnd
from edge.recordings import FIRMWARE_CFG, open_recording, read_profile, write_recording
from edge.recordings.ti import packet_files as ti_packet_files
from edge.recordings.ti.range_axis import RangeAxis, judge_range_axis
from edge.simulation import simulate_room
from tests.ti_files import packets_of, room_samples, stacked, wire_bytes, with_headers, write_cfg, write_pcap

SHORT_FRAMES = "0 1 8 0 50 1 0"
FRAME_BYTES = 8 * 8 * 80 * 4


@pytest.fixture
def cfg(tmp_path):
    return write_cfg(tmp_path / "board.cfg", frameCfg=SHORT_FRAMES)


@pytest.fixture
def samples(cfg):
    return room_samples(read_profile(cfg), 12)


def write(path, content):
    path.write_bytes(content)
    return path


def write_packets(folder, form, packets):
    if form == "headers":
        return write(folder / "adc_data_Raw_0.bin", with_headers(packets))
    return write_pcap(folder / f"a.{form}", packets, getattr(dpkt, form).Writer)


PACKET_FORMS = pytest.mark.parametrize("form", ["headers", "pcap", "pcapng"])


def test_studios_capture_is_its_owners_decode(real_data):
    folder = real_data / "radar/ti-studio"
    recording = open_recording(folder / "1_Raw_0.bin")
    assert (len(recording), recording.profile.frame_shape) == (20, (12, 1, 512))
    owners = scipy.io.loadmat(folder / "rdc_1.mat")["data_raw"]
    assert np.array_equal(stacked(recording).ravel(), owners.ravel())
    undefined, no_angles = recording.notes
    assert "chirp 3 is undefined" in undefined and "--board" in no_angles


def test_the_real_pcap_gives_the_published_samples(real_data, tmp_path):
    pcap = real_data / "radar/ti-packets/one_frame.pcap"
    shape = {"profileCfg": "0 77 429 7 57.14 0 0 70 1 256 5209 0 0 30", "frameCfg": "0 1 2 0 100 1 0"}
    (frame,) = open_recording(pcap, write_cfg(tmp_path / "a.cfg", **shape))
    in_firing_order = frame.samples.transpose(1, 0, 2).ravel()
    assert (len(in_firing_order), in_firing_order[4065], in_firing_order[415]) == (
        4096,
        223 + 120j,
        -88 + 193j,
    )
    with pytest.raises(RadarEdgeError, match="is mirrored"):
        open_recording(pcap, write_cfg(tmp_path / "a.cfg", adcbufCfg="-1 0 0 1 1", **shape))
    with pytest.raises(RadarEdgeError, match="0 bytes of DCA1000 samples"):
        open_recording(pcap.with_name("cmd.pcap"), tmp_path / "a.cfg")


def test_a_real_capture_is_refused_with_each_wrong_cfg(real_data):
    wrong = sorted((real_data / "radar/ti-cfg").glob("xwr*.cfg"))
    assert len(wrong) == 7
    for cfg in wrong:
        with pytest.raises(RadarEdgeError, match=r"repeats about every 614\d samples"):
            open_recording(real_data / "radar/ti-studio/1_Raw_0.bin", cfg)


@pytest.mark.parametrize(
    ("buffer", "setting", "words"),
    [
        ("-1 0 1 1 1", "", {}),
        ("-1 0 0 1 1", "", {"q_first": False}),
        ("-1 0 1 0 1", "", {"interleaved": True}),
        ("-1 0 1 1 1", "", {"group": 1}),
        ("-1 0 1 1 1", "regrouped=true", {"group": 1}),
        ("-1 0 1 1 1", "iq_order=i_first", {"q_first": False}),
        ("0 1 0 1", "", {"q_first": False, "group": 4, "interleaved": True}),
        ("0 1 0 1", "", {"q_first": False, "group": 1, "interleaved": True}),
        (None, "lanes=4 iq_order=q_first", {"group": 4, "interleaved": True}),
        (None, "", {"q_first": False, "group": 4, "interleaved": True}),
        (None, "", {"q_first": False, "group": 1, "interleaved": True}),
        (None, "", {"q_first": False, "group": 1}),
        ("0 1 0 1", "", {"q_first": False}),
        ("0 1 1 1", "", {}),
    ],
)
def test_each_word_layout_decodes_exactly(tmp_path, samples, buffer, setting, words):
    write_cfg(tmp_path / "board.cfg", f"% radaredge: {setting}", frameCfg=SHORT_FRAMES, adcbufCfg=buffer)
    recording = open_recording(write(tmp_path / "adc_data.bin", wire_bytes(samples, 2, **words)))
    assert np.array_equal(stacked(recording), samples)
    assert np.array_equal(stacked(recording[::-5]), samples[::-5])


@pytest.mark.parametrize(
    ("receivers", "lanes", "buffer", "padding", "interleaved"),
    [
        (15, [0, 1], "-1 0 0 1 1", -1, False),
        (3, [0, 1], None, -1, False),
        (3, [0, 1], None, -1, True),
        (1, [0], None, -1, True),
        (13, [0, 2, 3], "0 1 0 1", -1, True),
        (7, [0, 1, 2], "0 1 0 1", 0, True),
    ],
)
def test_idle_lanes_are_left_out(tmp_path, receivers, lanes, buffer, padding, interleaved):
    cfg = write_cfg(
        tmp_path / "a.cfg", frameCfg=SHORT_FRAMES, adcbufCfg=buffer, channelCfg=f"{receivers} 5 0"
    )
    samples = room_samples(read_profile(cfg), 6)
    sent = np.frombuffer(wire_bytes(samples, 2, False, len(lanes), interleaved), "<i2").reshape(
        -1, len(lanes)
    )
    words = np.full((len(sent), 4), padding, "<i2")
    words[:, lanes] = sent
    assert np.array_equal(stacked(open_recording(write(tmp_path / "a.bin", words.tobytes()))), samples)


def test_real_four_lane_data_with_a_silent_cfg_has_its_target_at_its_range(real_data):
    recording = open_recording(real_data / "field/four_lane")
    power = (np.abs(np.fft.fft(recording[0].samples * np.hanning(512))) ** 2).mean(axis=(0, 1))
    assert recording.profile.range_axis_m[power.argmax()] == pytest.approx(1.6, abs=0.05)
    assert "4 lanes" in recording.notes[0]


@pytest.mark.parametrize("index", [0, 1, 20])
def test_any_flipped_bit_in_a_packets_header_costs_nothing(tmp_path, samples, index):
    content = with_headers(packets_of(wire_bytes(samples[:3], 2)))
    for bit in range(14 * 8):
        damaged = bytearray(content)
        damaged[index * 1470 + bit // 8] ^= 1 << bit % 8
        recording = open_recording(write(tmp_path / "a.bin", damaged))
        assert np.array_equal(stacked(recording), samples[:3]), bit


@PACKET_FORMS
def test_a_wrong_byte_count_beside_a_lost_packet_costs_only_their_frame(tmp_path, samples, form):
    packets = packets_of(wire_bytes(samples, 2))
    packets[20:22] = [(21, packets[20][1] ^ 2**30, packets[20][2])]
    assert np.array_equal(
        stacked(open_recording(write_packets(tmp_path, form, packets))), np.delete(samples, 1, 0)
    )


@pytest.mark.parametrize("size", [1456, 1462])
def test_short_packets_and_other_sizes_are_not_taken_for_damage(tmp_path, samples, size):
    payloads = [
        payload for frame in samples for _, _, payload in packets_of(wire_bytes(frame[None], 2), size)
    ]
    counts = np.cumsum([0, *map(len, payloads)]).tolist()
    packets = [(index + 1, counts[index], payload) for index, payload in enumerate(payloads)]
    assert np.array_equal(stacked(open_recording(write_packets(tmp_path, "pcap", packets))), samples)


def test_twelve_bit_and_real_samples(tmp_path, samples):
    codes = np.frombuffer(wire_bytes(samples, 2), "<i2") & 0xFFF
    write_cfg(tmp_path / "board.cfg", frameCfg=SHORT_FRAMES, adcCfg="0 1")
    assert np.array_equal(stacked(open_recording(write(tmp_path / "a.bin", codes.tobytes()))), samples)
    write_cfg(tmp_path / "board.cfg", frameCfg=SHORT_FRAMES, adcCfg="2 0")
    real = samples.real.transpose(0, 2, 1, 3).astype("<i2").tobytes()
    assert np.array_equal(stacked(open_recording(write(tmp_path / "a.bin", real))), samples.real)


@pytest.mark.parametrize("buffer", ["-1 0 1 1 1", None], ids=["the cfg is wrong", "the cfg is silent"])
def test_a_mirrored_axis_is_refused_with_the_line_that_corrects_it(tmp_path, samples, buffer):
    path = write(tmp_path / "a.bin", wire_bytes(samples, 2, q_first=buffer is None))
    cfg = write_cfg(tmp_path / "board.cfg", frameCfg=SHORT_FRAMES, adcbufCfg=buffer)
    with pytest.raises(RadarEdgeError, match="is mirrored") as refusal:
        open_recording(path)
    line = str(refusal.value).split("'")[1]
    write_cfg(cfg, line, frameCfg=SHORT_FRAMES, adcbufCfg=buffer)
    assert np.array_equal(stacked(open_recording(path)), samples)


def test_a_wrong_stated_order_is_obeyed_and_reported_even_once_stored(tmp_path, samples):
    write_cfg(tmp_path / "board.cfg", "% radaredge: iq_order=i_first", frameCfg=SHORT_FRAMES)
    recording = open_recording(write(tmp_path / "a.bin", wire_bytes(samples, 2)))
    assert "is mirrored" in recording.notes[0]
    write_recording(tmp_path / "a.mcap", recording)
    assert "is mirrored" in open_recording(tmp_path / "a.mcap").notes[0]


def test_simulated_rooms_are_upright_and_never_pass_when_swapped():
    profile = read_profile(FIRMWARE_CFG / "iwr6843_room.cfg")
    for seed in range(12):
        chirps = next(iter(simulate_room(profile, None, seed, seed % 9))).samples
        assert judge_range_axis(chirps, 12) is RangeAxis.UPRIGHT
        assert judge_range_axis(1j * chirps.conj(), 12) in (RangeAxis.SUSPECT, RangeAxis.MIRRORED)


@pytest.mark.parametrize(
    "wrong",
    [
        {"profileCfg": "0 60.325 144 7 48 0 0 25 1 64 2000 0 0 30"},
        {"profileCfg": "0 60.325 144 7 48 0 0 25 1 240 8000 0 0 30"},
        {"channelCfg": "7 5 0"},
        {"frameCfg": "0 0 16 0 50 1 0"},
    ],
)
def test_a_recording_with_the_wrong_cfg_is_refused(tmp_path, samples, wrong):
    write_cfg(tmp_path / "board.cfg", **{"frameCfg": SHORT_FRAMES, **wrong})
    with pytest.raises(
        RadarEdgeError, match=r"repeats about every 640 samples.*config that it was recorded with"
    ):
        open_recording(write(tmp_path / "a.bin", wire_bytes(samples, 2)))


def test_point_targets_that_look_like_another_config_open_with_the_line_given(tmp_path, cfg):
    # A still target and one at the top speed share a range bin, so only every second loop is alike.
    antenna, chirp, sample = np.ogrid[:8, :8, :80]
    scene = np.exp(2j * np.pi * (20 * sample / 80 + 0.13 * antenna)) * (1000 + 800 * (-1) ** chirp)
    samples = np.round([scene] * 4)
    path = write(tmp_path / "a.bin", wire_bytes(samples, 2))
    with pytest.raises(RadarEdgeError, match="repeats about every 1280") as refusal:
        open_recording(path)
    write_cfg(cfg, str(refusal.value).split("'")[1], frameCfg=SHORT_FRAMES)
    recording = open_recording(path)
    assert np.array_equal(stacked(recording), samples)
    assert ["repeats about every 1280" in note for note in recording.notes] == [True]
    with pytest.raises(RadarEdgeError, match="config as the profile, and set strict_loop=false"):
        open_recording(path, recording.profile)


def write_parts(folder, content, name="adc_data_Raw_{}.bin", count=12):
    size = len(content) // count + 37
    return [write(folder / name.format(n), content[n * size : (n + 1) * size]) for n in range(count)]


@pytest.mark.parametrize("name", ["adc_data_Raw_{}.bin", "adc_data_{}.bin", "walk_{}.bin"])
@pytest.mark.parametrize("headers", [False, True])
def test_twelve_parts_cut_mid_chirp_are_joined_in_numeric_order(tmp_path, samples, name, headers):
    stream = wire_bytes(samples, 2)
    parts = write_parts(tmp_path, with_headers(packets_of(stream)) if headers else stream, name)
    for given_path in (parts[0], parts[10]):
        recording = open_recording(given_path)
        assert np.array_equal(stacked(recording), samples)
        assert (list(recording.files), recording.notes) == (parts, [])


@pytest.mark.parametrize("name", ["adc_data_Raw_{}.bin", "walk_{}.bin"])
@pytest.mark.parametrize("missing", [0, 5])
def test_a_missing_part_is_named(tmp_path, samples, name, missing):
    parts = write_parts(tmp_path, wire_bytes(samples, 2), name)
    parts[missing].unlink()
    with pytest.raises(RadarEdgeError, match=f"{parts[missing].name}, is missing"):
        open_recording(parts[1])


def test_a_part_that_was_copied_short_is_named(tmp_path, samples):
    parts = write_parts(tmp_path, wire_bytes(samples, 2))
    write(parts[3], parts[3].read_bytes()[:5000])
    with pytest.raises(RadarEdgeError, match=f"{parts[3].name} is shorter"):
        open_recording(parts[0])


def test_numbered_captures_of_whole_frames_stay_apart(tmp_path, samples):
    for number in (0, 1):
        write(tmp_path / f"walk_{number}.bin", wire_bytes(samples[number::2], 2))
    assert np.array_equal(stacked(open_recording(tmp_path / "walk_1.bin")), samples[1::2])


def test_a_truncated_capture_gives_its_whole_frames(tmp_path, samples):
    stream = wire_bytes(samples, 2)
    recording = open_recording(write(tmp_path / "a.bin", stream[: 3 * FRAME_BYTES + 101]))
    assert np.array_equal(stacked(recording), samples[:3])
    assert "101 bytes are cut" in recording.notes[0]
    with pytest.raises(RadarEdgeError, match="no whole frame: it has 999 bytes"):
        open_recording(write(tmp_path / "a.bin", stream[:999]))


def test_frames_with_a_zero_filled_packet_are_not_counted(tmp_path, samples, caplog):
    stream = bytearray(wire_bytes(samples, 2))
    straddling = 5 * FRAME_BYTES // 1456 * 1456
    stream[straddling : straddling + 1456] = bytes(1456)
    recording = open_recording(write(tmp_path / "a.bin", stream))
    front_end = FrontEnd(recording.profile)
    assert [frame.number for frame in recording if front_end.process(frame).fault] == [4, 5]
    assert "frame 4 lost a packet" in caplog.text


@PACKET_FORMS
def test_packets_are_placed_by_byte_count(tmp_path, samples, form):
    packets = packets_of(wire_bytes(samples, 2))
    packets[0], packets[2] = packets[2], packets[0]
    packets[12:18] = packets[17:11:-1]
    packets.insert(60, packets[50])
    del packets[3 * FRAME_BYTES // 1456]  # it straddles frames 2 and 3
    recording = open_recording(write_packets(tmp_path, form, packets))
    numbers = [frame.number for frame in recording]
    assert numbers == [0, 1, *range(4, 12)]
    assert np.array_equal(stacked(recording), samples[numbers])
    assert np.array_equal(recording[7].samples, samples[9])
    assert "2 frames lost packets" in recording.notes[0]


@PACKET_FORMS
def test_a_restart_of_the_card_is_a_gap(tmp_path, samples, form):
    packets = packets_of(wire_bytes(samples[:2], 2))[:-3] + packets_of(wire_bytes(samples[2:], 2))
    recording = open_recording(write_packets(tmp_path, form, packets))
    assert np.array_equal(stacked(recording), samples[[0, *range(2, 12)]])
    assert recording[1].number - recording[0].number > 1


@pytest.mark.parametrize("form", ["headers", "pcap"])
def test_a_long_packet_file_is_opened_without_reading_it_all(tmp_path, cfg, form, monkeypatch):
    samples = room_samples(read_profile(cfg), 500)
    packets = packets_of(wire_bytes(samples, 2))
    del packets[3000]
    path, seen = write_packets(tmp_path, form, packets), []
    name = "open_raw_packets" if form == "headers" else "open_pcap_packets"
    open_packets = getattr(ti_packet_files, name)

    @contextmanager
    def counting(parts):
        with open_packets(parts) as read:
            yield lambda start: (seen.append(1) or packet for packet in read(start))

    monkeypatch.setattr(ti_packet_files, name, counting)
    recording = open_recording(path)
    assert len(seen) < len(packets) / 4
    kept = np.delete(samples, 3000 * 1456 // FRAME_BYTES, axis=0)
    assert np.array_equal(stacked(recording), kept)
    assert np.array_equal(stacked(recording[::97]), kept[::97])


def test_the_config_is_found_only_when_one_lies_beside_the_file(tmp_path, cfg, samples):
    path = write(tmp_path / "a.bin", wire_bytes(samples, 2))
    (tmp_path / "cf.json").write_text('{"DCA1000Config": {}}')
    assert len(open_recording(path)) == len(open_recording(tmp_path)) == 12
    other = shutil.copy(cfg, tmp_path / "other.cfg")
    with pytest.raises(RadarEdgeError, match=r"board.cfg, other.cfg.*--profile"):
        open_recording(path)
    assert len(open_recording(path, cfg)) == 12
    cfg.unlink(), other.unlink()
    with pytest.raises(RadarEdgeError, match=r"none lies beside it.*--profile"):
        open_recording(path)


def test_an_lvds_header_is_refused_by_name(tmp_path, samples):
    write_cfg(tmp_path / "board.cfg", lvdsStreamCfg="-1 1 1 0")
    with pytest.raises(RadarEdgeError, match=r"an LVDS header.*lvdsStreamCfg -1 0 1 0"):
        open_recording(write(tmp_path / "a.bin", wire_bytes(samples, 2)))


@pytest.mark.parametrize("name", ["frames.npy", "radar.npy"])
def test_a_plain_npy(tmp_path, cfg, samples, name):
    np.save(tmp_path / name, samples)
    assert np.array_equal(stacked(open_recording(tmp_path / name, cfg)), samples)
    np.save(tmp_path / name, 1j * samples.conj())
    with pytest.raises(RadarEdgeError, match="is mirrored"):
        open_recording(tmp_path / name, cfg)


@PACKET_FORMS
@settings(max_examples=30)
@given(st.integers(0, 70_000), st.binary(max_size=8), st.integers(0, 70_000))
def test_a_damaged_packet_file_gives_frames_or_one_error(tmp_path, samples, form, at, junk, cut):
    path = write_packets(tmp_path, form, packets_of(wire_bytes(samples[:3], 2)))
    content = bytearray(path.read_bytes())
    content[at : at + len(junk)] = junk
    with suppress(RadarEdgeError):
        recording = open_recording(write(path, content[: len(content) - cut]))
        assert 1 <= len(stacked(recording)) == len(recording) <= 3
