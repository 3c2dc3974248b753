"""Connecting and logging in to the MQTT broker."""

import secrets
import time

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge.config.site import MqttSettings
from edge.errors import RadarEdgeError

_ANSWER_S = 5.0


def new_client(settings: MqttSettings, protocol: MQTTProtocolVersion) -> Client:
    # A broker disconnects a client when another comes with its id. 23 characters suit every broker.
    client = Client(CallbackAPIVersion.VERSION2, f"radaredge-{secrets.token_hex(6)}", protocol=protocol)
    if settings.username:
        client.username_pw_set(settings.username, settings.secret())
    if context := settings.tls_context():
        client.tls_set_context(context)
    return client


def lacks_mqtt_5(client: Client, answer: ReasonCode) -> bool:
    return client.protocol == MQTTv5 and answer == "Unsupported protocol version"


def describe_refusal(answer: ReasonCode) -> str:
    return f"It answered '{answer}'. Check mqtt.username and the password."


def tls_hint(settings: MqttSettings) -> str:
    if settings.tls is None and settings.uses_tls:
        return " TLS is on to protect the password; `tls: false` sends it in clear text."
    return ""


def check_broker(settings: MqttSettings, protocol: MQTTProtocolVersion = MQTTv5) -> str:
    """Log in as serve does, and publish nothing. Returns what was found, or raises with the fix."""
    client, answers = new_client(settings, protocol), list[ReasonCode]()
    client.on_connect = lambda _client, _data, _flags, answer, _properties: answers.append(answer)
    broker = "{} port {}".format(*settings.address)
    try:
        client.connect(*settings.address, keepalive=int(_ANSWER_S))
    except (OSError, ValueError) as error:
        raise RadarEdgeError(
            f"Cannot connect to {broker}: {error}. Check mqtt.host, port and tls.{tls_hint(settings)}"
        ) from error
    deadline_s = time.monotonic() + _ANSWER_S
    while not answers and time.monotonic() < deadline_s:
        if client.loop(0.1) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            break
    client.disconnect()
    if not answers:
        raise RadarEdgeError(f"{broker} does not answer as an MQTT broker. Check mqtt.port and tls.")
    if lacks_mqtt_5(client, answers[0]):
        return check_broker(settings, MQTTv311)
    if answers[0].is_failure:
        raise RadarEdgeError(f"{broker} refused the login. {describe_refusal(answers[0])}")
    return f"{broker} accepts the login, {'over' if settings.uses_tls else 'without'} TLS"
