"""A running site, as the web page and the uplink see it. Any thread may use it."""

import time
from dataclasses import dataclass

from edge.clips import FrameLog, StoredLabel
from edge.errors import RadarEdgeError
from edge.outputs.maps import draw_maps
from edge.server.models import ServingModels
from edge.server.roster import Roster
from edge.server.sensor import SensorStatus
from edge.stream.messages import MapsMessage

_MAPS_FRESH_S = 5.0


@dataclass(frozen=True)
class Site:
    roster: Roster
    models: ServingModels
    frame_log: FrameLog | None

    def statuses(self) -> list[SensorStatus]:
        return [sensor.status() for sensor in self.roster]

    def need_log(self) -> FrameLog:
        if self.frame_log is None:
            raise RadarEdgeError("The frame log is off. Remove `log: off` from the site's file.")
        return self.frame_log

    def maps(self, name: str) -> tuple[MapsMessage, bytes] | None:
        """The latest pictures. A sensor that counts by itself is asked for new ones, which come later."""
        sensor = self.roster.get(name)
        if sensor is None or not sensor.status().connected:
            return None
        if latest := sensor.latest:
            return draw_maps(name, latest.header.stream, latest.header.profile, latest.rdi)
        sensor.requests.add("maps")
        return sensor.maps if time.monotonic() - sensor.maps_s < _MAPS_FRESH_S else None

    def correct(self, name: str, count: int) -> StoredLabel:
        """Label the last seconds with the true count, and keep the frames that led up to now."""
        sensor = self.roster.get(name)
        if sensor is None or not sensor.status().connected:
            raise RadarEdgeError(f"{name} is not sending, so there are no frames to label.")
        frame_log = self.need_log()
        if sensor.report:
            sensor.requests.add("clip")
        return frame_log.correct(name, count)
