"""A running site as the outputs see it: their `SiteView`. Any thread may use it."""

import time
from dataclasses import dataclass

from edge.clips import FrameLog, StoredLabel
from edge.errors import RadarEdgeError
from edge.outputs.maps import draw_maps
from edge.outputs.result import Result
from edge.outputs.site_view import ModelInUse, RoomLayout, SensorState
from edge.radar import Profile
from edge.rooms.settings import RoomPlan
from edge.rooms.state import RoomState
from edge.runtime import ModelStore
from edge.server.models import SITE, ServingModels
from edge.server.rooms import Rooms
from edge.server.roster import Roster
from edge.server.sensor import Sensor
from edge.stream.messages import MapsMessage

_MAPS_FRESH_S = 5.0


@dataclass(frozen=True)
class RunningSite:
    roster: Roster
    models: ServingModels
    frame_log: FrameLog | None
    rooms: Rooms

    def need_log(self) -> FrameLog:
        if self.frame_log is None:
            raise RadarEdgeError("The frame log is off. Remove `log: off` from the site's file.")
        return self.frame_log

    def has_sensor(self, name: str) -> bool:
        return self.roster.get(name) is not None

    def results(self) -> list[Result]:
        return [sensor.result() for sensor in self.roster]

    def sensors(self) -> list[SensorState]:
        return [
            SensorState(
                sensor.result(),
                self._model_of(sensor),
                sensor.totals,
                sensor.heard_utc_s,
                sensor.skew_s,
                sensor.view,
            )
            for sensor in self.roster
        ]

    def room_states(self) -> list[RoomState]:
        return self.rooms.states()

    def room_layouts(self) -> dict[str, RoomLayout]:
        return self.rooms.layouts()

    def draw(self, room: str, plan: RoomPlan, revision: str) -> None:
        self.rooms.draw(room, plan, revision)

    def default_model(self) -> ModelInUse:
        return self._serving(SITE)

    def stores(self) -> list[ModelStore]:
        return list(filter(None, dict.fromkeys(map(self.models.store_for, list(self.models.sources)))))

    def maps(self, name: str, max_side: int = 128) -> tuple[MapsMessage, bytes] | None:
        """The latest pictures. A sensor that counts by itself is asked for new ones, which come later."""
        sensor = self.roster.get(name)
        if sensor is None or not sensor.result().connected:
            return None
        if latest := sensor.latest:
            profile = latest.header.profile
            return draw_maps(name, profile, latest.step, sensor.setup.placement(profile)[0], max_side)
        sensor.requests.maps_wanted = True
        return sensor.maps if time.monotonic() - sensor.maps_s < _MAPS_FRESH_S else None

    def correct(self, name: str, count: int) -> StoredLabel:
        """Label the last seconds with the true count, and keep the frames that led up to now."""
        sensor = self.roster.get(name)
        if sensor is None or not sensor.result().connected:
            raise RadarEdgeError(f"{name} is not sending, so there are no frames to label.")
        return self.need_log().correct(name, count, sensor.requests.ask_for_clip if sensor.report else None)

    def pass_on_erasures(self) -> None:
        """Have sensors that count by themselves erase what was erased here. It reads the disk."""
        if self.frame_log and (sensors := [sensor for sensor in self.roster if sensor.report]):
            revision = self.frame_log.labels.revision()
            for sensor in sensors:
                if sensor.requests.labels_revision != revision:
                    sensor.requests.ask_to_erase(self.frame_log.labels.erasures(sensor.name))
                    sensor.requests.labels_revision = revision

    def _model_of(self, sensor: Sensor) -> ModelInUse:
        if report := sensor.report:
            return ModelInUse(report.model, report.provider, report.model_refused)
        return self._serving(sensor.name, sensor.profile)

    def _serving(self, name: str, profile: Profile | None = None) -> ModelInUse:
        model = self.models.model_for(name)
        model = model.for_profile(profile) if profile else model
        refusal = self.models.refusal(name)
        store = self.models.store_for(name) if refusal else None
        card = model.card
        return ModelInUse(card.identity, model.provider, bool(refusal), card, model.folder, refusal, store)
