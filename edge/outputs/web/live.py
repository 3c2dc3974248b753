"""What the sensors see now, and saw today. Nothing here touches the disk."""

import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from zoneinfo import available_timezones

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from edge.config.watcher import ConfigWatcher
from edge.outputs.site_view import SensorState, SiteView
from edge.outputs.web.health import health_of
from edge.outputs.web.history import SPANS_S, RecentCounts
from edge.outputs.web.json_routes import check_known, json_route
from edge.outputs.web.pictures import pictures_of
from edge.outputs.web.rate_limit import RateLimiter
from edge.times import zone_named

API_VERSION = 1
_SENSORS_FRESH_S = 0.1
_MAPS_FRESH_S = 0.15
_HISTORY_FRESH_S = 0.5


class LiveApi:
    def __init__(
        self, site: SiteView, config: ConfigWatcher, has_key: Callable[[str], bool], history: RecentCounts
    ) -> None:
        self._site, self._config, self._has_key, self._history = site, config, has_key, history
        self._timezone = _zone_name(config.settings.timezone)
        self._rooms = msgspec.Raw(b"[]")
        self._limiter = RateLimiter()
        self._views, self._viewed_s = msgspec.Raw(b"[]"), -math.inf
        self.routes = [
            json_route("GET", "/api/sensors", self._sensors),
            json_route("GET", "/api/history", self._traces),
            json_route("GET", "/api/maps", self._maps),
        ]

    async def _sensors(self, request: Request) -> bytes:
        # Counts never wait for the rate limiter, so pictures cannot hold them up.
        if time.monotonic() - self._viewed_s > _SENSORS_FRESH_S:
            self._viewed_s = time.monotonic()
            self._rooms = msgspec.Raw(msgspec.json.encode(self._site.room_states()))
            self._views = msgspec.Raw(msgspec.json.encode(list(map(self._view, self._site.sensors()))))
        return msgspec.json.encode(
            {
                "version": API_VERSION,
                "utc_s": time.time(),
                "may_write": request.state.may_write,
                "frame_log": self._site.frame_log is not None,
                "logged_in": self._config.settings.keys is not None,
                "config_refused": self._config.refusal,
                "timezone": self._timezone,
                "rooms": self._rooms,
                "sensors": self._views,
            }
        )

    async def _traces(self, request: Request) -> bytes:
        span, name = request.query_params.get("span_s", str(SPANS_S[0])), request.query_params.get("sensor")
        if span not in map(str, SPANS_S):
            raise HTTPException(400, f"span_s must be one of {', '.join(map(str, SPANS_S))}.")
        if name is not None:
            check_known(self._site, name)
        return await self._limiter.answer(
            ("history", span, name), _HISTORY_FRESH_S, lambda: self._history.traces(int(span), name)
        )

    async def _maps(self, request: Request) -> bytes:
        def draw() -> object:
            return pictures_of([drawn]) if (drawn := self._site.maps(name)) else None

        name = request.query_params.get("sensor", "")
        check_known(self._site, name)
        return await self._limiter.answer(("maps", name), _MAPS_FRESH_S, draw)

    def _view(self, sensor: SensorState) -> dict[str, object]:
        result, count = sensor.result, sensor.result.count
        settings = self._config.settings.sensors.get(result.sensor)
        return {
            "name": result.sensor,
            "count": count.count,
            "occupied": count.occupied,
            "confidence": None if count.count is None else round(float(count.confidence), 3),
            "people": count.people,
            "at_least": count.at_least,
            "connected": result.connected,
            "reason": count.reason,
            "health": health_of(result, result.connected or self._has_key(result.sensor)),
            "model": result.model or None,
            "model_refused": sensor.model.refused,
            "excluded_ranges_m": settings.excluded_ranges_m if settings else (),
            "counts_locally": sensor.counts_locally,
            "last_heard_utc_s": sensor.heard_utc_s,
            "clock_skew_s": round(sensor.skew_s, 3) if result.connected else None,
            "frames_counted": sensor.totals.counted,
            "frames_dropped": sum(sensor.totals.dropped.values()),
        }


def _zone_name(setting: str | None) -> str | None:
    """The name that a browser knows the site's time zone by, if it has one."""
    if setting and setting.lower() != "local":
        return str(zone_named(setting))
    name = os.environ.get("TZ") or str(Path("/etc/localtime").resolve()).partition("zoneinfo/")[2]
    return name if name in available_timezones() else None
