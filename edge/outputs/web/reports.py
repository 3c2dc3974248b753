"""Reports on the rooms' history, as JSON and CSV."""

import datetime
import time
from dataclasses import dataclass
from typing import Annotated

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edge.errors import RadarEdgeError
from edge.outputs.history.calendar import CalendarUnit, day_of, period_utc_s
from edge.outputs.history.report import Interval, Report
from edge.outputs.history.store import HistoryStore
from edge.outputs.history.tables import csv_parts
from edge.outputs.site_view import SiteView
from edge.outputs.web.json_routes import json_route, refusals_as_http
from edge.outputs.web.live import API_VERSION
from edge.outputs.web.rate_limit import RateLimiter
from edge.times import zone_named

_FRESH_S = 1.0
_MAX_CSV_BYTES = 50_000_000

_UtcSeconds = Annotated[float, msgspec.Meta(ge=0, le=1e11)]


class _Query(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    room: str | None = None
    period: CalendarUnit = "day"
    date: datetime.date | None = None
    start_utc_s: _UtcSeconds | None = None
    end_utc_s: _UtcSeconds | None = None
    step: Interval | None = None

    def __post_init__(self) -> None:
        if self.date and not 1971 <= self.date.year < 5000:
            raise ValueError("the date's year is out of range")


@dataclass
class ReportsApi:
    """`store` is None if the history is off. `timezone` is None for the machine's own."""

    site: SiteView
    store: HistoryStore | None
    timezone: str | None

    def routes(self) -> list[Route]:
        limiter = RateLimiter()

        async def as_json(request: Request) -> bytes:
            query = _query(request)
            header = {"version": API_VERSION, "timezone": self.timezone}
            return await limiter.answer(query, _FRESH_S, lambda: header | self._report(query).as_json())

        async def as_csv(request: Request) -> Response:
            with refusals_as_http():
                name, content = await run_in_threadpool(self._csv, _query(request))
            headers = {"content-disposition": f'attachment; filename="{name}"'}
            return Response(content, headers=headers, media_type="text/csv")

        return [json_route("GET", "/api/report", as_json), Route("/api/report.csv", as_csv)]

    def _csv(self, query: _Query) -> tuple[str, bytes]:
        report, content = self._report(query), bytearray()
        for part in csv_parts(report):
            content += part.encode()
            if len(content) > _MAX_CSV_BYTES:
                raise HTTPException(
                    400, "This is over 50 MB. Take one room or longer steps, or `radaredge report`."
                )
        return f"rooms-{day_of(report.start_utc_s, report.zone)}.csv", bytes(content)

    def _report(self, query: _Query) -> Report:
        if self.store is None:
            raise RadarEdgeError("The history is off. Remove `history: off` from the site's file.")
        listed = {name: layout.settings for name, layout in self.site.room_layouts().items()}
        if query.room is not None and query.room not in listed and query.room not in self.store.rooms():
            raise HTTPException(404, "There is no such room. Give `room` a name from /api/rooms.")
        zone = zone_named(self.timezone)
        start_utc_s, end_utc_s = period_utc_s(query.period, query.date or day_of(time.time(), zone), zone)
        period: tuple[float, float] = start_utc_s, query.end_utc_s or end_utc_s
        if query.start_utc_s is not None:
            period = query.start_utc_s, query.end_utc_s or time.time()
        try:
            return Report(self.store, listed, zone, period, query.step, query.room)
        except RadarEdgeError as error:
            raise HTTPException(400, str(error)) from error


def _query(request: Request) -> _Query:
    try:
        return msgspec.convert(dict(request.query_params), _Query, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, f"The query is refused: {error}.") from error
