"""A sensor that counts by itself, and the site's server."""

import errno
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import zmq

from edge.clips import FrameLog, FrameLogSettings
from edge.config.site import UplinkSettings
from edge.counting import Count
from edge.errors import RadarEdgeError
from edge.outputs.result import Result
from edge.outputs.uplink import TICK_S, Uplink
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.server.fleet import ClipInbox
from edge.server.intake import Intake
from edge.server.models import SITE, ServingModels
from edge.server.roster import Roster
from edge.server.running_site import RunningSite
from edge.server.setup import SensorSetup
from edge.stream import Subscriber, sockets
from edge.stream.keys import KeyFolder
from edge.stream.link import Link
from edge.stream.messages import MessageError
from tests.sites import TestSite, simulated, wait_for, walker_rdis


class Fleet:
    """A sensor and its server, ticked by hand over a link that loses one message in 17."""

    def __init__(self, stack, folder, monkeypatch):
        self.clock_s, self.sent_bytes = time.monotonic(), []
        clock = SimpleNamespace(monotonic=lambda: self.clock_s, time=time.time)
        monkeypatch.setattr("edge.outputs.uplink.time", clock)
        monkeypatch.setattr("edge.stream.outgoing.time", clock)
        real_send = Link.send

        def lossy_send(link, parts):
            self.sent_bytes.append(sum(map(len, parts)) + 200)
            return len(self.sent_bytes) % 17 == 0 or real_send(link, parts)

        monkeypatch.setattr(Link, "send", lossy_send)
        self.context, models = zmq.Context(), ServingModels({SITE: None}, "cpu")
        stack.callback(self.context.destroy, linger=0)

        def site(name):
            settings = FrameLogSettings(folder=folder / name, clips_per_hour=0, samples_per_hour=0)
            log = stack.enter_context(closing(FrameLog(settings)))
            return RunningSite(Roster({"lobby": SensorSetup()}), models, log, None)

        self.local, self.server = site("local"), site("server")
        self.address = f"ipc://{folder}/up"
        self.intake = Intake(sockets.bind(self.context, zmq.ROUTER, self.address), self.server.roster)
        self.intake.frame_log = self.server.frame_log
        self.sensor = self.local.roster.get("lobby")
        self.sensor.begin("s")
        self.sensor.latest = SimpleNamespace(
            header=SimpleNamespace(profile=REFERENCE_PROFILE), step=walker_rdis()[0]
        )
        self.uplink = Uplink(self.context, UplinkSettings(address=self.address), self.local)
        wait_for(lambda: self.tick() or self.server.results()[0].connected)

    def see(self):
        for rdi in walker_rdis()[:20:5]:
            rdi = replace(rdi, utc_s=time.time() - 2 + rdi.time_s)
            self.local.frame_log.observe("lobby", REFERENCE_PROFILE, rdi, Count(1, 0.9), "m")

    def restart_uplink(self):
        self.uplink.close()
        self.server.roster.get("lobby").ended = True
        self.uplink = Uplink(self.context, UplinkSettings(address=self.address), self.local)

    def tick(self):
        self.clock_s += TICK_S
        self.sensor.hear(b"", time.time())
        self.sensor.last_result = Result(
            "lobby", Count(1 + len(self.sent_bytes) % 2, 0.9), "m"
        )  # always changing
        self.uplink.tick()
        self.intake.socket.poll(5)
        self.intake.read()
        self.server.pass_on_erasures()
        self.server.maps("lobby")

    def until(self, condition):
        for _ in range(5000):
            self.tick()
            if condition():
                return
        pytest.fail("the condition never held")

    def correct(self, count):
        with ThreadPoolExecutor(1) as pool:
            self.until((label := pool.submit(self.server.correct, "lobby", count)).done)
        return label.result()

    def owed(self):
        return [path for path in (self.local.frame_log.path / "outbox").rglob("*") if path.is_file()]


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    with ExitStack() as stack:
        yield Fleet(stack, tmp_path, monkeypatch)


