"""Routes that speak JSON. A refusal is a status and one sentence of plain text, like the guard's."""

import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from edge.errors import RadarEdgeError
from edge.outputs.site_view import SiteView

Value = TypeVar("Value")

# The counts of 200 sensors, twice a second, would fill a phone's link.
_COMPRESSED = [Middleware(GZipMiddleware, minimum_size=4096, compresslevel=1)]


def json_route(method: str, path: str, answer: Callable[[Request], Awaitable[bytes]]) -> Route:
    async def endpoint(request: Request) -> Response:
        with refusals_as_http():
            return Response(await answer(request), media_type="application/json")

    return Route(path, endpoint, methods=[method], middleware=_COMPRESSED)


@contextmanager
def refusals_as_http() -> Iterator[None]:
    try:
        yield
    except RadarEdgeError as error:
        storage_failed = isinstance(error.__cause__, OSError | sqlite3.Error)
        raise HTTPException(503 if storage_failed else 409, str(error)) from error
    except OSError as error:
        raise HTTPException(503, f"The server cannot use its disk: {error.strerror}.") from error


async def read_body(request: Request, kind: type[Value]) -> Value:
    try:
        return msgspec.json.decode(await request.body(), type=kind)
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise HTTPException(400, f"The request's JSON is refused: {error}.") from error


def check_known(site: SiteView, sensor: str) -> None:
    if not site.has_sensor(sensor):
        raise HTTPException(404, "There is no such sensor. Give `sensor` a name from /api/sensors.")
