"""Against a real Mosquitto."""

import getpass
import json
import os
import select
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, closing

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge.config.site import MqttSettings
from edge.counting import Count
from edge.errors import RadarEdgeError
from edge.outputs import mqtt
from edge.outputs.mqtt import MqttBridge
from edge.outputs.mqtt_client import check_broker
from edge.outputs.mqtt_topics import slug
from edge.outputs.result import Result
from edge.rooms.state import RoomState, ZoneState
from tests.sites import TestSite, free_ports, simulated, wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="install mosquitto")


class Broker:
    """It has an open port for the observer, and one that needs TLS and a password."""

    def __init__(self, folder, certificate):
        self.port, self.tls_port = free_ports(2)
        self.messages, self.latest, self.payloads = [], {}, defaultdict(set)
        passwords, self._config = folder / "passwords", folder / "mosquitto.conf"
        subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "radar", "s3cret"], check=True)
        self._config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
            f"listener {self.tls_port} 127.0.0.1\npassword_file {passwords}\n"
            f"certfile {certificate[0]}\nkeyfile {certificate[1]}\n"
        )
        self.start()
        self.observer = Client(CallbackAPIVersion.VERSION2)
        self.observer.on_connect = lambda client, *_: client.subscribe("#")
        self.observer.on_message = self._note
        self.observer.reconnect_delay_set(1, 1)
        self.observer.connect("127.0.0.1", self.port)
        self.observer.loop_start()

    def start(self):
        self._process = subprocess.Popen([MOSQUITTO, "-c", self._config], stderr=subprocess.DEVNULL)
        wait_for(self._listens)

    def kill(self):
        self._process.kill()
        self._process.wait()
        self.latest.clear()

    def says(self, topic, payload):
        return self.latest.get(f"radaredge/{topic}") == payload

    def retained(self):
        """What a subscriber that comes now is told."""
        found, client = {}, Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _c, _d, m: found.update(
            {m.topic: m.payload.decode()} if m.retain or m.topic == "end" else {}
        )
        client.connect("127.0.0.1", self.port)
        client.subscribe([("radaredge/#", 0), ("end", 0)])
        client.publish("end", "now")
        while "end" not in found:
            client.loop()
        client.disconnect()
        return found

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.tls_port)) == 0

    def _note(self, _client, _data, message):
        self.messages.append(message.topic)
        self.latest[message.topic] = message.payload.decode()
        self.payloads[message.topic].add(message.payload.decode())


@pytest.fixture
def broker(tmp_path, certificate):
    broker = Broker(tmp_path, certificate)
    yield broker
    broker.observer.disconnect()  # or its loop sleeps for a second first
    broker.observer.loop_stop()
    broker.kill()


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(mqtt, "REFRESH_S", 0.2)
    monkeypatch.setattr(mqtt, "EXPIRY_S", 2)


@pytest.fixture
def start_site(broker):
    """Starts a bridge whose sensors have these counts."""
    with ExitStack() as stack:

        def start(counts, **settings):
            statuses = [Result(name, Count(count, 0.9), "m") for name, count in counts.items()]
            settings = MqttSettings(**{"host": "127.0.0.1", "port": broker.port} | settings)
            return stack.enter_context(closing(MqttBridge(settings, lambda: statuses)))

        yield start


def sync_until(condition, *bridges):
    wait_for(lambda: any(bridge.sync() for bridge in bridges) or condition())


def sync_for(seconds, *bridges):
    end_s = time.monotonic() + seconds
    sync_until(lambda: time.monotonic() > end_s, *bridges)


def test_discovery_changes_removal_and_a_home_assistant_restart(broker, monkeypatch):
    monkeypatch.setattr(mqtt, "REFRESH_S", 1000)
    name = "Büro/#+ <b>"
    base = f"radaredge/{slug(name)}"
    statuses = [Result(name, Count(2, 0.9), "m")]
    with closing(MqttBridge(MqttSettings(host="127.0.0.1", port=broker.port), lambda: statuses)) as bridge:

        def until(condition):
            wait_for(lambda: bridge.sync() or condition())

        until(lambda: broker.says("status", "online"))
        configs = {
            topic: json.loads(text) for topic, text in broker.latest.items() if topic.endswith("/config")
        }
        assert sorted(topic.split("/")[1] for topic in configs) == ["binary_sensor", "sensor"]
        assert {config["device"]["name"] for config in configs.values()} == {name}
        assert {broker.latest[config["state_topic"]] for config in configs.values()} == {"2", "ON"}
        assert {broker.latest[a["topic"]] for c in configs.values() for a in c["availability"]} == {"online"}
        broker.messages.clear()
        statuses[0] = Result(name, Count(3, 0.8), "m")
        until(lambda: broker.latest[f"{base}/count"] == "3")
        assert broker.messages == [f"{base}/count"]
        broker.observer.publish("homeassistant/status", "online")
        until(lambda: set(configs) <= set(broker.messages))
        statuses.clear()
        until(lambda: not any(broker.latest[topic] for topic in (*configs, f"{base}/count")))
    wait_for(lambda: broker.says("status", "offline"))


