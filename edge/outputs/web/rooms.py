"""The rooms as a floor plan needs them, and changes to their plans."""

import time
from functools import lru_cache
from typing import Any

import msgspec
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request

from edge.config.drawings import describe_problem, plan_of, revision_of
from edge.outputs.site_view import RoomLayout, SensorState, SiteView
from edge.outputs.web.json_routes import json_route, read_body
from edge.outputs.web.live import API_VERSION
from edge.radar.mount import FieldOfView
from edge.rooms.geometry import rings_m, watched_floor
from edge.rooms.settings import RoomPlan


class RoomsApi:
    def __init__(self, site: SiteView) -> None:
        self._site = site
        self._laid_out: dict[str, RoomLayout] = {}
        self._plans: dict[str, dict[str, Any]] = {}
        self.routes = [
            json_route("GET", "/api/rooms", self._rooms),
            json_route("PUT", "/api/rooms/{room:path}", self._draw),
        ]

    async def _rooms(self, request: Request) -> bytes:
        layouts, wanted = self._site.room_layouts(), request.query_params.get("room")
        if wanted is not None:
            _check_listed(layouts, wanted)
        if layouts is not self._laid_out:
            self._laid_out = layouts
            self._plans = {name: _plan_view(layout.settings) for name, layout in layouts.items()}
        brief = request.query_params.get("brief") == "true"
        sensors = {} if brief else {sensor.result.sensor: sensor for sensor in self._site.sensors()}
        rooms = []
        for state in self._site.room_states():
            if wanted not in (None, state.name) or (layout := layouts.get(state.name)) is None:
                continue
            plan = self._plans[state.name]
            room = msgspec.structs.asdict(state) | {"revision": plan["revision"]}
            if not brief:
                views = [_sensor_view(sensors[name]) for name in layout.sensors if name in sensors]
                room |= plan | {"hold_s": layout.settings.hold_s, "sensors": views}
            rooms.append(room)
        header = {"version": API_VERSION, "utc_s": time.time(), "may_write": request.state.may_write}
        return msgspec.json.encode(header | {"rooms": rooms})

    async def _draw(self, request: Request) -> bytes:
        name, body = request.path_params["room"], await read_body(request, dict[str, Any])
        _check_listed(layouts := self._site.room_layouts(), name)
        if not isinstance(revision := body.pop("revision", None), str):
            raise HTTPException(400, "Give the `revision` of the plan that you changed, from /api/rooms.")
        current = layouts[name].settings
        try:
            plan = RoomPlan.model_validate(plan_of(current) | body)
        except ValidationError as error:
            if revision != revision_of(current):
                raise HTTPException(409, f"Somebody changed the plan of {name}. Load it again.") from error
            raise HTTPException(400, describe_problem(error)) from error
        await run_in_threadpool(self._site.draw, name, plan, revision)
        return msgspec.json.encode(_plan_view(plan))


def _check_listed(layouts: dict[str, RoomLayout], name: str) -> None:
    if name not in layouts:
        raise HTTPException(404, "There is no such room. Give a name from /api/rooms.")


def _plan_view(plan: RoomPlan) -> dict[str, Any]:
    return {"revision": revision_of(plan), "plan": plan_of(plan)}


def _sensor_view(sensor: SensorState) -> dict[str, Any]:
    return {
        "name": sensor.result.sensor,
        "reason": sensor.result.count.reason,
        "locates": sensor.view.locates,
        "mount": sensor.view.mount,
        "field_of_view_m": _field_of_view(sensor.view),
    }


@lru_cache(maxsize=1024)
def _field_of_view(view: FieldOfView) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(rings_m(watched_floor(view))))
