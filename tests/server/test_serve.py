"""capture, serve and run as the processes that users start."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import msgspec
import psutil
import pytest

from edge import open_recording
from edge.counting import load_counting_model
from edge.outputs.http import MAX_CONNECTIONS
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from edge.replay.playback import replay
from edge.simulation import WALKING, simulate_room
from edge.stream import Subscriber
from tests.sites import TestSite, free_ports, simulated, wait_for


def recorded(path, profile=REFERENCE_PROFILE, **source):
    write_recording(path, simulate_room(profile, 4, 1, 1, habits=WALKING))
    return {"source": {"type": "recording", "path": str(path), **source}}


def test_capture_may_start_first_and_a_recording_loses_no_frame(tmp_path):
    sensors = {"lobby": recorded(tmp_path / "a.mcap", realtime=False), "hall": {}}
    expected = [c.count.count for c in replay(open_recording(tmp_path / "a.mcap"), load_counting_model())]
    with TestSite(tmp_path, sensors=sensors) as site, Subscriber(site.settings["counts"]) as reader:
        early = site.start("capture")
        wait_for(lambda: "lobby:" in site.output())
        site.start("serve")
        assert early.wait(60) == 0
        wait_for(lambda: site.metric("sensor_unknown", sensor="lobby", reason="ended"))
        assert site.metric("frames_counted_total", sensor="lobby") == len(expected)
        assert site.metric("sensor_unknown", sensor="hall", reason="never_connected") == 1
        assert site.metric("people") is None
        assert reader.follow_counts("lobby").follow_rdis("lobby").receive(30).count is None
        assert site.start("capture").wait(60) == 0
        counts, shapes = [], set()
        while len(counts) < len(expected[::5]):
            message = reader.receive(30)
            if isinstance(message, tuple):
                shapes.add(message[1].values.shape)
            elif message.reason not in ("ended", "stale"):
                counts.append(message.count)
        assert (counts, shapes) == (expected[::5], {(3, 4, 64, 64)})


def test_a_killed_capture_reads_unknown_and_both_ends_recover(tmp_path):
    with TestSite(tmp_path, sensors={"lobby": simulated()}) as site:
        serve, capture = site.start("serve"), site.start("capture")
        wait_for(lambda: site.metric("people", sensor="lobby"))
        link = site.link("junk")
        wait_for(lambda: link.send([b"\xc1 not a message"]))
        wait_for(lambda: site.metric("messages_rejected_total", reason="malformed"))
        assert 0 < site.metric("confidence_ratio", sensor="lobby") <= 1
        assert abs(site.metric("last_frame_timestamp_seconds") - time.time()) < 30
        assert site.metric("model_info", sensor="lobby", model=load_counting_model().card.identity) == 1
        assert all(
            site.metric("stage_latency_seconds_count", stage=s) for s in ("dsp", "queue", "model", "total")
        )
        assert site.http.get("/healthz").is_success
        serve.kill()
        serve.wait()
        site.start("serve")
        wait_for(lambda: site.metric("people", sensor="lobby"))
        capture.kill()
        time.sleep(3)
        assert (site.metric("people"), site.metric("confidence_ratio"), site.metric("sensor_up")) == (
            None,
            None,
            0,
        )
        site.start("capture")
        wait_for(lambda: site.metric("people", sensor="lobby"))


def test_run_follows_its_file_restarts_capture_and_leaves_no_orphan(tmp_path):
    with TestSite(tmp_path, sensors={"a": simulated()}) as site:
        run = psutil.Process(site.start("run").pid)
        wait_for(lambda: site.metric("people", sensor="a"))
        (first,) = run.children()
        site.update(sensors={"a": simulated(), "-b c": recorded(tmp_path / "b.mcap", loop=True)})
        wait_for(lambda: site.metric("people", sensor="-b c"))
        site.path.write_text("sensors: [")
        wait_for(lambda: site.metric("config_refused"))
        site.update(sensors={"a": simulated()})
        wait_for(lambda: site.metric("sensor_up", sensor="-b c") is None and run.children() == [first])
        site.path.write_text("typo: 1")
        first.terminate()
        (second,) = wait_for(lambda: [child for child in run.children() if child != first])
        wait_for(lambda: site.metric("people", sensor="a"))
        run.kill()
        wait_for(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)


def test_run_alone_feeds_systemds_watchdog_and_stops_cleanly(tmp_path):
    site = TestSite(tmp_path, sensors={"a": simulated()})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, site:
        systemd.bind(address := str(tmp_path / "notify"))
        systemd.settimeout(30)
        run = site.start("run", env=os.environ | {"NOTIFY_SOCKET": address})
        assert [systemd.recv(99) for _ in range(2)] == [b"READY=1\nWATCHDOG=1"] * 2
        (capture,) = psutil.Process(run.pid).children()
        assert "NOTIFY_SOCKET" not in capture.environ()
        run.terminate()
        assert run.wait(30) == 0


@pytest.mark.parametrize("which", ["stream", "counts", "http"])
def test_a_busy_port_is_named(radaredge, tmp_path, which):
    with socket.create_server(("127.0.0.1", 0)) as busy, TestSite(tmp_path) as site:
        port = busy.getsockname()[1]
        site.update(**{which: {"port": port} if which == "http" else f"tcp://127.0.0.1:{port}"})
        (line,) = radaredge("serve", "-c", site.path, fails=True).stderr.splitlines()
        assert str(port) in line
        assert "in use" in line


def test_an_ipc_address_never_replaces_a_file(radaredge, tmp_path):
    with TestSite(tmp_path, stream="ipc://notes.txt") as site:
        (tmp_path / "notes.txt").write_text("mine")
        assert "in use" in radaredge("serve", "-c", site.path, fails=True).stderr
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_idle_connections_do_not_lock_out_health_checks(tmp_path):
    with TestSite(tmp_path) as site, ExitStack() as idle:
        site.start("serve")
        for _ in range(MAX_CONNECTIONS):
            last = idle.enter_context(socket.create_connection(("127.0.0.1", site.port), timeout=60))
        assert last.recv(1) == b""
        assert site.http.get("/healthz").is_success


def test_doctor_finds_what_would_stop_run(radaredge, tmp_path):
    with TestSite(tmp_path, sensors={"a": simulated() | {"max_range_m": 0.1}}) as site:
        site.update(
            counts=site.settings["stream"],
            http={"port": site.port, "tls_certificate": "cert.pem", "tls_key": "key.pem"},
            mqtt={
                "host": "127.0.0.1",
                "port": free_ports(1)[0],
                "username": "u",
                "password_file": "password.txt",
            },
            uplink={"address": "tcp://127.0.0.1:1", "keys": "absent"},
        )
        report = radaredge("doctor", "-c", site.path, fails=True).stdout
    assert all(cause in report for cause in ("in use", "cert.pem", "password.txt", "server.key", "to watch"))


def test_an_uncovered_profile_stops_run_and_capture_with_the_cause(radaredge, tmp_path):
    wide = msgspec.structs.replace(REFERENCE_PROFILE, bandwidth_hz=5.5e9)
    with TestSite(tmp_path, sensors={"a": recorded(tmp_path / "a.mcap", wide)}) as site:
        (line,) = radaredge("run", "-c", site.path, fails=True).stderr.splitlines()
        assert "does not cover" in line
        site.start("serve")
        assert "does not cover" in radaredge("capture", "-c", site.path, fails=True).stderr
        assert site.metric("people") is None


def test_the_demo_counts_prints_its_address_and_leaves_nothing(radaredge, tmp_path):
    (port,) = free_ports(1)
    result = radaredge("demo", "--seconds", 3, "--port", port, cwd=tmp_path)
    assert "simulated 1" in result.stdout.splitlines()[-1]
    assert "occupied" in result.stdout.splitlines()[-1]
    assert f"http://127.0.0.1:{port}" in result.stderr
    assert not list(tmp_path.iterdir())


def test_help_loads_no_heavy_library():
    code = "import sys; from edge.cli.app import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "torch", "onnxruntime", "pydantic", "scipy"} & set(loaded)
