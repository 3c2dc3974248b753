"""Keeps the site's rooms up to date with their sensors, site.yaml and what is drawn on the page."""

import threading
import time
from collections.abc import Iterable

from edge.config.drawings import Drawings
from edge.config.site import SiteSettings
from edge.errors import RadarEdgeError
from edge.outputs.site_view import RoomLayout
from edge.rooms.fusion import Sighting
from edge.rooms.room import Room
from edge.rooms.settings import RoomPlan
from edge.rooms.state import RoomState
from edge.server.roster import Roster
from edge.server.sensor import STALE_AFTER_S
from edge.server.setup import SensorSetup


class Rooms:
    """A site's rooms. Any thread may call `states`, `layouts` and `draw`; only counting calls the rest."""

    def __init__(self, roster: Roster, drawings: Drawings) -> None:
        self._roster, self._drawings = roster, drawings
        self._site = SiteSettings.model_validate({})
        self._layouts: dict[str, RoomLayout] = {}
        self._laying_out = threading.Lock()
        self._applied = self._layouts
        self._rooms: dict[str, Room] = {}
        self._updated_s = time.monotonic()

    def states(self) -> list[RoomState]:
        """Staleness is judged when asked, so a stuck counting thread cannot freeze a count."""
        is_stuck = time.monotonic() - self._updated_s > STALE_AFTER_S
        return [room.state.unknown("stale") if is_stuck else room.state for room in self._rooms.values()]

    def layouts(self) -> dict[str, RoomLayout]:
        return self._layouts

    def draw(self, name: str, plan: RoomPlan, revision: str) -> None:
        """Store the plan. Counting takes it up at the next `follow`."""
        if (written := self._site.rooms.get(name)) is None:
            raise RadarEdgeError(f"{name} is no longer in the site's file.")
        self._drawings.save(name, written, plan, revision)
        self._lay_out()

    def follow(self, site: SiteSettings) -> dict[str, SensorSetup] | None:
        """Take up changes of the settings or the drawings. After one, returns each sensor's set-up."""
        if site is not self._site:
            self._site = site
            self._lay_out()
        if (layouts := self._layouts) is self._applied:
            return None
        rooms = {name: self._rooms.get(name) or Room(name, each.settings) for name, each in layouts.items()}
        for name, room in rooms.items():
            if room.settings != layouts[name].settings:
                room.configure(layouts[name].settings)
        self._rooms, self._applied = rooms, layouts
        return {
            name: SensorSetup(sensor.excluded_ranges_m, sensor.mount.given(), sensor.max_range_m).within(
                rooms[sensor.room].geometry if sensor.room else None
            )
            for name, sensor in site.sensors.items()
        }

    def update(self, sensors: Iterable[str]) -> list[RoomState]:
        """The new states of these sensors' rooms."""
        listed = self._site.sensors
        names = {listed[name].room for name in sensors if name in listed}
        return [self._update(name) for name in names if name]

    def update_all(self) -> list[RoomState]:
        """Call it often, since a sensor that falls silent sends no news."""
        self._updated_s = time.monotonic()
        return list(map(self._update, self._rooms))

    def _lay_out(self) -> None:
        with self._laying_out:
            site = self._site
            layouts = {name: RoomLayout(each, []) for name, each in self._drawings.over(site.rooms).items()}
            for name, sensor in site.sensors.items():
                if sensor.room:
                    layouts[sensor.room].sensors.append(name)
            self._layouts = layouts

    def _update(self, name: str) -> RoomState:
        sensors = filter(None, map(self._roster.get, self._applied[name].sensors))
        sightings = {sensor.name: Sighting(sensor.result().count, sensor.view) for sensor in sensors}
        return self._rooms[name].update(sightings, time.monotonic())
