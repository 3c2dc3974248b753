"""The serve loop, and the parts that run beside it."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import zmq

from edge.capture.watchdog import Watchdog
from edge.clips import FrameLog
from edge.clips.look_back import Surroundings
from edge.clips.retention import FormerLogs
from edge.config.drawings import Drawings
from edge.config.site import SiteSettings, rooms_folder_of
from edge.config.watcher import ConfigWatcher
from edge.outputs.history.recorder import recording
from edge.outputs.history.store import HistoryStore
from edge.outputs.http import build_app, listen, serving_http
from edge.outputs.http_guard import Guard, read_tokens, usable_tokens
from edge.outputs.metrics import SiteMetrics
from edge.outputs.periodic import every
from edge.outputs.publisher import Publisher
from edge.outputs.result import Result
from edge.outputs.web import web_page
from edge.outputs.web.reports import ReportsApi
from edge.outputs.web.rooms import RoomsApi
from edge.server.engine import Engine
from edge.server.intake import Intake
from edge.server.models import SITE, ServingModels
from edge.server.rooms import Rooms
from edge.server.roster import Roster
from edge.server.running_site import RunningSite
from edge.stream import sockets
from edge.stream.gatekeeper import Gatekeeper
from edge.times import zone_named

log = logging.getLogger(__name__)

_TICK_S = 0.25
_HOUSEKEEPING_S = 1.0
_EXPIRY_S = 600.0
_MQTT_S = 0.1
_STUCK_AFTER_S = 10.0


class Server:
    """Entering it takes the ports and loads the models, or raises. `run` counts on the calling thread."""

    def __init__(self, config: ConfigWatcher) -> None:
        self.on_results: Callable[[list[Result]], None] = lambda results: None
        self._config = config
        self._watchdog = Watchdog()  # before any capture process starts
        self._ticked_s = time.monotonic()
        self._counting = self._readers_revoked = False
        self._sensor_names: set[str] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._open(stack, self._config.settings)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, stop: threading.Event) -> None:
        settings = self._config.settings
        model = self.site.models.model_for(SITE)
        log.info(
            "Counting with %s on %s. Page and metrics: %s",
            model.card.identity,
            model.provider,
            settings.http.url,
        )
        poller = zmq.Poller()
        poller.register(self._intake.socket, zmq.POLLIN)
        if self._gatekeeper:
            poller.register(self._gatekeeper.socket, zmq.POLLIN)
        self._tick()
        self._counting = True
        while not stop.is_set():
            if not self._intake.waiting:
                poller.poll(int(_TICK_S * 1000))
            if self._gatekeeper:
                self._gatekeeper.answer()
            if results := self._engine.turn():
                self._hand_on(results)
            if time.monotonic() - self._ticked_s >= _TICK_S:
                self._tick()
                self._watchdog.beat()
        self._counting = False

    def _open(self, stack: ExitStack, settings: SiteSettings) -> None:
        context, keys = zmq.Context(), settings.key_folder
        stack.callback(context.destroy, linger=0)
        self._gatekeeper = Gatekeeper(context, keys) if keys else None
        tokens = read_tokens(keys) if keys else None
        roster = Roster({}, settings.max_sensors)
        rooms_folder = rooms_folder_of(settings, self._config.path)
        self._rooms = Rooms(roster, Drawings(rooms_folder))
        roster.relist(self._rooms.follow(settings) or {})
        self._intake = Intake(
            sockets.bind(context, zmq.ROUTER, settings.stream, keys), roster, self._gatekeeper
        )
        self._publisher = Publisher(context, settings.counts, keys)
        listener = stack.enter_context(listen(settings.http))
        models = ServingModels(_model_sources(settings), settings.provider)
        self._engine = Engine(self._intake, models.model_for)
        self._intake.on_report = lambda sensor: self._publisher.publish([sensor.result()])
        self.site = RunningSite(roster, models, FrameLog(settings.log) if settings.log else None, self._rooms)
        self._metrics = metrics = SiteMetrics(self.site, self._intake.rejected)
        metrics.flag("config_refused", "1 while the site's file does not load.", lambda: self._config.refused)
        if frame_log := self.site.frame_log:
            stack.callback(frame_log.close)
            metrics.registry.register(frame_log)
            self._intake.frame_log = frame_log
        former_logs = FormerLogs(self._config.path, settings.log)
        stack.enter_context(every(_EXPIRY_S, former_logs.expire, "Expiring old clips", at_once=True))
        self._open_integrations(stack, context, settings)
        has_key = self._gatekeeper.has_key if self._gatekeeper else lambda _: True
        history = self._open_history(stack, settings, HistoryStore(rooms_folder))
        routes = [
            *stack.enter_context(web_page(self.site, self._config, has_key)),
            *RoomsApi(self.site).routes,
            *ReportsApi(self.site, history, settings.timezone).routes(),
        ]
        app = build_app(metrics.registry, self._is_alive, lambda: self._counting and self._is_alive(), routes)
        self._guard = Guard(app, tokens, settings.http.allowed_hosts)
        stack.enter_context(serving_http(self._guard, listener, settings.http))
        stack.enter_context(every(_HOUSEKEEPING_S, self._keep_house, "Housekeeping"))

    def _open_history(
        self, stack: ExitStack, settings: SiteSettings, store: HistoryStore
    ) -> HistoryStore | None:
        if not settings.history:
            return None
        zone, keep_days = zone_named(settings.timezone), settings.history.keep_days
        recorder = stack.enter_context(recording(store, zone, keep_days, self._rooms.states))
        self._metrics.flag(
            "history_failing", "1 while the history cannot be written.", lambda: recorder.failing
        )
        return store

    def _open_integrations(self, stack: ExitStack, context: zmq.Context, settings: SiteSettings) -> None:
        if settings.mqtt:
            from edge.outputs.mqtt import MqttBridge

            bridge = MqttBridge(settings.mqtt, self.site.results, self.site.room_states)
            stack.callback(bridge.close)
            stack.enter_context(every(_MQTT_S, bridge.sync, "MQTT"))
            self._metrics.flag("mqtt_connected", "1 while the broker is connected.", lambda: bridge.connected)
        if settings.uplink:
            from edge.outputs.uplink import TICK_S, Uplink

            uplink = Uplink(context, settings.uplink, self.site)
            stack.callback(uplink.close)
            stack.enter_context(every(TICK_S, uplink.tick, "Uplink"))

    def _hand_on(self, results: list[Result]) -> None:
        self._publisher.publish(results)
        self._rooms.update(result.sensor for result in results)
        self._metrics.observe(results)
        if frame_log := self.site.frame_log:
            for result in results:
                self._log(frame_log, result)
        self.on_results(results)

    def _log(self, frame_log: FrameLog, result: Result) -> None:
        arrival, sensor = result.arrival, self.site.roster.get(result.sensor)
        if sensor and arrival and arrival.packed:
            profile, setup = arrival.header.profile, sensor.setup
            frame_log.observe(
                sensor.name,
                profile,
                arrival.step,
                result.count,
                result.model,
                sensor.skew_s,
                Surroundings(tuple(setup.excluded_ranges_m), *setup.placement(profile), setup.area_wkt),
                arrival.packed,
            )

    def _tick(self) -> None:
        """What only the counting thread may do, since it owns the sockets and the sensors."""
        self._ticked_s = time.monotonic()
        settings, rooms_before = self._config.settings, self._rooms.states()
        if (setups := self._rooms.follow(settings)) is not None:
            self.site.roster.max_sensors = settings.max_sensors
            for removed in self.site.roster.relist(setups):
                self._publisher.publish([removed.result()])
            gone = [room.unknown("ended") for room in rooms_before if room.name not in settings.rooms]
            self._publisher.publish_rooms(gone)
        if self._readers_revoked:
            self._readers_revoked = False
            self._publisher.disconnect_all()
        # Repeated, since a subscriber may have joined since.
        self._publisher.publish([sensor.result() for sensor in self.site.roster if not sensor.fresh_result()])
        self._publisher.publish_rooms(self._rooms.update_all())

    def _keep_house(self) -> None:
        """What reads the disk, and so stays off the counting thread."""
        if self._gatekeeper:
            self._guard.tokens = usable_tokens(self._gatekeeper.keys)
            self._readers_revoked |= self._gatekeeper.refresh()
        self._config.poll()
        self.site.models.sources = _model_sources(self._config.settings)
        profiles = {sensor.name: sensor.profile for sensor in self.site.roster}
        self.site.models.refresh(dict.fromkeys(self._config.settings.sensors) | profiles)
        if self.site.frame_log:
            self.site.pass_on_erasures()
            for name in self._sensor_names - profiles.keys():
                self.site.frame_log.forget(name)
        self._sensor_names = set(profiles)

    def _is_alive(self) -> bool:
        return time.monotonic() - self._ticked_s < _STUCK_AFTER_S


def _model_sources(settings: SiteSettings) -> dict[str, Path | None]:
    return {SITE: settings.model} | {name: sensor.model for name, sensor in settings.sensors.items()}
