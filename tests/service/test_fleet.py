"""A sensor that counts by itself, and the site's server."""

import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import zmq

from edge.clips import FrameLog, FrameLogSettings
from edge.config.site import UplinkSettings
from edge.counting import Count
from edge.outputs.result import Result
from edge.outputs.uplink import TICK_S, Uplink
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.server.clip_inbox import ClipInbox
from edge.server.intake import Intake
from edge.server.models import SITE, ServingModels
from edge.server.roster import Roster
from edge.server.running_site import RunningSite
from edge.server.sensor import SensorSetup
from edge.stream import Subscriber, sockets
from edge.stream.keys import KeyFolder
from edge.stream.messages import MessageError
from tests.sites import TestSite, simulated, wait_for, walker_rdis


def test_a_clip_and_maps_cross_a_lossy_link_within_50_kbit_s(tmp_path, monkeypatch):
    clock, sent_bytes = [time.monotonic()], []
    monkeypatch.setattr(
        "edge.outputs.uplink.time", SimpleNamespace(monotonic=lambda: clock[0], time=time.time)
    )
    with ExitStack() as stack:
        context, models = zmq.Context(), ServingModels({SITE: None}, "cpu")
        stack.callback(context.destroy, linger=0)
        quiet = {"clips_per_hour": 0, "samples_per_hour": 0}
        local, server = (
            RunningSite(
                Roster({"lobby": SensorSetup()}),
                models,
                FrameLog(FrameLogSettings(folder=tmp_path / name, **quiet)),
            )
            for name in ("local", "server")
        )
        stack.callback(local.frame_log.close)
        stack.callback(server.frame_log.close)
        address = f"ipc://{tmp_path}/up"
        intake, inbox = (
            Intake(sockets.bind(context, zmq.ROUTER, address), server.roster),
            ClipInbox(server.frame_log),
        )
        intake.on_chunk = inbox.add
        uplink, sensor = Uplink(context, UplinkSettings(address=address), local), local.roster.get("lobby")
        link = uplink._reporters["lobby"].link
        real_send = link.send

        def lossy_send(parts):
            sent_bytes.append(sum(map(len, parts)) + 200)
            return len(sent_bytes) % 17 == 0 or real_send(parts)

        monkeypatch.setattr(link, "send", lossy_send)
        sensor.begin("s")
        for rdi in walker_rdis()[:20]:
            local.frame_log.observe("lobby", REFERENCE_PROFILE, rdi, Count(1, 0.9), "m")
        sensor.latest = SimpleNamespace(
            header=SimpleNamespace(profile=REFERENCE_PROFILE), step=walker_rdis()[19]
        )

        def tick():
            clock[0] += TICK_S
            sensor.hear(b"", time.time())
            sensor.last_result = Result("lobby", Count(1 + len(sent_bytes) % 2, 0.9), "m")  # always changing
            uplink.tick()
            intake.socket.poll(5)
            intake.read()
            inbox.store_whole_clips()
            return server.maps("lobby")

        header, pixels = wait_for(tick)
        assert len(pixels) == 2 * header.rows * header.columns
        assert server.correct("lobby", 3).count == 3
        started_s, _ = clock[0], sent_bytes.clear()
        while not server.frame_log.folder.clips():
            tick()
            assert clock[0] - started_s < 1000
        (clip,) = server.frame_log.folder.clips()
        (original,) = local.frame_log.folder.clips()
        assert server.frame_log.folder.read(clip.id).frames == local.frame_log.folder.read(original.id).frames
        assert 8 * sum(sent_bytes) / (clock[0] - started_s) < 50_000


def test_a_chunk_past_the_limit_is_refused():
    with pytest.raises(MessageError, match="limit"):
        ClipInbox(None).add(None, SimpleNamespace(offset_bytes=0, size_bytes=10**9), b"x")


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
