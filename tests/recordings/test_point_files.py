import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from edge.cli.app import build_app
from edge.errors import RadarEdgeError
from edge.radar import Mount, PointProfile
from edge.recordings import FIRMWARE_CFG, RecordingWriter, open_recording, read_profile
from edge.recordings.formats import find_recordings
from edge.recordings.points.config import Firmware
from edge.recordings.points.packets import parse_packets
from edge.replay.export import export
from tests.point_files import assert_same_points, cloud_frames, csv_text, packets_of, visualiser_json
from tests.ti_files import room_samples, wire_bytes, write_cfg

FRAMES = cloud_frames()
TEXT = csv_text(FRAMES)


def table(tmp_path, text, **options):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8", newline="")
    return open_recording(tmp_path / "a.csv", **options)


def when(frames):
    return [(frame.number, round(frame.time_s, 4)) for frame in frames]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeffMy room\r\n\r\n" + TEXT.upper().replace("\n", "\r\n,,,\r\n"),
        TEXT.replace(",", ";").replace(".", ","),
        TEXT.replace(",", "\t") + "# the end",
        TEXT.replace(",", ", "),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")[::-1]) for line in TEXT.splitlines()),
        TEXT + TEXT.splitlines()[0] + "\n",
    ],
    ids=["clean", "title", "commas", "tabs", "spaces", "quoted", "header again"],
)
def test_our_csv_gives_its_frames_and_those_with_no_rows(tmp_path, text):
    recording = table(tmp_path, text)
    assert_same_points(recording, FRAMES, 0)
    assert (when(recording), recording.profile, recording.notes) == (
        when(FRAMES),
        PointProfile(frame_period_s=0.055),
        [],
    )


def test_a_csv_that_begins_with_an_empty_room_keeps_its_clock(tmp_path):
    recording = table(tmp_path, csv_text(FRAMES[20:]))
    assert when(recording) == when(FRAMES) and not any(len(frame.points) for frame in recording[:20])


def test_unix_times_run_from_the_first_row(tmp_path):
    recording = table(tmp_path, csv_text([replace(frame, time_s=frame.time_s + 1.7e9) for frame in FRAMES]))
    assert when(recording) == when(FRAMES) and recording[0].utc_s == 1.7e9


def test_a_recorders_csv_with_a_restart_a_loss_a_burst_and_midnight(tmp_path):
    numbers = [*range(60), *range(70, 100), *range(130, 200)]
    lines = ["Frame #,# Obj,X,Y,Z,Doppler,,y,m,d,h,m,s"]
    for number in numbers:
        counter = number + 8000 if number < 100 else number - 129
        time_s = 55 + (3.5 if 30 <= number < 35 else number / 10) + 0.01 * (number % 2)
        date = f"2019,7,31,23,59,{time_s}" if time_s < 60 else f"2019,8,1,0,0,{time_s - 60}"
        lines.append(f"{counter},1,0,{number % 2},0,0,163,{date}")
    recording = table(tmp_path, "\n".join(lines))
    assert [frame.number for frame in recording] == numbers and recording.profile.frame_period_s == 0.1
    assert np.abs(recording.timestamps_s - np.array(numbers) / 10).max() < 0.011
    assert [frame.points.tolist() for frame in recording[:2]] == [[], [[0, 1, 0, 0, 163]]]


def test_a_csv_with_no_usable_times_asks_for_the_period(tmp_path):
    text = csv_text([replace(frame, time_s=1.6171e9) for frame in FRAMES])
    with pytest.raises(RadarEdgeError, match="--frame-s"):
        table(tmp_path, text)
    assert when(table(tmp_path, text, frame_s=0.055)) == when(FRAMES)
    assert "has its own times" in table(tmp_path, TEXT, frame_s=1).notes[0]


def test_empty_cells_give_a_frame_with_no_points_or_a_point_with_no_intensity(tmp_path):
    recording = table(tmp_path, TEXT + "40,2.2,1,2,3,0,\n41,2.255,,,,,\n")
    assert [frame.points.tolist() for frame in recording[40:]] == [
        [[1, 2, 3, 0, 1]],
        [],
    ] and not recording.notes


