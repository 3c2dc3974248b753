import json
import os
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import open_recording
from edge.errors import RadarEdgeError
from edge.recordings import FIRMWARE_CFG
from tests.ti_files import stacked

SAMPLES = np.random.default_rng(0).integers(0, 4096, (200, 3, 4, 16), np.uint16)
EPOCH_S = 1.65e9


@pytest.fixture
def sensor(tmp_path):
    folder = tmp_path / "visit" / "RadarIfxAvian_00"
    folder.mkdir(parents=True)
    shape = json.loads((FIRMWARE_CFG / "bgt60tr13c_room.json").read_text())["device_config"]
    shape["fmcw_single_shape"] |= {"num_chirps_per_frame": 4, "num_samples_per_chirp": 16}
    (folder / "config.json").write_text(json.dumps({"device_config": shape}))
    (folder / "meta.json").write_text('{"description": "BGT60TR13C FMCW Radar Sensor"}')
    np.save(folder / "radar.npy", SAMPLES)
    return folder


def with_times(sensor, periods):
    np.savetxt(sensor / "radar_timestamp.csv", EPOCH_S + 0.05 * np.asarray(periods), "%.6f")
    return open_recording(sensor)


def test_it_opens_by_recording_folder_sensor_folder_or_file(sensor, monkeypatch):
    for path in (sensor.parent, sensor, str(sensor / "radar.npy")):
        recording = open_recording(path)
        assert np.array_equal(stacked(recording), SAMPLES)
        assert (recording.path, recording.notes) == (sensor.parent, [])
    monkeypatch.chdir(sensor)
    assert len(open_recording("radar.npy")) == len(open_recording(".")) == 200


def test_old_key_names_and_five_axes(sensor):
    profile, config = open_recording(sensor).profile, sensor / "config.json"
    config.write_text(
        config.read_text().replace("start_freq", "lower_freq").replace("end_freq", "upper_freq")
    )
    np.save(sensor / "radar.npy", SAMPLES[:, None])
    recording = open_recording(sensor)
    assert recording.profile == profile and np.array_equal(stacked(recording), SAMPLES)


def test_antenna_positions_need_the_board_to_be_named(sensor):
    named = open_recording(sensor).profile
    (sensor / "meta.json").unlink()
    unnamed = open_recording(sensor)
    assert unnamed.profile.antenna_positions_m is None and "--board BGT60TR13C" in unnamed.notes[0]
    assert open_recording(sensor, board="bgt60tr13c").profile == named and len(named.antenna_positions_m) == 3


def test_a_recording_is_a_sequence(sensor):
    recording = open_recording(sensor)
    assert (len(recording), recording[-1].number, recording[20].time_s) == (200, 199, 1.0)
    assert np.array_equal(stacked(recording[10:100][::7][1:]), SAMPLES[17:100:7])
    assert list(recording[4:7].timestamps_s) == pytest.approx([0.2, 0.25, 0.3])
    assert [frame.number for frame in recording.between(0.15, 0.3)] == [3, 4, 5]
    for empty in (recording[5:5], recording.between(50, None)):
        assert (len(empty), list(empty), list(empty.timestamps_s)) == (0, [], [])
    with pytest.raises(IndexError):
        recording[200]


@given(st.integers(0, 2**32), st.dictionaries(st.sampled_from([30, 70, 110, 150]), st.integers(1, 40)))
def test_real_losses_are_found_through_jitter_and_drift(sensor, seed, losses):
    rng = np.random.default_rng(seed)
    numbers = np.cumsum([losses.get(index, 0) + 1 for index in range(200)]) - 1
    recording = with_times(sensor, numbers * rng.uniform(0.997, 1.003) + rng.uniform(0, 0.6, 200))
    assert [frame.number for frame in recording] == list(numbers)
    assert recording[0].utc_s == pytest.approx(EPOCH_S, abs=0.05)
    assert [f"{sum(losses.values())} lost frames" in note for note in recording.notes] == [True] * bool(
        losses
    )


@pytest.mark.parametrize("stall", [4, 30])
def test_a_host_that_stalls_and_catches_up_loses_nothing(sensor, stall):
    periods = np.arange(200.0)
    periods[50 : 50 + stall] = 50 + stall - 0.5
    assert [frame.number for frame in with_times(sensor, periods)] == list(range(200))


