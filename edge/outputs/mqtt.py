"""Counts on MQTT, announced to Home Assistant."""

import logging
import queue
import time
import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge.config.site import MqttSettings
from edge.outputs.mqtt_client import describe_refusal, lacks_mqtt_5, new_client, tls_hint
from edge.outputs.mqtt_topics import (
    STATE_KEYS,
    UNKNOWN,
    Subject,
    base_patterns,
    room_subjects,
    sensor_subject,
    unknown_state,
)
from edge.outputs.result import Result
from edge.rooms.state import RoomState

log = logging.getLogger(__name__)

# A known count is sent again every REFRESH_S, and the broker drops it EXPIRY_S after the last time.
REFRESH_S, EXPIRY_S = 3.0, 10
_KEEPALIVE_S = 5
# Its default, whatever the discovery prefix is.
_BIRTH_TOPIC = "homeassistant/status"


class MqttBridge:
    """Call `sync` often: it publishes whatever differs from what the broker was last told.

    Sites may share a topic. Each claims what it counts on `NAME/owner`, and clears what nobody claims.
    """

    def __init__(
        self,
        settings: MqttSettings,
        statuses: Callable[[], Iterable[Result]],
        rooms: Callable[[], Iterable[RoomState]] = tuple,
    ) -> None:
        self._settings = settings
        self._statuses, self._rooms = statuses, rooms
        self._run_id = uuid.uuid4().hex
        self._status_topic = f"{settings.topic}/status"
        self._published: dict[str, str] = {}
        self._subjects: dict[str, Subject] = {}
        self._inbox: queue.SimpleQueue[MQTTMessage] = queue.SimpleQueue()
        # When another site last claimed a sensor's topic, and when a retained state was found under one.
        self._claimed_s: dict[str, float] = {}
        self._found_s: dict[str, float] = {}
        self._refresh_at_s = 0.0
        self._resend = self._complained = self._broker_is_old = False
        self._client = self._start_client(MQTTv5)

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    def sync(self) -> None:
        if self._broker_is_old and self._client.protocol == MQTTv5:
            self._client.loop_stop()
            self._client = self._start_client(MQTTv311)
        if not self.connected:
            return
        subjects = [sensor_subject(self._settings, status) for status in self._statuses()]
        subjects += [each for room in self._rooms() for each in room_subjects(self._settings, room)]
        self._subjects = {subject.base: subject for subject in subjects}
        while not self._inbox.empty():
            self._read(self._inbox.get())
        if self._resend:
            self._resend, self._published, self._refresh_at_s = False, dict.fromkeys(self._published, ""), 0
        if refresh := time.monotonic() >= self._refresh_at_s:
            self._refresh_at_s = time.monotonic() + REFRESH_S
            self._clear_unclaimed(self._subjects)
        self._publish_counts(refresh)

    def close(self) -> None:
        for base, subject in self._subjects.items():
            self._withdraw(base)
            for topic in subject.detail_state():
                self._client.publish(topic, "", retain=True)
        with suppress(RuntimeError):  # not connected: the broker has sent the last will
            self._client.publish(self._status_topic, "offline", qos=1, retain=True).wait_for_publish(1)
        self._client.disconnect()
        self._client.loop_stop()

    def _publish_counts(self, refresh: bool) -> None:
        wanted: dict[str, str] = {}
        expiring: set[str] = set()
        for base, subject in self._subjects.items():
            if refresh:
                self._client.publish(f"{base}/owner", self._run_id)
            if base in self._claimed_s:
                subject = subject._replace(people=None, details={})
            state, details = subject.state(), subject.detail_state()
            wanted |= {**subject.discovery, **details, **state}
            expiring.update(details, () if subject.people is None else state)
        # Last, so that an earlier run's retained counts are replaced before they become available.
        wanted[self._status_topic] = "online"
        # An empty retained message deletes the topic, and with it a removed sensor's entity.
        for topic in self._published.keys() - wanted.keys():
            self._client.publish(topic, "", retain=True)
        for topic, payload in wanted.items():
            changed = self._published.get(topic) != payload
            if topic in expiring and (changed or refresh):
                self._publish_expiring(topic, payload)
            elif changed:
                self._client.publish(topic, payload, retain=True)
        self._published = wanted

    def _publish_expiring(self, topic: str, payload: str) -> None:
        """A count must not outlive a killed serve. MQTT 3.1.1 has no expiry, so there it is not retained."""
        if self._client.protocol == MQTTv5:
            properties = Properties(PacketTypes.PUBLISH)
            properties.MessageExpiryInterval = EXPIRY_S
            self._client.publish(topic, payload, retain=True, properties=properties)
            return
        if self._published.get(topic, "") in ("", *UNKNOWN):  # delete what was retained
            self._client.publish(topic, "", retain=True)
        self._client.publish(topic, payload)

    def _read(self, message: MQTTMessage) -> None:
        base, _, key = message.topic.rpartition("/")
        if message.topic == self._status_topic:
            if message.payload == b"offline":  # another site's, or the late will of an earlier run
                self._published.pop(self._status_topic, None)
        elif key == "status":
            self._resend |= message.payload == b"online"
        elif key == "owner":
            if base not in self._claimed_s and base in self._subjects:
                log.error(
                    "Another site also publishes %s, so it reads unknown on MQTT. Rename one of the two, "
                    "or give each site its own mqtt.topic.",
                    base,
                )
                self._refresh_at_s = 0  # so that the other site learns of it at once
            self._claimed_s[base] = time.monotonic()
        else:
            self._found_s[base] = time.monotonic()

    def _clear_unclaimed(self, own: Collection[str]) -> None:
        """Clear the sensors that were removed while serve was down, and those of a site that was killed."""
        for base, heard_s in (self._found_s | self._claimed_s).items():
            if time.monotonic() - heard_s < EXPIRY_S:
                continue
            self._found_s.pop(base, None)
            self._claimed_s.pop(base, None)
            if base not in own:
                self._withdraw(base)
                for topic in unknown_state(base):
                    self._client.publish(topic, "", retain=True)

    def _withdraw(self, base: str) -> None:
        for topic, payload in unknown_state(base).items():
            self._client.publish(topic, payload, retain=True)

    def _start_client(self, protocol: MQTTProtocolVersion) -> Client:
        client = new_client(self._settings, protocol)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_connect_fail = lambda *_: self._complain(
            f"It is unreachable, or its certificate is not trusted.{tls_hint(self._settings)}"
        )
        client.connect_async(*self._settings.address, _KEEPALIVE_S)
        client.loop_start()
        return client

    def _on_connect(
        self, client: Client, _data: object, _flags: object, code: ReasonCode, _properties: object
    ) -> None:
        if lacks_mqtt_5(client, code):
            self._broker_is_old = True
        elif code.is_failure:
            self._complain(describe_refusal(code))
        else:
            log.info("Connected to the MQTT broker at %s", self._settings.host)
            self._complained, self._resend = False, True
            # Other sites get time to reconnect before their sensors count as unclaimed.
            self._claimed_s = dict.fromkeys(self._claimed_s.copy(), time.monotonic())
            topics = {
                self._status_topic,
                *(
                    f"{base}/{key}"
                    for base in base_patterns(self._settings)
                    for key in (*STATE_KEYS, "owner")
                ),
            }
            if prefix := self._settings.discovery_prefix:
                topics |= {_BIRTH_TOPIC, f"{prefix}/status"}
            client.subscribe([(topic, 0) for topic in topics])

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        is_state = message.topic.rpartition("/")[2] in STATE_KEYS
        if message.retain if is_state else message.payload != self._run_id.encode():
            self._inbox.put(message)

    def _complain(self, cause: str) -> None:
        if not self._complained:
            log.warning("No MQTT at %s. %s Counting goes on.", self._settings.host, cause)
        self._complained = True