def test_a_cut_row_and_a_nan_cost_only_themselves(tmp_path):
    recording = table(tmp_path, TEXT + "39,2.145,nan,1,1,0,1\n40,2.2,0.")
    assert_same_points(recording, FRAMES, 0)
    assert len(recording.notes) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame;time_s;x;y;z;doppler;intensity\n1;0,5;1;2;0;0;1.250\n", "line 2 has both , and ."),
        ("frame;x;y;z;doppler\n8.030;1;2;0;0\n", "no whole number"),
        ("frame,time_s,x,y,z,doppler\n1,,1,2,0,0\n2,,1,2,0,0\n", "--frame-s"),
        ("frame,time_s,x,y,z\n0,0,1,1,1\n", "no column named doppler"),
        (TEXT.splitlines()[0] + "\n", "no points"),
        (TEXT.splitlines()[0] + "\n\n0,0,1,1,1,0,1\n1,0.1,far,1,1,0,1\n2,0.2,1,1,1,0,1\n", "line 4"),
        (TEXT + "90000000,4950000,1,1,1,0,1\n", "limit"),
    ],
    ids=["thousands", "frame", "times", "column", "empty", "word", "long"],
)
def test_a_bad_csv_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(RadarEdgeError, match=cause):
        table(tmp_path, text)


def as_the_board_gives(frames):
    clouds = parse_packets(b"".join(packets_of(frames, Firmware.PEOPLE_TRACKING)), 1).clouds(True)
    return [replace(frame, points=points) for frame, (points, _) in zip(frames, clouds, strict=True)]


@pytest.mark.parametrize(("frames", "unmoved"), [(FRAMES[:36], -1), (as_the_board_gives(FRAMES[:36]), 1)])
def test_a_visualiser_folder_is_put_back_in_the_sensors_axes(tmp_path, frames, unmoved):
    for part in range(12):
        (tmp_path / f"replay_{part + 1}.json").write_text(visualiser_json(frames[3 * part :][:3], unmoved))
    (tmp_path / "replay_13.json").write_text('{"cfg": ["sensorS')
    recording = open_recording(tmp_path)
    assert_same_points(recording, frames, 0.001)
    for ours, theirs in zip(recording, frames, strict=True):
        np.testing.assert_allclose(ours.board_tracks_m, theirs.board_tracks_m, atol=1e-5)
    assert when(recording) == when(frames) and "replay_13.json is cut off" in recording.notes[0]
    assert recording.profile.mount == Mount(height_m=2, facing_deg=20, tilt_deg=15)


def test_files_that_repeat_the_earlier_frames_give_each_once(tmp_path):
    for part in (1, 2):
        (tmp_path / f"replay_{part}.json").write_text(visualiser_json(FRAMES[: 20 * part]))
    assert_same_points(open_recording(tmp_path), FRAMES, 0.001)


def test_points_come_back_exactly_from_mcap(tmp_path):
    frames = [replace(FRAMES[0], board_tracks_m=None), *FRAMES[1:]]
    profile = PointProfile(frame_period_s=0.055, mount=Mount(height_m=2))
    with RecordingWriter(tmp_path / "a.mcap", profile, part_bytes=4000) as writer:
        for frame in frames:
            writer.write(frame)
        with pytest.raises(RadarEdgeError, match="does not fit"):
            writer.write(replace(frames[0], points=np.zeros((2, 3))))
    recording = open_recording(tmp_path / "a.mcap")
    assert_same_points(recording, frames, 0)
    assert (when(recording), recording.profile, recording.notes) == (when(frames), profile, [])
    assert recording[0].board_tracks_m is None and np.array_equal(
        recording[1].board_tracks_m, frames[1].board_tracks_m
    )
    recording.files[-1].unlink()
    assert "ends early" in open_recording(tmp_path / "a.mcap").notes[0]
    assert open_recording(recording.files[1]).notes == []


