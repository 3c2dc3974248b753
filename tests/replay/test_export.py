import base64
import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer
from scipy.spatial.transform import Rotation

from edge import PointProfile, RadarEdgeError, export, open_recording
from edge.radar import Mount
from edge.recordings import write_recording
from edge.recordings.mcap.format import StoredPoints


def rows_of(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def topics_of(path):
    """Each topic's schema and messages, by the MCAP library's own reader."""
    topics = {}
    with path.open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages():
            assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
            topics.setdefault(channel.topic, (schema, []))[1].append(json.loads(message.data))
    return topics


def test_cfar_finds_the_mover_in_every_frame_and_the_wall_only_without_mti(scene, tmp_path):
    export(scene(), tmp_path / "a.csv")
    rows = rows_of(tmp_path / "a.csv")
    mover = rows[rows[:, 6] > 20]
    assert mover[:, 0].tolist() == list(range(12)) and len(rows) <= 16
    np.testing.assert_allclose(mover[:, 2:6], [[1.5, 2.6, 0, 1]] * 12, atol=0.2)
    export(scene(), tmp_path / "b.csv", mti=False, min_range_m=4)
    wall = rows_of(tmp_path / "b.csv")
    np.testing.assert_allclose(wall[wall[:, 6] > 20, 2:6], [[0, 5, 0, 0]] * 12, atol=0.2)


@pytest.mark.parametrize("chirps", [1, 16])
def test_noise_gives_few_points(scene, tmp_path, chirps):
    export(scene(100, chirps, mover=0), tmp_path / "a.csv")
    assert len((tmp_path / "a.csv").read_text().splitlines()) < 40


def test_a_capture_of_one_loop_gives_points_and_without_mti_range_profiles(scene, tmp_path):
    export(scene(chirps=1, mover=50), tmp_path / "a.csv")
    np.testing.assert_allclose(np.median(rows_of(tmp_path / "a.csv")[:, 2:6], 0), [1.5, 2.6, 0, 0], atol=0.2)
    with pytest.raises(RadarEdgeError, match="more loops"):
        export(scene(chirps=1), tmp_path / "a.npy")
    export(scene(chirps=1), tmp_path / "a.npy", mti=False)
    assert np.square(np.load(tmp_path / "a.npy")).sum(axis=(0, 1, 2, 3)).argmax() == 33


def test_maps_without_mti_are_the_plain_fft(scene, tmp_path):
    export(scene(), tmp_path / "a.npy", mti=False)
    samples = scene()[3].samples
    offsets = np.average(samples.mean(axis=1), axis=1, weights=np.hamming(64))
    samples = (samples - offsets[:, None, None]) * np.outer(np.hamming(16), np.hamming(64))
    expected, written = np.fft.fftshift(np.fft.fft2(samples), axes=1), np.load(tmp_path / "a.npy")[3]
    np.testing.assert_allclose(written[:, 0] + 1j * written[:, 1], expected, atol=1e-4 * abs(expected).max())


def test_a_selection_is_a_slice_of_the_whole_export(scene, tmp_path):
    export(scene(30), tmp_path / "all")
    export(scene(30), tmp_path / "part.npy", from_s=2, to_s=2.5, min_range_m=2, max_range_m=4)
    expected = np.load(tmp_path / "all.npy")[20:25, ..., 14:27]
    np.testing.assert_allclose(np.load(tmp_path / "part.npy"), expected, atol=1e-4 * abs(expected).max())
    axes = json.loads((tmp_path / "part.json").read_text())
    assert (axes["time_s"][0], round(axes["range_m"][0], 1)) == (2, 2.1)


def test_the_time_before_a_span_does_not_read_back_as_an_empty_room(walker_csv, tmp_path):
    export(walker_csv, tmp_path / "a.csv", from_s=3)
    assert [len(frame.points) for frame in open_recording(tmp_path / "a.csv")] == [25] * 10


def test_faulty_frames_give_no_points_and_are_reported(scene, tmp_path):
    stuck = replace(scene(), read_samples=lambda indices: scene().read_samples([min(i, 7) for i in indices]))
    assert "4 left out as repeated" in export(stuck, tmp_path / "a.csv")
    assert rows_of(tmp_path / "a.csv")[:, 0].max() == 7


@pytest.mark.parametrize(
    ("name", "choices", "cause"),
    [
        ("a.mp4", {}, r"\.mcap, not \.mp4"),
        ("a.npy", {"from_s": 9}, "run from 0 to 1.1 s"),
        ("a.npy", {"from_s": 1, "to_s": 0.5}, "No frame lies"),
        ("a.npy", {"to_s": float("nan")}, "numbers of seconds"),
        ("a.csv", {"min_range_m": 3, "max_range_m": 2}, "not a range"),
        ("a.csv", {"min_range_m": 30}, "up to 9.59 m"),
        ("a.csv", {"min_range_m": float("inf")}, "not a range"),
        ("a.csv", {"model": "mine"}, "Only an .mcap"),
    ],
)
def test_bad_choices_are_refused_and_leave_no_file(scene, tmp_path, name, choices, cause):
    with pytest.raises(RadarEdgeError, match=cause):
        export(scene(), tmp_path / name, **choices)
    assert not list(tmp_path.iterdir())


def test_foxglove_gets_points_tracks_and_counts_and_the_file_is_still_a_recording(walker_csv, tmp_path):
    profile = PointProfile(frame_period_s=0.1, mount=Mount(x_m=2, height_m=1.5, facing_deg=90, tilt_deg=5))
    recording = open_recording(walker_csv, profile)
    export(recording, tmp_path / "a.mcap")
    topics = topics_of(tmp_path / "a.mcap")
    assert {topic: (schema.name, len(messages)) for topic, (schema, messages) in topics.items()} == {
        "/radar/points": ("foxglove.PointCloud", 40),
        "/tf": ("foxglove.FrameTransform", 1),
        "/tracks": ("foxglove.SceneUpdate", 40),
        "/count": ("radaredge.Count", 40),
    }
    assert topics["/count"][1][-1]["count"] == 1
    # Carried into the floor's axes as Foxglove would, the points lie at the track.
    cloud, transform = topics["/radar/points"][1][-1], topics["/tf"][1][0]
    points = np.frombuffer(base64.b64decode(cloud["data"]), "<f4").reshape(-1, cloud["point_stride"] // 4)
    turned = Rotation.from_quat([*transform["rotation"].values()]).apply(points[:, :3].mean(axis=0))
    (cylinder,) = topics["/tracks"][1][-1]["entities"][0]["cylinders"]
    place = turned + np.array([*transform["translation"].values()])
    np.testing.assert_allclose(place[:2], [*cylinder["pose"]["position"].values()][:2], atol=0.5)
    again = open_recording(tmp_path / "a.mcap")
    assert (again.profile, again.notes) == (recording.profile, [])
    assert np.array_equal(again[17].points, recording[17].points)


def test_an_unknown_count_is_not_exported_as_zero(walker_csv, tmp_path):
    export(walker_csv, tmp_path / "a.mcap", to_s=0.3, min_range_m=6)
    assert topics_of(tmp_path / "a.mcap")["/count"][1] == [{"state": "unknown (warming_up)"}] * 3


def test_recorded_points_are_a_foxglove_point_cloud(walker_csv, tmp_path):
    write_recording(tmp_path / "a.mcap", recording := open_recording(walker_csv))
    schema, messages = topics_of(tmp_path / "a.mcap")["/radar/points"]
    assert json.loads(schema.data)["properties"]["data"]["contentEncoding"] == "base64"
    assert messages[15]["timestamp"] == {"sec": 1, "nsec": 500_000_000}
    assert base64.b64decode(messages[15]["data"]) == recording[15].points.tobytes()


def test_points_stored_as_messagepack_still_open(walker_csv, tmp_path):
    frame = open_recording(walker_csv)[0]
    described = {"version": "1", "recording": "a", "part": "0", "profile": '{"frame_period_s":0.1}'}
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        channel = writer.register_channel("/radar/points", "msgpack", 0, described)
        writer.add_message(channel, 0, msgspec.msgpack.encode(StoredPoints.of(frame)), 0)
        writer.finish()
    assert np.array_equal(open_recording(tmp_path / "a.mcap")[0].points, frame.points)