def test_a_clip_and_maps_cross_a_lossy_link_within_50_kbit_s(fleet):
    local, server = fleet.local.frame_log.folder, fleet.server.frame_log.folder
    fleet.until(lambda: fleet.server.maps("lobby"))
    header, pixels = fleet.server.maps("lobby")
    assert len(pixels) == 2 * header.rows * header.columns
    fleet.see()
    assert fleet.correct(3).count == 3
    started_s, _ = fleet.clock_s, fleet.sent_bytes.clear()
    fleet.until(server.clips)
    (clip,), (original,) = server.clips(), local.clips()
    assert server.read(clip.id).frames == local.read(original.id).frames
    assert 8 * sum(fleet.sent_bytes) / (fleet.clock_s - started_s) < 50_000


def test_a_correction_fails_if_the_sensor_kept_no_frames(fleet):
    with pytest.raises(RadarEdgeError, match="lobby kept no frames"):
        fleet.correct(3)
    assert not fleet.server.frame_log.labels.active()


def test_a_correction_outlasts_a_lost_request_a_restart_and_a_full_disk(fleet, monkeypatch):
    folder, real_reply, lost, failures = fleet.server.frame_log.folder, fleet.intake.reply, [], []

    def lose_the_first_request(peer, encoded):
        return lost.append(encoded) if b"clip" in encoded and not lost else real_reply(peer, encoded)

    def no_space(data):
        failures.append(data)
        raise OSError(errno.ENOSPC, "No space left on device")

    fleet.intake.reply = lose_the_first_request
    fleet.see()
    fleet.correct(3)
    fleet.restart_uplink()
    with monkeypatch.context() as patch:
        patch.setattr(folder, "save", no_space)
        fleet.until(lambda: len(failures) == 2)
    assert lost and fleet.owed() and not folder.clips()
    fleet.until(lambda: not fleet.owed())
    assert folder.labelled(folder.clips()) == [True]


def test_erasing_on_the_server_reaches_a_sensor_that_was_away(fleet):
    local = fleet.local.frame_log
    fleet.see()
    local.keep_recent("lobby").result(60)
    fleet.server.frame_log.folder.erase("kitchen", 0, math.inf)
    fleet.server.frame_log.folder.erase(None, 0, 1000)
    fleet.until(lambda: local.labels.erasures("lobby"))
    assert local.labels.erasures("lobby") == [(0, 1000)] and local.folder.clips()
    fleet.server.frame_log.folder.erase("lobby", 0, math.inf)
    fleet.restart_uplink()
    fleet.until(lambda: len(local.labels.erasures("lobby")) == 2)
    assert not local.folder.clips()


def test_a_clip_starts_again_when_the_server_has_lost_its_first_half(fleet):
    fleet.see()
    fleet.correct(3)
    sensor = fleet.server.roster.get("lobby")
    fleet.until(lambda: len(sensor.inbox._data) > 5000)
    sensor.inbox = ClipInbox()
    fleet.until(lambda: not fleet.owed())
    assert len(fleet.server.frame_log.folder.clips()) == 1


def test_a_chunk_past_the_limit_is_refused():
    with pytest.raises(MessageError, match="limit"):
        ClipInbox().add(SimpleNamespace(offset_bytes=0, size_bytes=10**9), b"x", None, 0)


def test_the_sites_server_shows_a_sensor_that_counts_by_itself(tmp_path):
    keys = KeyFolder(tmp_path / "keys")
    keys.create()
    keys.add("sensors", "lobby")
    keys.add("readers", "panel")
    with TestSite(tmp_path / "server", keys=str(keys.path), sensors={"lobby": {}}) as server:
        server.http.headers["authorization"] = f"Bearer {keys.token('read-only')}"
        uplink = {"address": server.settings["stream"], "keys": str(keys.path)}
        with TestSite(tmp_path / "sensor", sensors={"lobby": simulated()}, uplink=uplink) as sensor:
            sensor.start("serve")
            capture = sensor.start("capture")
            server.start("serve")
            wait_for(
                lambda: server.metric("people", sensor="lobby") and server.metric("frames_counted_total")
            )
            with Subscriber(server.settings["counts"], keys.path, "panel") as reader:
                assert reader.follow_counts().receive(30).occupied
            capture.kill()
            time.sleep(3)
            assert (server.metric("people"), server.metric("sensor_up")) == (None, 0)
