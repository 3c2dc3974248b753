"""Counts on MQTT, announced to Home Assistant."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge.config.site import MqttSettings
from edge.server.sensor import SensorStatus

log = logging.getLogger(__name__)

_KEEPALIVE_S = 5
# Home Assistant reads this payload as "unknown".
_UNKNOWN = "None"
_STATE_KEYS = ("count", "occupancy", "availability")


class MqttBridge:
    """Call `sync` often: it publishes, retained, whatever differs from what the broker was last told."""

    def __init__(self, settings: MqttSettings, statuses: Callable[[], Iterable[SensorStatus]]) -> None:
        self._settings = settings
        self._statuses = statuses
        self._status_topic = f"{settings.topic}/status"
        self._published: dict[str, str] = {}
        self._discovery: dict[str, dict[str, str]] = {}
        self._resend = False
        self._complained = False
        self._leftovers: set[str] = set()
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"radaredge-{slug(settings.topic)}")
        if settings.username:
            client.username_pw_set(settings.username, settings.secret())
        if context := settings.tls_context():
            client.tls_set_context(context)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_connect_fail = lambda *_: self._complain(
            "it is unreachable, or its certificate is not trusted"
        )
        client.connect_async(settings.host, settings.port or (8883 if settings.tls else 1883), _KEEPALIVE_S)
        client.loop_start()

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    def sync(self) -> None:
        if not self.connected:
            return
        if self._resend:
            self._resend, self._published = False, dict.fromkeys(self._published, "")
        wanted = self._wanted()
        while self._leftovers:
            self._published.setdefault(self._leftovers.pop(), "")
        # An empty retained message deletes the topic, and with it a removed sensor's entity.
        for topic in self._published.keys() - wanted.keys():
            self._client.publish(topic, "", retain=True)
        for topic, payload in wanted.items():
            if self._published.get(topic) != payload:
                self._client.publish(topic, payload, retain=True)
        self._published = wanted

    def close(self) -> None:
        # For readers that ignore the status: a retained count would outlive serve.
        for name in self._discovery:
            for topic, payload in self._state(name, None).items():
                self._client.publish(topic, payload, retain=True)
        with suppress(RuntimeError):  # not connected: the broker has sent the last will
            self._client.publish(self._status_topic, "offline", qos=1, retain=True).wait_for_publish(1)
        self._client.disconnect()
        self._client.loop_stop()

    def _wanted(self) -> dict[str, str]:
        statuses = list(self._statuses())
        self._discovery = {
            s.name: self._discovery.get(s.name) or self._announcement(s.name) for s in statuses
        }
        wanted: dict[str, str] = {}
        for status in statuses:
            wanted |= self._discovery[status.name] | self._state(status.name, status.count)
        # Last, so that an earlier run's retained counts are replaced before they become available.
        return wanted | {self._status_topic: "online"}

    def _base(self, name: str) -> str:
        return f"{self._settings.topic}/{slug(name)}"

    def _state(self, name: str, count: int | None) -> dict[str, str]:
        payloads = (
            (_UNKNOWN, _UNKNOWN, "offline")
            if count is None
            else (str(count), "ON" if count else "OFF", "online")
        )
        return {f"{self._base(name)}/{key}": text for key, text in zip(_STATE_KEYS, payloads, strict=True)}

    def _announcement(self, name: str) -> dict[str, str]:
        prefix, base = self._settings.discovery_prefix, self._base(name)
        device_id = slug(f"{self._settings.topic}_{slug(name)}")
        shared = {
            "availability": [{"topic": self._status_topic}, {"topic": f"{base}/availability"}],
            "availability_mode": "all",
            "device": {"identifiers": [device_id], "name": name, "model": "radaredge"},
            "origin": {"name": "radaredge"},
        }
        entities = {
            ("sensor", "count"): {
                "name": "People",
                "state_class": "measurement",
                "icon": "mdi:account-group",
            },
            ("binary_sensor", "occupancy"): {"name": "Occupancy", "device_class": "occupancy"},
        }
        return {
            f"{prefix}/{component}/{device_id}/{key}/config": json.dumps(
                {**shared, **entity, "unique_id": f"{device_id}_{key}", "state_topic": f"{base}/{key}"}
            )
            for (component, key), entity in entities.items()
            if prefix
        }

    def _on_connect(
        self, client: Client, _data: object, _flags: object, code: ReasonCode, _properties: object
    ) -> None:
        if code.is_failure:
            self._complain(f"it answered '{code}'. Check mqtt.username and the password")
            return
        log.info("Connected to the MQTT broker at %s", self._settings.host)
        self._complained, self._resend = False, True
        # What an earlier run left retained is cleared, or a removed sensor would keep its last count.
        for key in _STATE_KEYS:
            client.subscribe(f"{self._settings.topic}/+/{key}")
        if self._settings.discovery_prefix:
            client.subscribe(f"{self._settings.discovery_prefix}/status")

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        if message.topic == f"{self._settings.discovery_prefix}/status":
            self._resend |= message.payload == b"online"
        elif message.retain:
            self._leftovers.add(message.topic)

    def _complain(self, cause: str) -> None:
        if not self._complained:
            log.warning("No MQTT at %s: %s. Counting goes on.", self._settings.host, cause)
        self._complained = True


def slug(name: str) -> str:
    """A name as one topic level and as a Home Assistant id. The hash keeps changed names apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
