"""Point clouds on the way from a source to the outputs, counted by a stand-in for the model."""

import base64
import csv
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from typer.testing import CliRunner

from edge.boards.emulated import point_emulator
from edge.capture.loop import capture
from edge.cli.app import build_app
from edge.clips import ClipFolder
from edge.config.site import load_site
from edge.config.watcher import ConfigWatcher
from edge.counting import Count, CountingModel, Person, load_counting_model
from edge.errors import RadarEdgeError
from edge.radar import Bounds, Mount, PointFrame, PointProfile
from edge.replay.playback import ReplayOptions, replay
from edge.server.serve import Server
from edge.server.setup import SensorSetup
from edge.simulation import simulate_points
from edge.stream import Subscriber
from edge.stream.packing import MAX_POINTS, pack_points, unpack_points
from tests.sites import TestSite, wait_for

STATED = PointProfile(frame_period_s=0.05, mount=Mount(height_m=2, tilt_deg=15), bounds=Bounds(-3, 3, 0, 6))


@pytest.fixture
def memories(monkeypatch):
    """Puts in a model that finds one person at the points' mean, and lists what each memory was given."""
    made = []

    def count(step):
        x_m, y_m = step.points[:, :2].mean(axis=0).round(2).tolist() if len(step.points) else (None, None)
        people = () if x_m is None else (Person(1, x_m, y_m, y_m, 0.0),)
        return Count(len(people), 0.9, None, people, at_least=bool(people))

    monkeypatch.setattr(CountingModel, "check_covers", lambda *_: None)
    monkeypatch.setattr("edge.server.engine.SensorMemory", lambda *given: made.append(given) or given)
    monkeypatch.setattr("edge.server.engine.count_steps", lambda _, steps: [count(s) for _, s in steps])
    return made


def test_points_come_back_to_a_centimetre():
    random = np.random.default_rng(0)
    points = np.float32(random.uniform(-8, 8, (500, 5)))
    points[:, 4] = 10 ** random.uniform(-6, 12, 500)
    back = unpack_points(pack_points(points))
    np.testing.assert_allclose(back[:, :4], points[:, :4], atol=0.0051)
    np.testing.assert_allclose(back[:, 4], points[:, 4], rtol=0.01)
    assert unpack_points(pack_points(points[:0])).shape == (0, 5)


def test_too_many_points_and_nans_are_refused():
    with pytest.raises(RadarEdgeError, match="the limit is"):
        pack_points(np.zeros((MAX_POINTS + 1, 5), np.float32))
    for raw in (bytes(10 * MAX_POINTS + 10), bytes(11), bytes(8) + b"\x7f\xc0"):
        with pytest.raises(RadarEdgeError):
            unpack_points(zstandard.compress(raw))


@given(st.binary(max_size=40), st.booleans())
def test_any_bytes_give_finite_points_or_a_message(raw, compressed):
    with suppress(RadarEdgeError):
        assert np.isfinite(unpack_points(zstandard.compress(raw) if compressed else raw)).all()


@pytest.mark.parametrize(
    ("mount", "expected", "keeps_bounds"),
    [
        ({}, STATED.mount, True),
        ({"height_m": 2.5}, Mount(height_m=2.5, tilt_deg=15), True),
        ({"x_m": 3, "tilt_deg": 0}, Mount(x_m=3, height_m=2), False),
        ({"facing_deg": 90}, Mount(height_m=2, tilt_deg=15, facing_deg=90), False),
    ],
)
def test_a_users_mount_beats_the_configs(mount, expected, keeps_bounds):
    assert SensorSetup((), mount).placement(STATED) == (expected, STATED.bounds if keeps_bounds else None)


def test_replay_writes_a_line_a_frame_with_people(memories, tmp_path):
    rows = [f"{frame},{frame / 20},1,3,0,0.5,10" for frame in (0, 1, 2, 14, 15)]
    (tmp_path / "a.csv").write_text("\n".join(["frame,time_s,x,y,z,doppler,intensity", *rows]))
    files = ["--csv", tmp_path / "out.csv", "--plot", tmp_path / "out.png"]
    command = ["replay", tmp_path / "a.csv", "--json", "--height-m", 2, "--frame-s", 0.05, *files]
    result = CliRunner().invoke(build_app(), list(map(str, command)), catch_exceptions=False)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    counts = [1] * 10 + [0] * 5 + [1]
    assert [(line["frame"], line["count"]) for line in lines] == list(enumerate(counts))
    assert lines[0]["people"] == [{"id": 1, "x_m": 1, "y_m": 3, "range_m": 3, "speed_m_s": 0}]
    assert (lines[0]["at_least"], lines[10]["people"], lines[10]["at_least"]) == (True, [], False)
    assert memories[0][2:4] == (Mount(height_m=2), None)
    with (tmp_path / "out.csv").open() as file:
        assert [int(row["count"]) for row in csv.DictReader(file)] == counts
    assert Image.open(tmp_path / "out.png").width == 1200


