"""The MQTT topics of sensors, rooms and zones, and how Home Assistant is told of them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from edge.config.site import MqttSettings
from edge.outputs.result import Result
from edge.rooms.state import RoomState

STATE_KEYS = ("count", "occupancy", "availability")
# Home Assistant reads "None" as unknown.
UNKNOWN = ("None", "None", "offline")

_PEOPLE = {"state_class": "measurement", "icon": "mdi:account-group"}
_CROSSINGS = {"state_class": "total_increasing", "icon": "mdi:door"}


class Subject(NamedTuple):
    """A sensor, room or zone, whose topics lie under `base`. A detail that is None has no topic."""

    base: str
    people: int | None
    occupied: bool | None
    details: Mapping[str, bool | int | None]
    discovery: Mapping[str, str]

    def state(self) -> dict[str, str]:
        if self.people is None:
            return unknown_state(self.base)
        payloads = str(self.people), _payload(bool(self.occupied)), "online"
        return {f"{self.base}/{key}": payload for key, payload in zip(STATE_KEYS, payloads, strict=True)}

    def detail_state(self) -> dict[str, str]:
        details = self.details.items()
        return {f"{self.base}/{key}": _payload(value) for key, value in details if value is not None}


def unknown_state(base: str) -> dict[str, str]:
    return {f"{base}/{key}": payload for key, payload in zip(STATE_KEYS, UNKNOWN, strict=True)}


def base_patterns(settings: MqttSettings) -> list[str]:
    """What matches the `base` of any sensor, room or zone."""
    return [f"{settings.topic}/{pattern}" for pattern in ("+", "rooms/+", "rooms/+/zones/+")]


def sensor_subject(settings: MqttSettings, result: Result) -> Subject:
    count, base = result.count, f"{settings.topic}/{slug(result.sensor)}"
    details = {"at_least": None if count.count is None else count.at_least}
    return Subject(base, count.count, count.occupied, details, _sensor_discovery(settings, result.sensor))


def room_subjects(settings: MqttSettings, room: RoomState) -> Iterator[Subject]:
    base = _room_base(settings, room.name)
    details: dict[str, bool | int | None] = {
        "at_least": None if room.count is None else room.at_least,
        "partial": room.partial,
        "over_capacity": room.over_capacity,
    }
    for direction, totals in (("entered", room.entered), ("left", room.left)):
        details |= {f"doors/{slug(door)}/{direction}": total for door, total in totals.items()}
    has_capacity = room.capacity is not None
    discovery = _room_discovery(settings, room.name, has_capacity, tuple(room.zones), tuple(room.entered))
    yield Subject(base, room.count, room.occupied, details, discovery)
    for name, zone in room.zones.items():
        yield Subject(f"{base}/zones/{slug(name)}", zone.count, zone.occupied, {}, {})


@lru_cache(maxsize=65_536)
def slug(name: str) -> str:
    """A name as one topic level and as a Home Assistant id. The hash keeps changed names apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class _Device:
    """Gathers the discovery messages of one Home Assistant device, by topic."""

    def __init__(self, settings: MqttSettings, key: str, name: str, base: str) -> None:
        self.messages: dict[str, str] = {}
        self._settings, self._name, self._base = settings, name, base
        self._id = slug(f"{settings.topic}{key}")

    def add_count(self, path: str = "", label: str = "") -> None:
        self.add("sensor", f"{path}count", f"{label} people" if label else "People", _PEOPLE, path)
        occupancy = f"{label} occupancy" if label else "Occupancy"
        self.add("binary_sensor", f"{path}occupancy", occupancy, {"device_class": "occupancy"}, path)

    def add(self, component: str, key: str, name: str, more: Mapping[str, str], known_by: str | None) -> None:
        """`known_by` is the path of the count without which the entity is unavailable."""
        if not (prefix := self._settings.discovery_prefix):
            return
        counts = [] if known_by is None else [f"{self._base}/{known_by}availability"]
        self.messages[f"{prefix}/{component}/{self._id}/{slug(key)}/config"] = json.dumps(
            {
                "availability": [{"topic": topic} for topic in (f"{self._settings.topic}/status", *counts)],
                "availability_mode": "all",
                "device": {"identifiers": [self._id], "name": self._name, "model": "radaredge"},
                "origin": {"name": "radaredge"},
                "name": name,
                **more,
                "unique_id": f"{self._id}_{slug(key)}",
                "state_topic": f"{self._base}/{key}",
            }
        )


@lru_cache(maxsize=4096)
def _sensor_discovery(settings: MqttSettings, name: str) -> dict[str, str]:
    device = _Device(settings, f"_{slug(name)}", name, f"{settings.topic}/{slug(name)}")
    device.add_count()
    return device.messages


@lru_cache(maxsize=4096)
def _room_discovery(
    settings: MqttSettings, name: str, has_capacity: bool, zones: tuple[str, ...], doors: tuple[str, ...]
) -> dict[str, str]:
    device = _Device(settings, f"/rooms/{slug(name)}", name, _room_base(settings, name))
    device.add_count()
    device.add("binary_sensor", "partial", "Partial count", {"device_class": "problem"}, None)
    if has_capacity:
        device.add("binary_sensor", "over_capacity", "Over capacity", {"device_class": "problem"}, "")
    for zone in zones:
        device.add_count(f"zones/{slug(zone)}/", zone)
    for door in doors:
        for direction in ("entered", "left"):
            device.add("sensor", f"doors/{slug(door)}/{direction}", f"{door} {direction}", _CROSSINGS, None)
    return device.messages


def _room_base(settings: MqttSettings, name: str) -> str:
    return f"{settings.topic}/rooms/{slug(name)}"


def _payload(value: bool | int) -> str:
    return ("ON" if value else "OFF") if isinstance(value, bool) else str(value)