def test_home_assistants_birth_is_heard_under_any_discovery_prefix(broker, start_site):
    site, topic = start_site({"hall": 1}, discovery_prefix="ha"), "ha/sensor/radaredge_hall/count/config"
    sync_until(lambda: broker.says("status", "online"), site)
    broker.messages.clear()
    broker.observer.publish("homeassistant/status", "online")
    sync_until(lambda: topic in broker.messages, site)


def test_a_count_stays_retained_only_while_it_is_refreshed(broker, quick, start_site):
    broker.observer.publish("radaredge/gone/count", "5", qos=1, retain=True).wait_for_publish()
    site = start_site({"hall": 2})
    sync_for(3.5, site)
    assert broker.retained()["radaredge/hall/count"] == "2"
    sync_until(lambda: "radaredge/gone/count" not in broker.retained(), site)
    wait_for(lambda: not any("/hall/" in topic for topic in broker.retained()))


def test_two_sites_with_default_settings_leave_each_other_alone(broker, quick, start_site):
    first = start_site({"hall": 2})
    sync_until(lambda: broker.says("hall/count", "2"), first)
    second = start_site({"lobby": 3})
    sync_until(lambda: broker.says("lobby/count", "3"), first, second)
    broker.payloads.clear()
    sync_for(3, first, second)
    assert broker.payloads["radaredge/hall/count"] == {"2"}
    assert broker.payloads["radaredge/lobby/count"] == {"3"}
    assert "radaredge/status" not in broker.payloads

    second._client.loop_stop()
    second._client.socket().close()  # as SIGKILL would
    sync_until(lambda: "None" in broker.payloads["radaredge/lobby/count"], first)
    assert broker.payloads["radaredge/status"] == {"offline", "online"}
    assert broker.says("status", "online") and broker.says("hall/count", "2")


def test_a_name_that_two_sites_use_reads_unknown_until_one_is_gone(broker, quick, start_site, caplog):
    first, second = start_site({"hall": 2, "office": 1}), start_site({"hall": 5})
    sync_until(lambda: caplog.text.count("also publishes radaredge/hall") == 2, first, second)
    sync_for(0.5, first, second)
    assert broker.says("hall/count", "None") and broker.says("office/count", "1")
    sync_until(lambda: broker.says("hall/count", "2"), first)


class OldBroker(socketserver.BaseRequestHandler):
    """Refuses MQTT 5 as the 3.1.1 standard says, and passes the rest on to Mosquitto."""

    def handle(self):
        hello = self.request.recv(4096)
        if hello.partition(b"MQTT")[2][0] == 5:
            return self.request.sendall(bytes([0x20, 2, 0, 1]))
        with socket.create_connection(("127.0.0.1", self.server.broker_port)) as real:
            real.sendall(hello)
            other = {real: self.request, self.request: real}
            while data := (ready := select.select(other, [], [])[0][0]).recv(4096):
                other[ready].sendall(data)
        return None


def test_a_broker_without_mqtt_5_gets_counts_but_retains_none(broker, quick, start_site):
    broker.observer.publish("radaredge/hall/count", "5", qos=1, retain=True).wait_for_publish()
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), OldBroker) as old:
        old.broker_port, old.daemon_threads, port = broker.port, True, old.server_address[1]
        threading.Thread(target=old.serve_forever, daemon=True).start()
        assert "accepts" in check_broker(MqttSettings(host="127.0.0.1", port=port))
        site = start_site({"hall": 2}, port=port)
        sync_until(lambda: broker.says("hall/count", "2"), site)
        assert "radaredge/hall/count" not in broker.retained()
        broker.latest.clear()
        sync_until(lambda: broker.says("hall/count", "2"), site)
        old.shutdown()


@pytest.mark.parametrize(
    ("settings", "tls"),
    [
        ({"host": "broker.example", "password": "x"}, True),
        ({"host": "192.0.2.1", "password_file": "password.txt"}, True),
        ({"host": "broker.example", "password": "x", "tls": False}, False),
        ({"host": "broker.example"}, False),
        ({"host": "localhost", "password": "x"}, False),
    ],
)
def test_tls_is_the_default_for_a_password_that_leaves_the_machine(settings, tls):
    settings = MqttSettings(username="radar", **settings)
    assert (bool(settings.tls_context()), settings.address[1]) == (tls, 8883 if tls else 1883)


def test_a_plain_broker_on_another_machine_is_not_sent_the_password(broker, monkeypatch):
    monkeypatch.setattr("edge.config.site.is_loopback", lambda host: False)
    with pytest.raises(RadarEdgeError, match="TLS is on to protect the password"):
        check_broker(MqttSettings(host="127.0.0.1", port=broker.port, username="radar", password="s3cret"))