@pytest.mark.parametrize(
    "saved",
    ["timestamp\n{}\n", "\ufeff{}", "{}\n\n\n"],
    ids=["header", "bom", "blank rows"],
)
def test_timestamps_as_people_save_them(sensor, saved):
    (sensor / "radar_timestamp.csv").write_text(
        saved.format("\r\n".join(f"{EPOCH_S + i / 20}," for i in range(200)))
    )
    recording = open_recording(sensor)
    assert (recording[199].utc_s, recording.notes) == (EPOCH_S + 199 / 20, [])


@pytest.mark.parametrize("periods", [range(150), range(200, 0, -1), range(0, 200_000, 1000), []])
def test_unusable_timestamps_are_set_aside_and_reported(sensor, periods):
    recording = with_times(sensor, list(periods))
    assert (recording[199].time_s, recording[199].utc_s) == (pytest.approx(9.95), None)
    assert "Times follow the frame period" in recording.notes[0]


def test_a_truncated_file_gives_its_whole_frames(sensor):
    os.truncate(sensor / "radar.npy", 128 + 7 * SAMPLES[0].nbytes + 5)
    recording = open_recording(sensor)
    assert np.array_equal(stacked(recording), SAMPLES[:7])
    assert "7 of its 200 frames are whole" in recording.notes[0]


def test_frames_that_a_killed_recorder_never_entered_in_the_header_are_read(sensor):
    np.save(sensor / "radar.npy", SAMPLES[:0])
    with (sensor / "radar.npy").open("ab") as file:
        file.write(SAMPLES[:9].tobytes())
    recording = open_recording(sensor)
    assert np.array_equal(stacked(recording), SAMPLES[:9])
    assert "header" in recording.notes[0]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "radar.npy").unlink(), "no radar.npy"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json.*--profile"),
        (lambda folder: (folder / "config.json").write_text(""), "config.json: It is empty"),
        (lambda folder: os.truncate(folder / "radar.npy", 0), "radar.npy is empty"),
        (lambda folder: os.truncate(folder / "radar.npy", 40), "no readable .npy header"),
        (lambda folder: os.truncate(folder / "radar.npy", 200), "no whole frame"),
        (lambda folder: np.save(folder / "radar.npy", SAMPLES[:, :2]), r"\(200, 2, 4, 16\).*\(3, 4, 16\)"),
        (lambda folder: np.save(folder / "radar.npy", SAMPLES * 1j), "complex128.*real"),
        (lambda folder: np.save(folder / "radar.npy", SAMPLES.astype(object)), "not a C-ordered array"),
        (lambda folder: folder.with_name("RadarIfxAvian_01").mkdir(), "several sensors"),
    ],
)
def test_bad_files_give_one_message(sensor, spoil, cause):
    spoil(sensor)
    with pytest.raises(RadarEdgeError, match=cause):
        open_recording(sensor.parent)


def test_paths_that_are_no_recording(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    for name, cause in {
        "gone": "does not exist",
        "notes.txt": "not a recording",
        ".": "not a recording",
    }.items():
        with pytest.raises(RadarEdgeError, match=cause):
            open_recording(tmp_path / name)


@given(st.integers(0, 127), st.binary(min_size=1, max_size=3))
def test_a_damaged_header_gives_frames_or_one_error(sensor, at, junk):
    np.save(sensor / "radar.npy", SAMPLES)
    with (sensor / "radar.npy").open("rb+") as file:
        file.seek(at)
        file.write(junk)
    with suppress(RadarEdgeError):
        assert open_recording(sensor)[-1].samples.shape == (3, 4, 16)


def test_an_hour_opens_in_little_more_memory_than_its_timeline(sensor):
    (sensor / "config.json").write_bytes((FIRMWARE_CFG / "bgt60tr13c_room.json").read_bytes())
    with (sensor / "radar.npy").open("wb") as file:
        header = {"descr": "<u2", "fortran_order": False, "shape": (72_000, 3, 64, 128)}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + 72_000 * 3 * 64 * 128 * 2)  # sparse
    tracemalloc.start()
    last = open_recording(sensor)[-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last.number == 71_999 and peak < 5e6


@pytest.mark.parametrize(
    ("name", "frames", "antennas"),
    [
        ("busy_room", 232, 1),
        ("one_walks_away", 31, 1),
        ("near_still_3rx", 31, 3),
        ("fusion_gui_reflectors", 128, 3),
    ],
)
def test_real_recordings(real_data, name, frames, antennas):
    folder = real_data / "radar/infineon" / name
    recording = open_recording(folder)
    assert [frame.number for frame in recording] == list(range(frames))
    assert (len(recording.profile.antenna_positions_m), recording.notes) == (antennas, [])
    assert np.array_equal(stacked(recording), np.load(folder / "RadarIfxAvian_00/radar.npy"))
