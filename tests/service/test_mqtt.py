"""Against a real Mosquitto."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import closing

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge.config.site import MqttSettings
from edge.outputs.mqtt import MqttBridge, slug
from edge.server.sensor import SensorStatus
from tests.sites import TestSite, free_ports, simulated, wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="install mosquitto")


class Broker:
    """It has an open port for the observer, and one that needs TLS and a password."""

    def __init__(self, folder, certificate):
        self.port, self.tls_port = free_ports(2)
        self.messages, self.latest = [], {}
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

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.tls_port)) == 0

    def _note(self, _client, _data, message):
        self.messages.append(message.topic)
        self.latest[message.topic] = message.payload.decode()


@pytest.fixture
def broker(tmp_path, certificate):
    broker = Broker(tmp_path, certificate)
    yield broker
    broker.observer.loop_stop()
    broker.kill()


def test_discovery_changes_removal_and_a_home_assistant_restart(broker):
    name = "Büro/#+ <b>"
    base = f"radaredge/{slug(name)}"
    statuses = [SensorStatus(name, True, 2, 0.9, None, "m")]
    broker.observer.publish("radaredge/gone/count", "5", qos=1, retain=True).wait_for_publish()
    with closing(MqttBridge(MqttSettings(host="127.0.0.1", port=broker.port), lambda: statuses)) as bridge:

        def until(condition):
            wait_for(lambda: bridge.sync() or condition())

        until(lambda: broker.says("status", "online") and broker.says("gone/count", ""))
        configs = {
            topic: json.loads(text) for topic, text in broker.latest.items() if topic.endswith("/config")
        }
        assert sorted(topic.split("/")[1] for topic in configs) == ["binary_sensor", "sensor"]
        assert {config["device"]["name"] for config in configs.values()} == {name}
        assert {broker.latest[config["state_topic"]] for config in configs.values()} == {"2", "ON"}
        assert {broker.latest[a["topic"]] for c in configs.values() for a in c["availability"]} == {"online"}
        broker.messages.clear()
        statuses[0] = SensorStatus(name, True, 3, 0.8, None, "m")
        until(lambda: broker.latest[f"{base}/count"] == "3")
        assert broker.messages == [f"{base}/count"]
        broker.observer.publish("homeassistant/status", "online")
        until(lambda: set(configs) <= set(broker.messages))
        statuses.clear()
        until(lambda: not any(broker.latest[topic] for topic in (*configs, f"{base}/count")))
    wait_for(lambda: broker.says("status", "offline"))


def test_a_stop_withdraws_the_retained_counts(broker):
    statuses = [SensorStatus("hall", True, 0, 0.9, None, "m")]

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
        site.start("serve")
        broker.start()
        wait_for(occupied)
