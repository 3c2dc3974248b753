"""The sensors of a site, and which newcomers may join them."""

from collections.abc import Iterator, Mapping

from edge.server.sensor import Sensor
from edge.server.setup import SensorSetup

DEFAULT_MAX_SENSORS = 256


class Roster:
    """Once sensors are listed, only those are let in. Until then any name is, up to `max_sensors`."""

    def __init__(self, listed: Mapping[str, SensorSetup], max_sensors: int = DEFAULT_MAX_SENSORS) -> None:
        self.max_sensors = max_sensors
        self._sensors: dict[str, Sensor] = {}
        self._closed = False
        self.relist(listed)

    def __iter__(self) -> Iterator[Sensor]:
        return iter(list(self._sensors.values()))  # a copy, since other threads iterate

    def get(self, name: str) -> Sensor | None:
        return self._sensors.get(name)

    def relist(self, listed: Mapping[str, SensorSetup]) -> list[Sensor]:
        """Returns the sensors that were removed; the rest keep their state."""
        self._closed |= bool(listed)
        removed = [self._sensors.pop(name) for name in self._sensors.keys() - listed.keys() if self._closed]
        for sensor in removed:
            sensor.ended = True
            sensor.drop_queue()
        for name, setup in listed.items():
            sensor = self._sensors.setdefault(name, Sensor(name))
            if setup != sensor.setup:
                sensor.set_up(setup)
        return removed

    def admit(self, name: str) -> Sensor | None:
        if name in self._sensors or self._closed:
            return self._sensors.get(name)
        if len(self._sensors) >= self.max_sensors:
            quietest = min(self._sensors.values(), key=lambda sensor: sensor.heard_s)
            if quietest.is_fresh(quietest.heard_s):
                return None
            del self._sensors[quietest.name]
        return self._sensors.setdefault(name, Sensor(name))