def test_exported_points_read_back_and_an_outage_is_not_an_empty_room(tmp_path):
    frames = FRAMES[:20] + [replace(frame, number=frame.number + 100) for frame in FRAMES[20:]]
    (tmp_path / "a.dat").write_bytes(b"".join(packets_of(frames)))
    recording = open_recording(tmp_path / "a.dat")
    export(recording, tmp_path / "a.csv")
    assert_same_points(open_recording(tmp_path / "a.csv"), recording, 1e-4)
    assert when(open_recording(tmp_path / "a.csv")) == when(recording)


def info(*arguments):
    result = CliRunner().invoke(build_app(), ["info", "--json", *map(str, arguments)], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_info_gives_the_kind_and_whether_it_can_be_counted(tmp_path):
    (room,), (wall,) = info(FIRMWARE_CFG / "iwr6843_room.cfg"), info(FIRMWARE_CFG / "iwr6843_wall.cfg")
    assert (room["kind"], room["countable"], "why_not" in room) == ("chirps", True, False)
    assert (wall["kind"], wall["mount"]["tilt_deg"], wall["chirps"]) == ("points", 15, 96)
    (slow,) = info(write_cfg(tmp_path / "a.cfg", frameCfg="0 1 64 0 1300 1 0"))
    assert not slow["countable"] and "1.3 s" in slow["why_not"]


def test_info_does_not_load_onnx_runtime():
    program = (
        "import sys, edge.counting.coverage as c, edge.radar.bgt60 as b;"
        "assert c.why_not_countable(b.REFERENCE_PROFILE) is None and 'onnxruntime' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_info_lists_a_folder_a_fixed_number_of_times(tmp_path, monkeypatch):
    profile = read_profile(write_cfg(tmp_path / "room.cfg", frameCfg="0 1 2 0 50 1 0"))
    (tmp_path / "labels.csv").write_text("recording,count\nwalk_1.bin,1\n")
    for number in range(10):
        (tmp_path / f"walk_{number}.bin").write_bytes(wire_bytes(room_samples(profile, 1), 2))
        (tmp_path / f"dump_{number}.dat").write_bytes(b"".join(packets_of(FRAMES[:3])))
        with RecordingWriter(tmp_path / f"{number}.mcap", PointProfile(frame_period_s=1)) as writer:
            writer.write(FRAMES[0])
    listed = []
    for name, real in (("listdir", os.listdir), ("scandir", os.scandir)):
        monkeypatch.setattr(os, name, lambda path, real=real: listed.append(str(path)) or real(path))
    assert len(info(tmp_path)) == 30 and listed.count(str(tmp_path)) <= 3


def test_every_real_recording_opens_on_its_own_clock(real_data):
    folder = real_data / "radar/points"
    with pytest.raises(RadarEdgeError, match="--frame-s"):
        open_recording(folder / "kinect/radar.csv")
    found = find_recordings(folder / "walkers") + find_recordings(folder / "visualizer")
    assert len(found) == 13
    for path in found:
        recording = open_recording(path)
        assert recording.profile.frame_period_s == (0.055 if path.is_dir() else 0.1)
        assert np.diff(recording.timeline.numbers).min() == 1 and np.diff(recording.timestamps_s).min() > 0
    assert open_recording(folder / "walkers/60ghz_002.csv")[-1].time_s == pytest.approx(295.474, abs=0.05)


def test_real_tracks_do_not_jump_at_the_frames_that_the_visualiser_left_unmoved(real_data):
    for name in ("sits_1_to_4_m", "sits_at_a_desk"):
        frames = open_recording(real_data / "radar/points/visualizer" / name)[200:1200]
        z_m = [frame.board_tracks_m[0, 2] for frame in frames if len(frame.board_tracks_m) == 1]
        assert len(z_m) > 900 and np.abs(np.diff(z_m)).max() < 0.5