@dataclass
class Board:
    stop: threading.Event
    profile = STATED
    damaged_packets = {"cut": 2}  # noqa: RUF012

    def __iter__(self):
        for number in range(10**6):
            if self.stop.wait(0.05):
                return
            yield PointFrame(np.float32([[1, 3, 0, 0.5, 10]]), number, number / 20, time.time())


def test_a_port_with_only_damaged_packets_is_unknown_and_shows_the_damage(tmp_path):
    stop, (emulator, config) = threading.Event(), point_emulator(None, None, 1, 0)
    emulator.damage = lambda packet: packet[:-9]
    with emulator:
        source = emulator.settings(config).model_dump(mode="json", exclude_none=True) | {"silence_s": 20}
        with (
            TestSite(tmp_path, sensors={"hall": {"source": source}}) as site,
            Server(ConfigWatcher(site.path)) as server,
            ThreadPoolExecutor() as pool,
        ):
            pool.submit(server.run, stop), pool.submit(capture, load_site(site.path), "hall", stop)
            try:
                wait_for(lambda: site.metric("damaged_packets_total", sensor="hall", cause="cut"))
                (view,) = site.http.get("/api/sensors").json()["sensors"]
                assert view["count"] is None and not view["connected"]
            finally:
                stop.set()


def test_a_board_is_streamed_shown_logged_and_labelled(memories, tmp_path, monkeypatch):
    stop = threading.Event()
    monkeypatch.setattr("edge.capture.loop.open_source", lambda *_: nullcontext(Board(stop)))
    sensors = {"hall": {"source": {"type": "simulator"}, "mount": {"height_m": 2.5}}}
    with (
        TestSite(tmp_path, sensors=sensors) as site,
        Server(ConfigWatcher(site.path)) as server,
        ThreadPoolExecutor() as pool,
    ):
        jobs = pool.submit(server.run, stop), pool.submit(capture, load_site(site.path), "hall", stop)
        try:
            wait_for(lambda: site.metric("people", sensor="hall") and site.metric("frames_counted_total") > 5)
            assert site.metric("damaged_packets_total", sensor="hall", cause="cut") == 2
            assert site.metric(
                "model_info", sensor="hall", model=load_counting_model().for_profile(STATED).card.identity
            )
            with Subscriber(site.settings["counts"]) as reader:
                assert wait_for(lambda: reader.follow_counts().receive(30).people)[0].y_m == 3
            view = wait_for(
                lambda: [s for s in site.http.get("/api/sensors").json()["sensors"] if s["count"]]
            )[0]
            assert (view["people"][0]["x_m"], view["at_least"]) == (1, True)
            maps = wait_for(lambda: site.http.get("/api/maps?sensor=hall").json())
            assert site.http.post("/api/corrections", json={"sensor": "hall", "count": 2}).is_success
            folder = ClipFolder(tmp_path / "log")
            clip = folder.read(folder.clips()[0].id)
            assert site.http.get(f"/api/clips/{clip.info.id}").json()["maps"]["view"] == "above"
        finally:
            stop.set()
        for job in jobs:
            job.result(30)
    mount = Mount(height_m=2.5, tilt_deg=15)
    assert memories[0] == (STATED, (), mount, STATED.bounds, None)
    assert (clip.info.profile, clip.info.mount, folder.labelled([clip.info])) == (STATED, mount, [True])
    assert all(step.points.tolist() == [[1, 3, 0, 0.5, 10]] * step.frames for step in clip.steps())
    pixels = np.frombuffer(base64.b64decode(maps["frames"][0]), np.uint8).reshape(2, 48, 48)
    assert np.argwhere(pixels).tolist() == [[0, int((1 + 5) * 4.8), int(3 * np.cos(np.radians(15)) * 4.8)]]


def test_a_point_sensor_that_is_left_nothing_to_watch_is_refused():
    room = simulate_points(STATED, 1, 0, 1)
    with pytest.raises(RadarEdgeError, match="to watch"):
        list(replay(room, load_counting_model(), ReplayOptions(max_range_m=3, excluded_ranges_m=[(0, 3)])))
