import asyncio
import shutil
import ssl
import stat
import time

import httpx
import pytest
import zmq
from starlette.responses import PlainTextResponse

from edge.errors import RadarEdgeError
from edge.outputs.http_guard import Guard, Tokens, read_tokens, usable_tokens
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.stream import StepSender, Subscriber, sockets
from edge.stream.keys import KeyFolder
from tests.sites import TestSite, simulated, wait_for, walker_rdis


@pytest.fixture(scope="module")
def site(tmp_path_factory, radaredge):
    folder = tmp_path_factory.mktemp("secure")
    radaredge("keys", folder / "keys", "--sensor", "lobby", "--sensor", "hall", "--reader", "panel")
    stranger = KeyFolder(folder / "stranger")
    stranger.add("sensors", "lobby")
    stranger.add("readers", "panel")
    shutil.copy(folder / "keys/server.key", stranger.path)
    with TestSite(folder, keys="keys") as site:
        site.keys = KeyFolder(folder / "keys")
        site.http.headers["authorization"] = f"Bearer {site.keys.token('read-only')}"
        site.start("serve")
        yield site
        for secret in (
            site.keys.token("operator"),
            site.keys.token("read-only"),
            site.keys.server_secret().decode(),
        ):
            assert secret not in site.output()


def answered(link, seconds):
    sender, deadline = StepSender(link, REFERENCE_PROFILE, live=True), time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            sender.offer(walker_rdis()[0])
            if sender.exchange(0.05):
                return True
        return False
    finally:
        sender.end()


def test_secrets_are_owner_only_and_made_once(site, radaredge):
    files = [path for path in site.keys.path.rglob("*") if path.is_file()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    before = [path.read_bytes() for path in files]
    radaredge("keys", site.keys.path, "--sensor", "lobby")
    assert [path.read_bytes() for path in files] == before


def test_only_a_known_key_publishes_and_only_under_its_own_name(site, tmp_path):
    assert not answered(site.link("lobby"), 1)
    assert not answered(site.link("lobby", site.folder / "stranger"), 1)
    assert site.metric("frames_received_total", sensor="lobby") is None
    thief = site.link("hall", site.keys.path)
    thief.sensor = "lobby"
    with pytest.raises(RadarEdgeError, match="may not use that name"):
        answered(thief, 30)
    assert site.metric("frames_received_total", sensor="lobby") is None
    assert answered(site.link("lobby", site.keys.path), 30)


def test_only_a_readers_key_reads(site, tmp_path):
    assert answered(site.link("hall", site.keys.path), 30)
    sensor_as_reader = shutil.copytree(site.keys.path, tmp_path / "keys")
    shutil.copy(sensor_as_reader / "sensors/hall.secret", sensor_as_reader / "readers/panel.secret")
    address = site.settings["counts"]
    outsiders = [
        Subscriber(address, keys, "panel") for keys in (None, site.folder / "stranger", sensor_as_reader)
    ]
    for outsider in outsiders:
        outsider.follow_counts()
    with Subscriber(address, site.keys.path, "panel") as reader:
        assert reader.follow_counts("hall").receive(30).sensor == "hall"
    for outsider in outsiders:
        with outsider:
            assert outsider.receive(0.5) is None


def test_keys_are_added_and_revoked_while_serve_runs(site, radaredge, tmp_path):
    radaredge("keys", site.keys.path, "--sensor", "new", "--reader", "guest")
    copied = shutil.copytree(site.keys.path, tmp_path / "keys")
    link, address = site.link("new", copied), site.settings["counts"]
    assert answered(link, 30)
    with Subscriber(address, copied, "guest") as guest, Subscriber(address, copied, "panel") as panel:
        assert guest.follow_counts().receive(30)
        radaredge("keys", site.keys.path, "--revoke", "new", "--revoke", "guest")
        wait_for(lambda: guest.receive(2) is None)
        assert panel.follow_counts().receive(30)
        assert guest.receive(1) is None
    with pytest.raises(RadarEdgeError, match="may not use that name"):
        answered(link, 30)
    assert answered(site.link("lobby", copied), 30)


def test_http_without_the_token_gets_nothing_but_health(site):
    with httpx.Client(base_url=site.url, trust_env=False) as anyone:
        assert [anyone.get(path).text for path in ("/healthz", "/readyz")] == ["ok\n"] * 2
        for path in ("/", "/metrics", "/api/sensors", "/healthz/../metrics", "/absent"):
            assert anyone.get(path).status_code == 401
            assert anyone.get(path, headers={"authorization": "Bearer wrong"}).status_code == 401
        assert anyone.get("/metrics", auth=("anyone", site.keys.token("operator"))).is_success


def test_run_works_with_keys_and_tls(tmp_path, certificate, site):
    with TestSite(tmp_path, keys=str(site.keys.path), sensors={"lobby": simulated()}) as secure:
        tls = {"tls_certificate": str(certificate[0]), "tls_key": str(certificate[1])}
        secure.update(http={"port": secure.port, **tls})
        trust = ssl.create_default_context(cafile=certificate[0])
        url = f"https://localhost:{secure.port}"
        secure.http = httpx.Client(base_url=url, verify=trust, headers=site.http.headers, trust_env=False)
        secure.start("run")
        wait_for(lambda: secure.metric("people", sensor="lobby"))


def test_a_deleted_token_stops_working_and_a_lost_secret_is_explained(tmp_path):
    keys = KeyFolder(tmp_path)
    keys.create()
    before = read_tokens(keys)
    (tmp_path / "operator.token").unlink()
    after = usable_tokens(keys)
    assert (after.operator == before.operator, after.read_only == before.read_only) == (False, True)
    (tmp_path / "server.secret").unlink()
    with pytest.raises(RadarEdgeError, match=r"delete server\.key"):
        keys.create()


def test_a_socket_off_loopback_needs_keys():
    # There is no context, so nothing could be opened even if the guard failed.
    with pytest.raises(RadarEdgeError, match="needs keys"):
        sockets.bind(None, zmq.ROUTER, "tcp://*:5555")
    with pytest.raises(RadarEdgeError, match="needs keys"):
        sockets.connect(None, zmq.DEALER, "tcp://server.invalid:5555", None, "sensors", "a")


def guarded(method, tokens=None, **request):
    transport = httpx.ASGITransport(Guard(PlainTextResponse("passed"), tokens, ["Radar.example"]))
    client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1:8060")
    return asyncio.run(client.request(method, "/api", **request)).status_code


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("[::1]:1", 200),
        ("radar.example", 200),
        ("127.0.0.1.rebound.example", 421),
        ("[", 421),
    ],
)
def test_a_rebound_name_is_refused(host, status):
    assert guarded("GET", headers={"host": host}) == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"origin": "http://127.0.0.1:8060"}, 200),
        ({"origin": "https://proxy.example", "sec-fetch-site": "same-origin"}, 200),
        ({"origin": "http://127.0.0.1:9999"}, 403),
        ({"origin": "http://127.0.0.1:9999", "sec-fetch-site": "same-site"}, 403),
        ({"origin": "null"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"content-length": "20000"}, 413),
        ({"transfer-encoding": "chunked"}, 411),
    ],
)
def test_writes_from_other_sites_and_large_ones_are_refused(headers, status):
    assert guarded("POST", json={}, headers=headers) == status


def test_the_read_only_token_cannot_write():
    tokens = Tokens("o" * 20, "r" * 20)
    statuses = [guarded("POST", tokens, json={}, auth=("", letter * 20)) for letter in "orx"]
    assert statuses == [200, 403, 401]