def test_doctor_logs_in_to_the_broker_and_publishes_nothing(radaredge, broker, certificate, tmp_path):
    good = {"host": "localhost", "port": broker.tls_port, "username": "radar", "password": "s3cret"}
    good |= {"tls": True, "ca_certificate": str(certificate[0])}
    with TestSite(tmp_path, mqtt=good) as site:
        assert "accepts the login, over TLS" in radaredge("doctor", "-c", site.path).stdout
        site.update(mqtt=good | {"password": "wrong"})
        assert "refused the login" in radaredge("doctor", "-c", site.path, fails=True).stdout
    for change, cause in [
        ({"port": free_ports(1)[0]}, "Cannot connect"),
        ({"ca_certificate": None}, "certificate"),
        ({"tls": False, "ca_certificate": None}, "does not answer"),
    ]:
        with pytest.raises(RadarEdgeError, match=cause):
            check_broker(MqttSettings(**good | change))
    assert not broker.messages


def test_a_stop_withdraws_the_retained_counts(broker):
    statuses = [Result("hall", Count(0, 0.9), "m")]

    def state():
        return [broker.latest.get(f"radaredge/hall/{key}") for key in ("count", "occupancy", "availability")]

    with closing(MqttBridge(MqttSettings(host="127.0.0.1", port=broker.port), lambda: statuses)) as bridge:
        wait_for(lambda: bridge.sync() or broker.says("status", "online"))
        assert state() == ["0", "OFF", "online"]
    wait_for(lambda: broker.says("status", "offline"))
    assert state() == ["None", "None", "offline"]


@pytest.mark.parametrize(
    ("password", "trusted", "complaint"),
    [("s3cret", True, None), ("wrong", True, "password"), ("s3cret", False, "not trusted")],
)
def test_tls_and_credentials(broker, certificate, caplog, password, trusted, complaint):
    login = {"username": "radar", "password": password, "ca_certificate": certificate[0] if trusted else None}
    with closing(
        MqttBridge(MqttSettings(host="localhost", port=broker.tls_port, tls=True, **login), list)
    ) as bridge:
        wait_for(lambda: complaint in caplog.text if complaint else bridge.connected)
        assert bridge.connected == (complaint is None)
    assert password not in caplog.text


def test_capture_serve_and_the_broker_die_and_recover_in_any_order(broker, tmp_path):
    def occupied():
        online = broker.says("status", "online") and broker.says("lobby/availability", "online")
        return online and broker.says("lobby/occupancy", "ON")

    with TestSite(
        tmp_path, sensors={"lobby": simulated()}, mqtt={"host": "127.0.0.1", "port": broker.port}
    ) as site:
        serve, capture = site.start("serve"), site.start("capture")
        wait_for(occupied)
        broker.kill()
        wait_for(lambda: site.metric("mqtt_connected") == 0)
        counted = site.metric("frames_counted_total")
        wait_for(lambda: site.metric("frames_counted_total") > counted + 5 and site.metric("people"))
        broker.start()
        wait_for(occupied)
        assert any(topic.endswith("/config") for topic in broker.latest)
        capture.kill()
        time.sleep(3)
        assert broker.says("lobby/availability", "offline")
        assert broker.says("lobby/count", "None")
        assert broker.says("lobby/occupancy", "None")
        serve.kill()
        wait_for(lambda: broker.says("status", "offline"))
        broker.kill()
        site.start("capture")
        serve = site.start("serve")
        broker.start()
        wait_for(occupied)
        assert broker.retained()["radaredge/lobby/occupancy"] == "ON"
        serve.kill()
        wait_for(lambda: not any("/lobby/" in topic for topic in broker.retained()), mqtt.EXPIRY_S + 5)


def test_rooms_zones_and_doors_reach_home_assistant(broker, quick):
    zones = {"desks": ZoneState(0, True), "far end": ZoneState()}
    said = {"capacity": 2, "over_capacity": True, "entered": {"main": 4}, "left": {"main": 1}}
    rooms = [RoomState(name="hall", count=3, occupied=True, zones=zones, **said)]
    settings, sensors = (
        MqttSettings(host="127.0.0.1", port=broker.port),
        [Result("hall", Count(8, 1, at_least=True), "m")],
    )
    with closing(MqttBridge(settings, lambda: sensors, lambda: rooms)) as bridge:
        sync_until(lambda: broker.says("status", "online"), bridge)
        configs = [json.loads(text) for topic, text in broker.latest.items() if topic.endswith("/config")]
        assert len({config["unique_id"] for config in configs}) == len(configs)
        assert {
            c["name"]: broker.latest[c["state_topic"]] for c in configs if "/rooms/" in c["state_topic"]
        } == {
            "People": "3",
            "Occupancy": "ON",
            "Partial count": "OFF",
            "Over capacity": "ON",
            "desks people": "0",
            "desks occupancy": "ON",
            "far end people": "None",
            "far end occupancy": "None",
            "main entered": "4",
            "main left": "1",
        }
        assert broker.says("hall/at_least", "ON")
        rooms[0] = rooms[0].unknown("stale")
        sync_until(lambda: broker.says("rooms/hall/zones/desks/availability", "offline"), bridge)
        assert "radaredge/rooms/hall/over_capacity" not in broker.retained()
